"""OAuth: `mcphub servers login`, and the tokens that the hub then sends."""

import asyncio
import json
import sys
import urllib.request

import pytest

from mcphub.config.store import Config
from mcphub.errors import HubError
from mcphub.manage import servers
from mcphub.sources.oauth import Login, LoginNeeded
from tests.servers.standins import Protected
from tests.support import until

BROWSER = """#!{python}
import sys, urllib.request
urllib.request.urlopen(sys.argv[1]).read()
"""


@pytest.fixture
def remote():
    with Protected() as service:
        yield service


@pytest.fixture
def config(site, remote):
    site.configure(mcpServers={"docs": {"url": f"{remote.url}/mcp"}})
    return Config(site.home)


async def visit(url):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    await asyncio.to_thread(lambda: opener.open(url).close())


def login_of(config, remote, oauth=None):
    """As another hub on the same home would have it."""
    return Login(Config(config.home), "docs", f"{remote.url}/mcp", oauth)


def test_a_running_hub_follows_login_refresh_wider_access_and_removal(site, remote, config):
    (browser := site.folder / "browser").write_text(BROWSER.format(python=sys.executable))
    browser.chmod(0o755)
    site.env["BROWSER"] = str(browser)
    hub = site.serve("docs")
    assert "mcphub servers login docs" in site.run("servers", "list").stdout

    assert "Logged in" in site.run("servers", "login", "docs").stdout
    until(lambda: "docs_facts" in hub.tools())
    assert hub.call("docs_facts")["scope"] == ["read"]

    seen = [*remote.access, *remote.refresh]
    remote.access.clear()
    assert hub.call("docs_facts")["scope"] == ["read"]
    assert remote.grants == ["authorization_code", "refresh_token"]

    remote.call_scope = "write"
    assert "mcphub servers login docs" in hub.error("docs_facts")
    assert site.run("servers", "login", "docs").returncode == 0
    assert until(lambda: hub.result("docs_facts").get("structuredContent"))["scope"] == [
        "read",
        "write",
    ]
    written = config.file.read_text() + hub.output + json.dumps(site.log())
    assert not [token for token in [*seen, *remote.access] if token in written]

    site.run("servers", "remove", "docs")
    assert not list((site.home / "oauth").iterdir())
    assert Config(site.home).secrets.keys == {}


async def test_an_expired_token_is_refreshed_once_for_all_hubs(remote, config):
    remote.lifetime = 1
    await servers.log_in(config, "docs", visit)
    first = next(iter(remote.access))
    remote.lifetime = 3600
    logins = [login_of(config, remote) for _ in range(3)]
    async with asyncio.timeout(20):
        while first in (tokens := await asyncio.gather(*(each.token() for each in logins * 3))):
            await asyncio.sleep(0.05)
    assert len(set(tokens)) == 1
    assert remote.grants == ["authorization_code", "refresh_token"]


async def test_a_revoked_login_says_how_to_renew_it(remote, config):
    await servers.log_in(config, "docs", visit)
    login = login_of(config, remote)
    token = await login.token()
    assert await login.renew(token, 403, "") is False
    remote.refresh.clear()
    with pytest.raises(LoginNeeded, match="mcphub servers login docs"):
        await login.renew(token, 401, "Bearer")


async def test_a_refusal_in_the_browser_is_no_login(remote, config):
    remote.denies = True
    with pytest.raises(HubError, match="Authorization for docs failed"):
        await servers.log_in(config, "docs", visit)
    assert await login_of(config, remote).token() is None


async def test_a_client_that_was_registered_by_hand(remote, config):
    remote.registers, remote.clients["mine"] = False, "its-secret"
    with pytest.raises(HubError, match="clientId, clientSecret and redirectUri"):
        await servers.log_in(config, "docs", visit)
    oauth = {"clientId": "mine", "clientSecret": "its-secret"}
    servers.add(config, "docs", {"url": f"{remote.url}/mcp", "oauth": oauth}, replace=True)
    assert "its-secret" not in config.file.read_text()
    await servers.log_in(config, "docs", visit)
    assert await login_of(config, remote, oauth).token() in remote.access


async def test_client_credentials_need_no_person(remote, config):
    remote.clients["robot"] = "its-secret"
    oauth = {"clientId": "robot", "clientSecret": "its-secret", "grant": "client_credentials"}
    assert await login_of(config, remote, oauth).token() in remote.access
    assert remote.grants == ["client_credentials"]


@pytest.mark.parametrize(
    ("oauth", "message"),
    [
        ({"clientID": "a"}, "unknown field `clientID`"),
        ({"grant": "client_credentials"}, "clientId"),
    ],
)
def test_a_mistake_in_the_oauth_setting_is_named(remote, config, oauth, message):
    with pytest.raises(HubError, match=message):
        login_of(config, remote, oauth)


def test_without_the_extra_only_login_fails_and_says_what_to_install(site, config):
    (site.packages / "mcp.py").write_text("raise ImportError")
    assert "needs a login" in site.run("servers", "list").stdout
    assert 'pip install ".[oauth]"' in site.run("servers", "login", "docs").stderr
