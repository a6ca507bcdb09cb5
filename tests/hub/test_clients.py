"""Named clients: tokens, tool sets, rate limits and revocation."""

import asyncio

import aiohttp
import pytest
from mcp import types

from tests.support import until

CLIENTS = {"reader": {"tools": ["ums-read*"]}, "hasty": {"callsPerMinute": 2}, "writer": {}}


@pytest.fixture(scope="module")
def hub(module_site):
    module_site.configure(clients=CLIENTS)
    return module_site.serve("ums-calc", "ums-readfile", "ums-writefile")


def token(hub, *words):
    return hub.site.run("token", *words, check=True).stdout.strip()


def test_a_client_sees_and_calls_only_its_tools(hub):
    reader = token(hub, "reader")
    assert token(hub, "reader") == reader != token(hub) == hub.token
    assert hub.tools(reader) == ["ums-readfile"]
    assert "clients.reader.tools" in hub.error("ums-calc", reader, expression="1")


def test_the_rate_limit_is_the_clients_own(hub):
    hasty = token(hub, "hasty")
    for _ in range(2):
        hub.call("ums-calc", hasty, expression="1")
    assert "callsPerMinute" in hub.error("ums-calc", hasty, expression="1")
    assert hub.call("ums-calc", expression="1") == {"result": 1}


def test_the_log_and_the_journal_name_the_client(hub):
    hub.call("ums-writefile", token(hub, "writer"), path="w.txt", data="x")
    assert hub.call("list_changes")["changes"][0]["client"] == "writer"
    until(lambda: any(event["client"] == "writer" for event in hub.site.log("call")))


def test_a_session_belongs_to_its_token(hub):
    hello = {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": {}}
    session = {"Mcp-Session-Id": hub.http("POST", "/mcp", hello)[1]["Mcp-Session-Id"]}
    ping = {"jsonrpc": "2.0", "id": 2, "method": "ping"}
    assert hub.http("POST", "/mcp", ping, session, token(hub, "reader"))[0] == 404
    assert hub.http("POST", "/mcp", ping, session)[0] == 200


async def test_revoking_a_token_cuts_its_open_streams_and_no_others(hub):
    brief = token(hub, "brief")
    async with aiohttp.ClientSession(hub.url, headers={"Authorization": f"Bearer {brief}"}) as http:
        events, socket = await http.get("/sse"), await http.ws_connect("/")
        other = await http.ws_connect("/", headers=hub.bearer)
        for each in (socket, other):
            assert (await each.receive_json())["type"] == "manifest"
        token(hub, "brief", "--revoke")
        async with asyncio.timeout(20):
            await asyncio.gather(events.read(), return_exceptions=True)
            assert [frame async for frame in socket if "manifest" not in str(frame.data)] == []
        assert (await http.post("/mcp", json={})).status == 401
        await other.send_json(
            {"type": "tool_call", "tool": "ums-calc", "args": {"expression": "2"}}
        )
        while (reply := await other.receive_json())["type"] == "manifest":
            pass
        assert reply["result"] == {"result": 2}


def test_a_client_removed_from_the_settings_loses_its_token(hub):
    limited = token(hub, "limited", "--tools", "ums-calc")
    assert hub.tools(limited) == ["ums-calc"]
    hub.site.configure(clients=CLIENTS)
    until(lambda: hub.http("GET", "/metrics", token=limited)[0] == 401)
    assert token(hub, "limited") != limited


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_a_clients_own_roots_do_not_widen_the_sandbox(hub, mode):
    async def roots(context):
        return types.ListRootsResult(roots=[types.Root(uri=hub.site.user.as_uri())])

    path = hub.site.user / "a.txt"
    async with hub.client(mode, list_roots_callback=roots) as client:
        result = await client.call_tool("ums-writefile", {"path": str(path), "data": "x"})
    assert "outside the sandbox" in result.content[0].text
    assert not path.exists()


def test_a_named_client_is_never_handed_the_admin_token(site):
    done = site.run("token", "cursor", "--admin")
    assert (done.returncode, done.stdout) == (2, "")
    assert "without a client" in done.stderr


def test_the_environment_sets_the_default_token(site):
    stored = site.run("token").stdout.strip()
    site.env["MCP_SERVER_AUTH_TOKEN"] = "from-the-environment"
    hub = site.serve("ums-calc")
    assert hub.tools("from-the-environment") == ["ums-calc"]
    assert hub.http("GET", "/metrics", token=stored)[0] == 401
