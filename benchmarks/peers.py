"""Installing the peers under .tools/, apart from the package's own dependencies."""

import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

_TOOLS = Path(__file__).resolve().parent.parent / ".tools"
_SERVERS = Path(__file__).with_name("servers")
_BIN = Path(sys.executable).parent
FAST_HTTP = ("uvloop", "httptools")


def search_path() -> str:
    """PATH, led by this environment's programs and the Node.js of `make node`."""
    return os.pathsep.join([str(_BIN), str(_TOOLS / "node/bin"), os.environ["PATH"]])


def pypi(name: str, *requirements: str) -> Path:
    """The `bin` folder of an environment that holds `requirements`, installed on first use."""
    folder = _TOOLS / "peers" / name
    create = ["uv", "venv", "--quiet", "--python", sys.executable, "."]
    install = ["uv", "pip", "install", "--quiet", "--compile-bytecode", "--python", "bin/python"]
    _install(folder, [create, [*install, *requirements]])
    return folder / "bin"


def npm(name: str, *packages: str) -> Path:
    """A folder whose `node_modules` holds `packages`, installed on first use."""
    folder = _TOOLS / "peers" / name
    options = ["--prefix", ".", "--silent", "--ignore-scripts", "--no-audit", "--no-fund"]
    _install(folder, [["npm", "install", *options, *packages]])
    return folder


def python_sdk() -> list[str | Path]:
    """The official Python SDK with the tool `add`: on stdio, or on HTTP if a port is added."""
    python = pypi("python-sdk", "mcp==2.4.1", *FAST_HTTP) / "python"
    return [python, _SERVERS / "python_sdk.py"]


def fastmcp() -> list[str | Path]:
    """FastMCP with the tool `add`. Add a port, and then a command to proxy that instead."""
    python = pypi("fastmcp", "fastmcp==4.2.12", *FAST_HTTP) / "python"
    return [python, _SERVERS / "fast_mcp.py"]


def typescript_sdk() -> list[str | Path]:
    """The official TypeScript SDK with the tool `add`. Add a port."""
    sdk = ["@modelcontextprotocol/server@2.6.0", "@modelcontextprotocol/node@2.1.2", "zod@4"]
    # Node.js looks for packages beside the script.
    return ["node", shutil.copy(_SERVERS / "typescript_sdk.mjs", npm("typescript-sdk", *sdk))]


def filesystem_server(root: Path) -> list[str | Path]:
    """The official filesystem server, on stdio."""
    folder = npm("filesystem", "@modelcontextprotocol/server-filesystem@2026.8.31")
    return ["node", folder / "node_modules/.bin/mcp-server-filesystem", root]


def _install(folder: Path, commands: Sequence[Sequence[str]]) -> None:
    receipt = folder / "installed.txt"
    if receipt.exists() and receipt.read_text() == repr(commands[-1]):
        return
    print(f"Installing {folder.name}", file=sys.stderr)
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    for command in commands:
        subprocess.run(command, cwd=folder, env={**os.environ, "PATH": search_path()}, check=True)
    receipt.write_text(repr(commands[-1]))
