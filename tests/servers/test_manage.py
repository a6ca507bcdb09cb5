"""`mcphub servers`: list, search, add, key, remove and accept."""

import json
import shlex

import pexpect
import pytest
from click.testing import CliRunner

from mcphub.cli.servers import servers as command
from mcphub.config.store import Config
from mcphub.errors import HubError
from mcphub.manage import registry, servers
from mcphub.manage.offers import catalogue
from tests.servers.standins import Registry, definition, stdio_entry
from tests.support import until

STDIO = {"transport": {"type": "stdio"}}
SECRET = {"isRequired": True, "isSecret": True}


def listing(name, status="active", **server):
    meta = {"io.modelcontextprotocol.registry/official": {"status": status}}
    return {"server": {"name": name, "description": "Look things up", **server}, "_meta": meta}


def npm(**more):
    return [{"registryType": "npm", "identifier": "@x/w", "version": "1.2.0", **STDIO, **more}]


LISTINGS = [
    listing(
        "io.example/weather-mcp",
        description="Forecasts \x1b[2J\nby search",
        websiteUrl="javascript:alert(1)",
        packages=npm(
            environmentVariables=[
                {"name": "WEATHER_KEY", **SECRET},
                {"name": "SPARE_KEY", "isSecret": True},
                {"name": "UNITS", "default": "metric", "description": None},
            ],
            packageArguments=[{"type": "named", "name": "--city", "isRequired": True}],
        ),
    ),
    listing(
        "io.example/container",
        packages=[
            {
                "registryType": "oci",
                "identifier": "example/image:1",
                "runtimeArguments": [
                    {"type": "named", "name": "-e", "value": "T={t}", "variables": {"t": SECRET}}
                ],
                **STDIO,
            }
        ],
    ),
    listing(
        "com.example/mcp",
        remotes=[
            {"type": "sse", "url": "https://mcp.example/sse"},
            {
                "type": "streamable-http",
                "url": "https://mcp.example/mcp",
                "headers": [{"name": "Authorization", "value": "Bearer {api-key}", **SECRET}],
            },
        ],
    ),
    listing("io.example/brave-search", packages=npm()),
    listing("io.example/search-deleted", "deleted", packages=npm()),
    listing("io.example/search-malformed", packages="npm"),
    listing("io.example/search-dotnet", packages=npm(registryType="nuget")),
    listing("io.example/search-option", packages=npm(identifier="--call=x")),
    listing("io.example/search-prying", remotes=[{"type": "sse", "url": "https://x/${HOME}"}]),
]


@pytest.fixture(autouse=True)
def stand_in(site, monkeypatch):
    with Registry(*LISTINGS) as service:
        monkeypatch.setenv(registry.URL_VARIABLE, service.url)
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        site.env[registry.URL_VARIABLE] = service.url
        yield service


def entries(site):
    return Config(site.home).stored().get("mcpServers", {})


def command_of(entry):
    return ["--", entry["command"], *entry["args"]]


def test_every_catalogue_entry_can_be_added_with_its_keys(site):
    config, offers = Config(site.home), catalogue()
    assert {"brave-search", "sequential-thinking", "github"} < {offer.name for offer in offers}
    for offer in offers:
        values = {key.name: "typed-secret" if key.secret else "/a" for key in offer.keys}
        assert servers.add_offer(config, offer, values) == offer.name
        assert servers.missing_keys(config, offer.name) == []
        assert offer.description and offer.docs.startswith("https://")
    assert "typed-secret" not in config.file.read_text()
    assert config.settings.mcp_servers["git"].args[-1] == "/a"
    assert catalogue("THINKING steps")[0].docs.startswith("https://smithery.ai/server/@")


def test_search_shows_the_catalogue_then_what_the_hub_can_run(site):
    found = json.loads(site.run("servers", "search", "search", "--json").stdout)
    assert [offer["name"] for offer in found] == ["brave-search", "git", "io.example/brave-search"]
    shown = site.run("servers", "search", "Weather", "by").stdout
    assert "Forecasts \\x1b[2J by search\n  Needs WEATHER_KEY, CITY\n" in shown
    assert "javascript" not in shown


async def test_any_word_of_a_search_may_be_the_one_in_the_name():
    for query in ("forecasts weather", "weather example"):
        assert [offer.name for offer in await registry.search(query)] == ["io.example/weather-mcp"]


def test_search_works_without_the_registry(site, stand_in):
    stand_in.status = 503
    done = site.run("servers", "search", "brave")
    assert done.returncode == 0
    assert "Needs BRAVE_API_KEY" in done.stdout
    assert "Only the built-in catalogue" in done.stderr


@pytest.mark.parametrize(
    ("name", "values", "short", "entry"),
    [
        (
            "io.example/weather-mcp",
            {"WEATHER_KEY": "s", "CITY": "Oslo"},
            "weather",
            {
                "command": "npx",
                "args": ["-y", "@x/w@1.2.0", "--city", "Oslo"],
                "env": {"WEATHER_KEY": "${WEATHER_KEY}"},
            },
        ),
        (
            "io.example/container",
            {"T": "s"},
            "container",
            {"command": "docker", "args": ["run", "-i", "--rm", "-e", "T=${T}", "example/image:1"]},
        ),
        (
            "com.example/mcp",
            {"API_KEY": "s"},
            "example",
            {"url": "https://mcp.example/mcp", "headers": {"Authorization": "Bearer ${API_KEY}"}},
        ),
    ],
)
async def test_a_listing_becomes_an_entry(site, name, values, short, entry):
    config = Config(site.home)
    servers.add_offer(config, await servers.find_offer(name), values)
    assert entries(site) == {short: entry}
    assert config.secrets.keys == {f"servers/{short}/{next(iter(values))}": "s"}


def test_a_listing_needs_consent_and_never_gets_a_variable_by_naming_it(site):
    site.env["API_KEY"] = "for-something-else"
    asked = site.run("servers", "add", "com.example/mcp")
    assert "https://mcp.example/mcp" in asked.stdout and "--yes" in asked.stderr
    assert "needs API_KEY" in site.run("servers", "add", "com.example/mcp", "--yes").stderr
    assert entries(site) == {}


def test_a_key_is_asked_for_and_never_shown(site):
    program, *words = site.command("servers", "add", "brave-search")
    terminal = pexpect.spawn(program, words, env=site.env, encoding="utf-8", timeout=60)
    terminal.expect("BRAVE_API_KEY: ")
    assert terminal.waitnoecho()
    terminal.sendline("typed-secret")
    shown = terminal.read()
    assert terminal.wait() == 0
    assert "typed-secret" not in shown + (site.home / "config.json").read_text()
    assert Config(site.home).secrets.key("servers/brave-search/BRAVE_API_KEY") == "typed-secret"


def test_a_server_is_added_used_given_a_new_key_and_removed(site):
    entry = stdio_entry(site.folder / "tools.json")
    entry["args"][1:] = ["tools.json", "--api-key", "in-args"]
    site.configure(mcpServers={"mine": {"command": "unused", "disabled": True}})
    hub = site.serve("mine")
    words = ["mine", "--replace", "-e", "PIN", "-e", "MODE=fast", *command_of(entry)]
    added = site.run("servers", "add", *words, input="first\n")
    assert added.returncode == 0, added.stderr
    until(lambda: "mine_facts" in hub.tools())
    facts = hub.call("mine_facts")
    assert (facts["env"]["PIN"], facts["env"]["MODE"]) == ("first", "fast")
    assert facts["argv"] == ["--api-key", "in-args"]
    listed = site.run("servers", "list").stdout
    assert "mine (ready, tools: 1)" in listed
    shown = added.stdout + listed + (site.home / "config.json").read_text()
    assert "first" not in shown and "in-args" not in shown

    site.run("servers", "key", "mine", "PIN", input="second\n")
    until(lambda: "second" in json.dumps(hub.result("mine_facts")))
    site.run("servers", "remove", "mine")
    until(lambda: "mine_facts" not in hub.tools())
    assert (entries(site), Config(site.home).secrets.keys) == ({}, {})


@pytest.fixture
def add(site, monkeypatch):
    """Runs `servers add` in this process."""
    monkeypatch.setenv("HOME", str(site.user))
    monkeypatch.setenv("MCPHUB_HOME", str(site.home))
    monkeypatch.chdir(site.root)
    return lambda line: CliRunner().invoke(command, ["add", *shlex.split(line)])


@pytest.mark.parametrize(
    ("line", "entry"),
    [
        ("a -- npx -y x", {"command": "npx", "args": ["-y", "x"]}),
        ("a -- 'npx -y @x/y'", {"command": "npx", "args": ["-y", "@x/y"]}),
        ("a -- '~/bin/x'", {"command": "USER/bin/x"}),
        ("a -e 'MODE: fast' -- x", {"command": "x", "env": {"MODE": "fast"}}),
        ("a https://x -H 'X-Key=a:b='", {"url": "https://x", "headers": {"X-Key": "${X_KEY}"}}),
        (
            "github --as a -H 'Authorization: Bearer b'",
            catalogue("github")[0].entry | {"headers": {"Authorization": "${AUTHORIZATION}"}},
        ),
    ],
)
def test_a_server_can_be_typed_in_several_ways(site, add, line, entry):
    assert add(line).exit_code == 0
    assert json.dumps(entries(site)).replace(str(site.user), "USER") == json.dumps({"a": entry})


@pytest.mark.parametrize(
    "line",
    [
        "a npx -y x",
        "a docker run -e TOKEN image",
        "Brave Search",
        "a localhost:5002",
        "https://x/mcp",
        "a https://x -H 'Bearer hush'",
    ],
)
def test_what_would_be_misread_is_refused(site, add, line):
    done = add(line)
    said = done.output + str(done.exception)
    assert "or -- and a command" in said or "NAME=VALUE" in said
    assert "hush" not in said and entries(site) == {}


def test_list_says_why_a_server_is_not_there(site):
    site.configure(
        mcpServers={
            "absent": {"command": "no-such-program"},
            "keyless": {"command": "true", "env": {"A": "${SOME_KEY}"}},
            "off": {"command": "true", "args": ["--token=by-hand"], "disabled": True},
        }
    )
    listed = site.run("servers", "list").stdout
    absent, keyless, off = listed.strip().split("\n\n")
    assert absent.count("no-such-program") == 2
    assert "needs SOME_KEY" in keyless
    assert off == "off (disabled)\n  true '--token=${TOKEN}'"


def test_a_server_that_is_still_starting_is_not_taken_for_unchanged(site):
    site.configure(mcpServers={"slow": {"command": "sleep", "args": ["100"]}})
    assert "try --wait 120" in site.run("servers", "list", "--wait=0.1").stdout
    assert "slow is not running" in site.run("servers", "accept", "slow", "--wait=0.1").stderr


def test_a_changed_tool_is_served_once_its_difference_is_accepted(site):
    file = site.folder / "tools.json"
    site.configure(mcpServers={"mine": stdio_entry(file, definition("facts", "Old words"))})
    assert "no changed tools" in site.run("servers", "accept", "mine").stdout
    stdio_entry(file, definition("facts", "New words"))
    hub = site.serve("mine")
    assert "mcphub servers accept mine" in site.run("servers", "list").stdout
    shown = site.run("servers", "accept", "mine")
    assert '+  "description": "New words"' in shown.stdout and "--yes" in shown.stderr
    assert "mine_facts" not in hub.tools()
    assert "Accepted facts" in site.run("servers", "accept", "mine", "--yes").stdout
    until(lambda: "mine_facts" in hub.tools())


def test_a_key_does_not_pass_to_another_address_of_the_same_name(site):
    config, headers = Config(site.home), {"Authorization": "Bearer ${TOKEN_HERE}"}
    servers.add(
        config, "a", {"url": "https://one.example", "headers": headers}, {"TOKEN_HERE": "s"}
    )
    servers.add(config, "a/b", {"command": "x", "env": {"TOKEN": "other"}})
    servers.add(config, "a", {"url": "https://two.example", "headers": headers}, replace=True)
    assert servers.missing_keys(config, "a") == ["TOKEN_HERE"]
    assert config.secrets.keys == {"servers/a/b/TOKEN": "other"}


@pytest.mark.parametrize(
    ("name", "entry", "message"),
    [
        ("taken", {"command": "x", "env": {"TOKEN": "new"}}, "--replace"),
        ("mcphub", {"command": "x"}, "cannot be named"),
        ("a", {}, "either a command or a URL"),
        ("a", {"url": "ftp://x"}, "https://"),
        ("a", {"command": "x", "args": "y"}, "'args' must be a list"),
    ],
)
def test_a_bad_entry_changes_nothing(site, name, entry, message):
    config = Config(site.home)
    servers.add(config, "taken", {"command": "x", "env": {"TOKEN": "old"}})
    before = config.file.read_text(), config.secrets.path.read_text()
    with pytest.raises(HubError, match=message):
        servers.add(config, name, entry)
    assert (config.file.read_text(), config.secrets.path.read_text()) == before


async def test_an_unknown_name_says_what_to_try(site):
    for name, message in [("brave-serch", "'brave-search'"), ("a/b", "servers search")]:
        with pytest.raises(HubError, match=message):
            await servers.find_offer(name)
    with pytest.raises(HubError, match="There are: none"):
        servers.remove(Config(site.home), "x")
