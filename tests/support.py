"""Real hubs in real processes, for tests. The fixtures in conftest.py hand these out."""

import json
import os
import re
import shutil
import stat
import subprocess
import sys
import textwrap
import time
import urllib.error
import urllib.request
from pathlib import Path

import pytest

BIN = Path(sys.executable).parent
REPOSITORY = Path(__file__).parent.parent
MODERN = "2026-07-28"


def until(condition, seconds=20):
    """Poll until `condition()` is true, and return what it gave."""
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)
    return found


def need(present, what):
    """Skip a test whose tool is missing; in CI, that is a failure."""
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


def snapshot(root, times=True):
    """All that an undo must restore: names, kinds, modes, contents and files' times."""
    found = {}
    for folder, folders, files in os.walk(root):
        for path in (Path(folder, name) for name in folders + files):
            status = path.lstat()
            if stat.S_ISDIR(status.st_mode):
                facts = ()
            else:
                content = os.readlink(path) if path.is_symlink() else path.read_bytes()
                facts = (content, status.st_mtime_ns if times else None)
            found[str(path.relative_to(root))] = (status.st_mode, *facts)
    return found


def empty(folder):
    for path in folder.iterdir():
        shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink()


def fill(folder, files):
    """Write each text or bytes under its name, making the folders on the way."""
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)


def request(method, number=1, **params):
    return {"jsonrpc": "2.0", "id": number, "method": method, "params": params}


class Site:
    """A user's machine: a home for the hub, a root, and plugins of the test's own."""

    def __init__(self, folder):
        self.folder = folder = Path(folder).resolve()
        self.home, self.root, self.user = folder / "home", folder / "root", folder / "user"
        self.packages = folder / "packages"
        for each in (self.home, self.root, self.user, self.packages):
            each.mkdir(mode=0o700)
        inherited = ("PATH", "LANG", "CI", "TMPDIR", "MCPHUB_PORTABLE")
        self.env = {name: os.environ[name] for name in inherited if name in os.environ}
        self.env |= {"MCPHUB_HOME": str(self.home), "HOME": str(self.user)}
        self.env["PYTHONPATH"] = str(self.packages)
        self.hubs = []
        self.configure()

    def configure(self, **settings):
        """Replace config.json, as an editor would. The root is the default for sandboxRoots."""
        temporary = self.home / "config.new"
        temporary.write_text(json.dumps({"sandboxRoots": [str(self.root)], **settings}))
        temporary.replace(self.home / "config.json")

    def install(self, name, source):
        """Install a one-module plugin under its entry point."""
        module = name.replace("-", "_")
        (self.packages / f"{module}.py").write_text(textwrap.dedent(source))
        info = self.packages / f"{module}-1.0.dist-info"
        info.mkdir(exist_ok=True)
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n")
        (info / "entry_points.txt").write_text(f"[mcphub.plugins]\n{name} = {module}\n")

    def command(self, *arguments, only=(), program="mcphub"):
        return [str(BIN / program), *map(str, arguments), *(f"--only={name}" for name in only)]

    def run(self, *arguments, only=(), program="mcphub", **options):
        """Run a command to its end."""
        options = {"env": self.env, "cwd": self.folder, "encoding": "utf-8", **options}
        if "input" not in options:
            options.setdefault("stdin", subprocess.DEVNULL)
        command = self.command(*arguments, only=only, program=program)
        return subprocess.run(command, capture_output=True, timeout=90, **options)

    def serve(self, *only, options=()):
        """Start `mcphub serve` on a free port, with these plugins and servers or else all."""
        return self.start(self.command("serve", "--port=0", *options, only=only))

    def start(self, command):
        self.hubs.append(hub := RunningHub(self, command))
        return hub.wait()

    def stdio(self, *only, options=()):
        """What the official SDK's `Client` takes to launch `mcphub stdio`."""
        from mcp import StdioServerParameters

        command, *args = self.command("stdio", *options, only=only)
        return StdioServerParameters(command=command, args=args, env=self.env)

    def log(self, event=None):
        """The logged events, or those of one name."""
        path = self.home / "log" / "mcpserver.log"
        lines = path.read_bytes().split(b"\n")[:-1] if path.exists() else []
        return [each for each in map(json.loads, lines) if event in (None, each["event"])]

    def close(self):
        for hub in self.hubs:
            hub.process.kill()
            hub.process.wait()


class RunningHub:
    def __init__(self, site, command):
        self.site = site
        self._output = site.folder / f"hub-{len(site.hubs)}.out"
        with self._output.open("wb") as output:
            self.process = subprocess.Popen(
                command,
                env=site.env,
                cwd=site.folder,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )

    @property
    def output(self):
        return self._output.read_text()

    @property
    def bearer(self):
        return {"Authorization": f"Bearer {self.token}"}

    def wait(self):
        until(lambda: "  Connect" in self.output or self.process.poll() is not None, 60)
        assert self.process.poll() is None, self.output
        self.url = re.search(r"MCP +(\S+)/mcp", self.output)[1]
        secrets = json.loads((self.site.home / "secrets.json").read_text())
        self.token = self.site.env.get("MCP_SERVER_AUTH_TOKEN") or secrets["tokens"]["default"]
        self.admin_token = secrets["admin"]
        return self

    def http(self, method, path, body=None, headers=None, token=None):
        """One request: its status, headers and body, parsed if it is JSON. `token=""` is none."""
        token = self.token if token is None else token
        data = body if isinstance(body, bytes | None) else json.dumps(body).encode()
        sent = {"Content-Type": "application/json"}
        sent |= {"Authorization": f"Bearer {token}"} if token else {}
        asked = urllib.request.Request(self.url + path, data, sent | (headers or {}), method=method)
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            response = opener.open(asked, timeout=60)
        except urllib.error.HTTPError as error:
            response = error
        with response:
            data = response.read()
        is_json = "json" in response.headers.get("Content-Type", "")
        return response.status, response.headers, json.loads(data) if is_json else data.decode()

    def rpc(self, method, params=None, token=None):
        """A plain JSON-RPC request's whole response."""
        message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params or {}}
        return self.http("POST", "/mcp", message, token=token)[2]

    def modern(self, method, params=None, capabilities=None, headers=None, token=None):
        """A request of the modern revision: its status and whole response."""
        meta = {
            "io.modelcontextprotocol/protocolVersion": MODERN,
            "io.modelcontextprotocol/clientCapabilities": capabilities or {},
        }
        params = {"_meta": meta, **(params or {})}
        mirrored = {"MCP-Protocol-Version": MODERN, "Mcp-Method": method}
        mirrored |= {"Mcp-Name": params["name"]} if "name" in params else {}
        message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        status, _, body = self.http("POST", "/mcp", message, mirrored | (headers or {}), token)
        return status, body

    def result(self, tool, token=None, /, **arguments):
        return self.rpc("tools/call", {"name": tool, "arguments": arguments}, token)["result"]

    def call(self, tool, token=None, /, **arguments):
        """A call that must succeed: its structured result, or else its first text."""
        result = self.result(tool, token, **arguments)
        assert not result.get("isError"), result
        return result.get("structuredContent") or result["content"][0]["text"]

    def error(self, tool, token=None, /, **arguments):
        """A call that must fail: its message."""
        result = self.result(tool, token, **arguments)
        assert result.get("isError"), result
        return result["content"][0]["text"]

    def tools(self, token=None):
        return [tool["name"] for tool in self.rpc("tools/list", token=token)["result"]["tools"]]

    def client(self, mode="auto", token=None, **options):
        """The official SDK's client, to use with `async with`. `mode` may also be "sse"."""
        from mcp import Client
        from mcp.client.oauth import BearerAuth
        from mcp.client.sse import sse_client

        auth = BearerAuth(token or self.token)
        if mode == "sse":
            return Client(sse_client(f"{self.url}/sse", auth=auth), mode="legacy", **options)
        return Client(f"{self.url}/mcp", auth=auth, mode=mode, **options)


def fixture_plugin(name):
    """The source of a plugin in tests/fixtures, for `Site.install`."""
    return (REPOSITORY / "tests" / "fixtures" / f"{name}.py").read_text()
