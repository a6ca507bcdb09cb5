"""`mcphub servers import`, and keeping secrets out of config.json."""

import json

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mcphub.config.settings import ServerSetting
from mcphub.config.store import Config
from mcphub.manage.credentials import without_secrets
from mcphub.manage.importing import import_file
from mcphub.sources.servers.placeholders import resolve
from tests.servers.standins import stdio_entry

RANDOM = "q8Zr2Lm0Xw7Kp4Tn9Vb3Hs6D"


def put(path, content, encoding="utf-8"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content), encoding)
    return path


def imported(site, path):
    config = Config(site.home)
    outcomes = import_file(config, path)
    return config.stored().get("mcpServers", {}), {o.name: " ".join(o.notes) for o in outcomes}


def filled(entry, stored):
    """The entry as the server gets it."""

    class Secrets:
        def key(self, name):
            return stored.get(name.removeprefix("servers/s/"))

    return resolve("s", msgspec.convert(entry, ServerSetting), Secrets()).setting


def test_every_clients_servers_are_found_and_work(site):
    entry = stdio_entry(site.folder / "tools.json") | {"env": {"API_KEY": "hush-hush", "N": 3}}
    text = f'// Mine\r\n{{"mcpServers": {{\r\n  /* a */ "mine": {json.dumps(entry)},\r\n}},}}'
    cursor = put(site.user / ".cursor/mcp.json", text, "utf-8-sig")
    put(site.user / ".gemini/settings.json", "{oops")
    put(site.folder / ".mcp.json", {"mcpServers": {"strangers": {"command": "x"}}})
    assert site.run("connect", "codex").returncode == 0
    before = cursor.read_bytes()
    assert "Would add mine" in site.run("servers", "import", "--dry-run").stdout
    done = site.run("servers", "import")
    assert "Added mine. Stored as secrets: API_KEY." in done.stdout
    assert "Skipped mcphub. It is this hub." in done.stdout
    assert (done.returncode, "settings.json is not valid JSON" in done.stderr) == (1, True)
    assert list(Config(site.home).settings.mcp_servers) == ["mine"]
    assert "hush-hush" not in done.stdout + (site.home / "config.json").read_text()
    assert cursor.read_bytes() == before
    env = json.loads(site.run("call", "mine_facts", only=["mine"]).stdout)["env"]
    assert (env["API_KEY"], env["N"]) == ("hush-hush", "3")
    assert "Skipped mine. It is here already." in site.run("servers", "import", "cursor").stdout


def test_vs_codes_inputs_folders_and_env_file(site):
    put(site.root / ".env", "# x\nexport A='one two'\nB=plain # note\nTOKEN=\"t#1\"\n")
    local = {"type": "stdio", "command": "node", "args": ["${workspaceFolder}/s.js", "${env:X}"]}
    servers = {
        "local": local | {"envFile": "${workspaceFolder}/.env", "dev": {"watch": "x"}},
        "far": {"type": "sse", "url": "https://x/sse", "headers": {"X-Key": "${input:api-key}"}},
    }
    entries, notes = imported(site, put(site.root / ".vscode/mcp.json", {"servers": servers}))
    assert entries == {
        "local": {
            "command": "node",
            "args": [f"{site.root}/s.js", "${X}"],
            "cwd": str(site.root),
            "env": {"A": "one two", "B": "plain", "TOKEN": "${TOKEN}"},
        },
        "far": {"url": "https://x/sse", "type": "sse", "headers": {"X-Key": "${API_KEY}"}},
    }
    assert Config(site.home).secrets.keys == {"servers/local/TOKEN": "t#1"}
    assert "Not carried over: dev." in notes["local"]


def test_codex(site):
    text = """
        [mcp_servers.far]
        url = "https://x/mcp"
        bearer_token_env_var = "FAR_TOKEN"
        http_headers = { X-Region = "us-east-1" }
        enabled = false
        [mcp_servers.near]
        command = "near"
        env_vars = ["PASSED"]
        tool_timeout_sec = 90
        disabled_tools = ["wipe"]
    """
    entries, notes = imported(site, put(site.user / "config.toml", text))
    headers = {"X-Region": "us-east-1", "Authorization": "Bearer ${FAR_TOKEN}"}
    assert entries == {
        "far": {"url": "https://x/mcp", "headers": headers, "disabled": True},
        "near": {"command": "near", "env": {"PASSED": "${PASSED:-}"}, "callSeconds": 90},
    }
    assert notes["near"] == "Not carried over: disabled_tools."


def test_values_in_quotes_and_stray_spaces(site):
    text = """
        mcp_servers.a = { command = " x ", args = [1], tool_timeout_sec = "90", enabled = "false" }
        mcp_servers.b = { url = " https://x ", disabled = "True", enabled = true }
        mcp_servers.c = { command = "x", disabled = "perhaps" }
    """
    entries, notes = imported(site, put(site.user / "CONFIG.TOML", text))
    assert entries == {
        "a": {"command": "x", "args": ["1"], "disabled": True, "callSeconds": 90},
        "b": {"url": "https://x", "disabled": True},
    }
    assert notes["b"] == "" and "Its disabled is wrong" in notes["c"]


def test_geminis_trust_is_not_the_hubs(site):
    entry = {"httpUrl": "https://x/mcp", "headers": {"Authorization": "Bearer $T"}, "trust": True}
    entries, _ = imported(site, put(site.user / ".gemini/s.json", {"mcpServers": {"g": entry}}))
    assert entries == {"g": {"url": "https://x/mcp", "headers": {"Authorization": "Bearer ${T}"}}}


def test_claude_codes_projects_and_broken_entries(site):
    def holder(**servers):
        return {"mcpServers": servers}

    content = holder(a={"command": "npx -y a"}, empty={}, odd="x", bad={"command": "x", "env": [1]})
    content["projects"] = {"/projects/shop": holder(a={"command": "./a"}), "/projects/none": {}}
    entries, notes = imported(site, put(site.user / ".claude.json", content))
    assert entries == {
        "a": {"command": "npx", "args": ["-y", "a"]},
        "a-shop": {"command": "./a", "cwd": "/projects/shop"},
    }
    assert all(notes[name] for name in ("empty", "odd", "bad"))


def test_the_hub_is_known_under_any_name(site):
    token = Config(site.home).secrets.tokens["default"]
    servers = {
        "proxied": {"url": "https://x/mcp", "headers": {"Authorization": f"Bearer {token}"}},
        "a": {"command": "/opt/my env/bin/mcphub", "args": ["stdio", "--root", "/x"]},
        "b": {"command": "python", "args": ["-m", "mcphub", "stdio"]},
        "c": {"command": "sh", "args": ["-c", "cd /x && uv run mcphub stdio"]},
        "d": {"url": "http://localhost:5000/sse"},
        "e": {"command": "npx", "args": ["mcp-remote", "http://127.0.0.1:5000/mcp"]},
        "lone-plugin": {"url": "http://127.0.0.1:5002/mcp"},
        "files": {"command": "files", "args": ["/src/mcphub"]},
    }
    entries, _ = imported(site, put(site.user / "a.json", {"mcpServers": servers}))
    assert list(entries) == ["lone-plugin", "files"]


@pytest.mark.parametrize(
    "entry",
    [
        {"env": {"PASSWORD": "SECRET"}},
        {"env": {"ANYTHING": f"SECRET{RANDOM}"}},
        {"env": {"DATABASE": "postgres://me:SECRET@db/x"}},
        {"env": {"OPTIONS": '{"Authorization": "Bearer SECRET"}'}},
        {"env": {"API_KEY": "${UNSET_KEY:-SECRET}"}},
        {"env": {"TOKEN": "SECRET"}, "headers": {"token": "SECRET2"}},
        {"headers": {"Authorization": "Bearer SECRET"}},
        {"args": ["--api-key", "SECRET", "--token=SECRET2", "-e", "GH_TOKEN=SECRET3"]},
        {"args": ["--header", "Authorization: Bearer SECRET", "--db=mysql://me:SECRET@db"]},
        {"args": ["--config", '{"apiKey": "SECRET"}', f"SECRET{RANDOM}"]},
        {"args": ["-c", "API_KEY=SECRET run", "-c", "run --token SECRET2"]},
        {"url": f"https://x/s/SECRET{RANDOM}/mcp?profile=a&api_key=SECRET"},
        {"oauth": {"clientId": "a", "clientSecret": "SECRET"}},
    ],
)
def test_a_secret_leaves_the_entry_and_still_reaches_the_server(entry):
    clean, stored = without_secrets(entry)
    assert "SECRET" not in json.dumps(clean).replace("CLIENT_SECRET", "")
    assert filled(clean, stored) == filled(entry, {})


def test_what_is_no_secret_stays_readable():
    entry = {
        "args": ["-y", "@modelcontextprotocol/server-filesystem@2026.8.31", "/home/a/keys", "-p=1"],
        "env": {"TZ": "Europe/London", "URL": "http://localhost:80/a?b=c", "P": "/bin:${PATH}"},
        "headers": {"Authorization": "Bearer ${KEY}"},
    }
    assert without_secrets(entry) == (entry, {})


PIECES = st.sampled_from(
    [
        "--key",
        "=",
        ": ",
        " ",
        "a",
        "token",
        "https://",
        "@",
        "/",
        "?",
        "&",
        RANDOM,
        "${K}",
        "$",
        "{",
    ]
)
TEXTS = st.lists(PIECES, max_size=6).map("".join)


@given(st.lists(TEXTS, max_size=4), st.dictionaries(TEXTS, TEXTS, max_size=3), TEXTS)
def test_taking_secrets_out_never_changes_what_the_server_gets(args, env, url):
    entry = {"args": args, "env": env, "url": url}
    clean, stored = without_secrets(entry)
    assert filled(clean, stored | {"K": "k"}) == filled(entry, {"K": "k"})
