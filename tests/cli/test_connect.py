"""`mcphub connect`."""

import json
import tomllib

import pytest
from click.testing import CliRunner
from mcp import Client, StdioServerParameters
from mcp.client.oauth import BearerAuth

from mcphub.cli.connect import connect as command
from mcphub.config import jsonc
from mcphub.errors import HubError
from mcphub.manage.apps import APPS
from tests.support import BIN

FILES = {
    "claude-desktop": (".config/Claude/claude_desktop_config.json", "mcpServers"),
    "claude-code": (".claude.json", "mcpServers"),
    "cursor": (".cursor/mcp.json", "mcpServers"),
    "vscode": (".config/Code/User/mcp.json", "servers"),
    "codex": (".codex/config.toml", "mcp_servers"),
    "gemini": (".gemini/settings.json", "mcpServers"),
}
COMMENTED = """\
// My editor
{
    "theme": "dark", /* keep */
    "mcpServers": {
        "other": {"command": "other", "args": ["https://x//y",],}, // mine
    },
}
"""
TOML = """\
# My settings
model = "big"  # keep

[mcp_servers.other]
command = "other"

[profiles.fast]
model = "small"
"""


@pytest.fixture
def connect(site, monkeypatch):
    """Runs the command in this process, and gives what it printed."""
    for name in ("XDG_CONFIG_HOME", "CODEX_HOME", "CLAUDE_CONFIG_DIR", "MCP_SERVER_AUTH_TOKEN"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(site.user))
    monkeypatch.setenv("MCPHUB_HOME", str(site.home))
    monkeypatch.setattr("sys.platform", "linux")
    monkeypatch.chdir(site.folder)

    def run(*words, status=0):
        result = CliRunner().invoke(command, list(map(str, words)), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result.stderr if status else result.stdout

    return run


def parsed(app, text):
    return (tomllib.loads if app == "codex" else jsonc.loads)(text)[FILES[app][1]]


def written(site, app, content=None):
    path = site.user / FILES[app][0]
    if content is not None:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


@pytest.mark.parametrize("app", APPS)
def test_each_client_gets_what_print_shows(site, connect, app):
    shown = parsed(app, connect(app, "--print"))
    assert not list(site.user.iterdir())
    assert "Added mcphub" in connect(app)
    assert parsed(app, written(site, app).read_text()) == shown
    assert shown["mcphub"].items() >= {"command": str(BIN / "mcphub"), "args": ["stdio"]}.items()
    assert shown["mcphub"]["env"] == {"MCPHUB_HOME": str(site.home)}
    assert "already" in connect(app)


async def test_a_client_can_launch_the_entry_from_any_folder(site):
    (site.folder / "my docs").mkdir()
    (site.folder / "my docs" / "a.txt").write_text("found")
    done = site.run("connect", "Cursor", "--root", "my docs", only=["ums-readfile"])
    assert done.returncode == 0, done.stderr
    entry = parsed("cursor", written(site, "cursor").read_text())["mcphub"]
    entry["env"] |= {"PATH": "/nowhere", "HOME": str(site.user)}
    async with Client(StdioServerParameters(**entry, cwd="/")) as client:
        assert [tool.name for tool in (await client.list_tools()).tools] == ["ums-readfile"]
        assert (await client.call_tool("ums-readfile", {"path": "a.txt"})).content[
            0
        ].text == "found"


async def test_the_http_entry_reaches_a_running_hub_with_that_clients_rights(site, connect):
    site.configure(clients={"gemini": {"tools": ["ums-calc"]}})
    hub = site.serve("ums-calc", "ums-listdir")
    path = written(site, "gemini", "{}")
    path.chmod(0o644)
    connect("gemini", "--url", hub.url)
    assert path.stat().st_mode & 0o777 == 0o600
    entry = parsed("gemini", path.read_text())["mcphub"]
    auth = BearerAuth(entry["headers"]["Authorization"].removeprefix("Bearer "))
    async with Client(entry["httpUrl"], auth=auth) as client:
        assert [tool.name for tool in (await client.list_tools()).tools] == ["ums-calc"]


@pytest.mark.parametrize(
    ("app", "keys"),
    [
        ("claude-code", ["type", "url", "headers"]),
        ("cursor", ["url", "headers"]),
        ("vscode", ["type", "url", "headers"]),
        ("codex", ["url", "http_headers"]),
    ],
)
def test_changing_transport_leaves_nothing_of_the_other(site, connect, app, keys):
    connect(app)
    local = parsed(app, written(site, app).read_text())
    connect(app, "--http")
    entry = parsed(app, written(site, app).read_text())["mcphub"]
    assert sorted(entry) == sorted(keys)
    assert entry["url"] == "http://127.0.0.1:5000/mcp"
    connect(app)
    assert parsed(app, written(site, app).read_text()) == local


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize(("app", "text"), [("cursor", COMMENTED), ("codex", TOML)], ids=["j", "t"])
def test_every_line_of_the_file_stays(site, connect, app, text, encoding, line_end):
    path = written(site, app, text.replace("\n", line_end).encode(encoding))
    connect(app)
    after = path.read_bytes().decode(encoding)
    assert after.encode(encoding) == path.read_bytes()
    lines = iter(after.split(line_end))
    assert all(line in lines for line in text.split("\n"))
    assert after.count("\n") == after.count(line_end)
    assert list(parsed(app, after)) == ["other", "mcphub"]


@pytest.mark.parametrize(
    "text",
    [
        'mcp_servers = { other = { command = "x" } }\nmodel = "a"',
        'model = "a"\nmcp_servers.other.command = "x"',
        '[mcp_servers.other]\ncommand = "x"\n[z]\na = 1\n[mcp_servers.last]\ncommand = "y"',
        '[mcp_servers]\nother = { command = "x" }',
    ],
)
def test_toml_in_any_layout_keeps_its_meaning(site, connect, text):
    path = written(site, "codex", text)
    for words in (["codex"], ["codex", "--http"], ["codex"]):
        connect(*words)
        after = tomllib.loads(path.read_text())
        entry = after["mcp_servers"].pop("mcphub")
        assert after == tomllib.loads(text)
        assert sorted(entry) == (
            ["http_headers", "url"] if words[1:] else ["args", "command", "env"]
        )


def test_connecting_again_keeps_what_was_added_to_the_entry(site, connect):
    old = {"command": "/old/mcphub", "args": ["stdio"], "env": {"LLM_API_KEY": "k"}, "timeout": 9}
    path = written(site, "gemini", json.dumps({"mcpServers": {"mcphub": old}}))
    connect("gemini", "--deny", "allowWriteFiles")
    assert parsed("gemini", path.read_text())["mcphub"] == {
        "command": str(BIN / "mcphub"),
        "args": ["stdio", "--deny", "allowWriteFiles"],
        "env": {"LLM_API_KEY": "k", "MCPHUB_HOME": str(site.home)},
        "timeout": 9,
    }


@pytest.mark.parametrize(
    ("app", "content", "message"),
    [
        ("cursor", '{"mcpServers": {"a": }', "line 1 column 22"),
        ("cursor", '{\u00a0"a": 1}', "column 2 .* no-break space"),
        ("cursor", "[]", "one JSON object"),
        ("cursor", '{"mcpServers": ["a"]}', "must be an object"),
        ("cursor", '{"mcpServers": {"mcphub": {"command": "other"}}}', "--name"),
        ("cursor", b'{"a": "\xe9"}', "UTF-8"),
        ("codex", "[mcp_servers\n", "not valid TOML"),
        ("codex", 'mcp_servers.other.command = "x"\nmodel = "a"', "--print"),
        ("codex", "mcp_servers = 0", "must be an object"),
    ],
)
def test_a_file_that_cannot_be_edited_is_left_alone(site, connect, app, content, message):
    path = written(site, app, content)
    before = path.read_bytes()
    with pytest.raises(HubError, match=message):
        connect(app)
    assert path.read_bytes() == before


def test_a_linked_project_file_stays_a_link(site, connect):
    (real := site.user / "dotfile.json").write_text("")
    (site.folder / ".mcp.json").symlink_to(real)
    connect("claude-code", "--project")
    assert (site.folder / ".mcp.json").is_symlink()
    assert "mcphub" in parsed("claude-code", real.read_text())


def test_what_would_not_work_or_would_leak_is_refused(site, connect):
    assert "token stays out" in connect("cursor", "--http", "--project", status=2)
    assert "mcphub serve" in connect("cursor", "--http", "--root", site.root, status=2)
    for words, message in [
        (["claude-desktop", "--http"], "only a local entry"),
        (["cursor", "--only", "ums-clac"], "no plugin 'ums-clac'"),
        (["emacs"], "claude-desktop, claude-code"),
        (["cursor", "--client", "nobody"], "mcphub token nobody"),
    ]:
        with pytest.raises(HubError, match=message):
            connect(*words)
    assert not list(site.user.iterdir())
