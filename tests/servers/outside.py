"""Other people's programs for the tests, installed under .tools/ on first use."""

import os
import shutil
import socket
import subprocess
import sys
import tarfile
from contextlib import contextmanager, suppress
from functools import cache

from mcphub.config.storage import locked
from tests.support import REPOSITORY, need, until

TOOLS = REPOSITORY / ".tools"
PATH = os.pathsep.join([str(TOOLS / "node/bin"), os.environ["PATH"]])
NPM_PACKAGES = [
    "@modelcontextprotocol/client@2.6.0",
    "@modelcontextprotocol/conformance@0.2.0-alpha.12",
    "@modelcontextprotocol/server-everything@2026.8.31",
    "@modelcontextprotocol/server-filesystem@2026.8.31",
    "@modelcontextprotocol/server-sequential-thinking@2026.8.31",
]
FIXTURE_SERVER = "mcp-2.4.1/examples/servers/everything-server/mcp_everything_server/server.py"


@cache
def _node():
    node = shutil.which("node", path=PATH)
    version = subprocess.check_output([node, "--version"], text=True) if node else "v0"
    return node if int(version[1:].partition(".")[0]) >= 22 else None


def node():
    need(_node(), "Node 22: run `make node`")
    return _node()


def _installed(name, command):
    folder = TOOLS / "tests" / name
    folder.parent.mkdir(parents=True, exist_ok=True)
    receipt = folder / "installed.txt"
    with locked(folder.with_suffix(".lock")):
        if not receipt.exists() or receipt.read_text() != repr(command[1:]):
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            subprocess.run(command, cwd=folder, env=os.environ | {"PATH": PATH}, check=True)
            receipt.write_text(repr(command[1:]))
    return folder


def node_modules():
    node()
    options = ["--prefix", ".", "--silent", "--ignore-scripts", "--no-audit", "--no-fund"]
    return _installed("npm", ["npm", "install", *options, *NPM_PACKAGES]) / "node_modules"


def fixture_server(folder):
    """The Python SDK's server for the conformance suite, which only its source archive has."""
    download = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps"]
    downloads = _installed("mcp-source", [*download, "--no-binary=mcp", "mcp==2.4.1"])
    with tarfile.open(downloads / "mcp-2.4.1.tar.gz") as archive:
        (folder / "fixture.py").write_bytes(archive.extractfile(FIXTURE_SERVER).read())
    return folder / "fixture.py"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


@contextmanager
def listening(command, port, **options):
    """Run a server, from when it takes connections on `port`."""

    def is_up():
        assert process.poll() is None
        with suppress(ConnectionError), socket.create_connection(("127.0.0.1", port)):
            return True

    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = subprocess.Popen(list(map(str, command)), **quiet | options)
    try:
        until(is_up, 60)
        yield process
    finally:
        process.kill()
        process.wait()
