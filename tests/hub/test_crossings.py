"""Where features meet: what one of them promises holds beside the others."""

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from mcp import MCPError
from mcp.types import ElicitResult

from mcphub.chat import HubTools
from mcphub.server import Server
from mcphub.sources.source import Caller
from tests.hub.test_approvals import CAN_ASK, YES
from tests.servers.entries import scripted, tool
from tests.support import Site, until

SLOW = '''
import time
from mcphub import hookimpl, tool

time.sleep(1)

@tool
def whose() -> str:
    """Say whose tool this is."""
    return "the plugin's"

@hookimpl
def mcphub_tools(settings):
    return [whose]
'''


@pytest.fixture(scope="module")
def hub(module_site):
    configure(module_site)
    return module_site.serve("s", "ums-writefile")


def configure(site, key="first-key", **tools):
    server = scripted(site, entry={"env": {"API_KEY": key}}, tools=[tool("translate")])
    clients = {"sparing": {"callsPerMinute": 2, "discovery": "search"}}
    tools = {"s_greet": "ask", "s_count": "ask", "undo": "ask", **tools}
    site.configure(mcpServers={"s": server}, tools=tools, clients=clients)


def reconfigure(hub, **settings):
    configure(hub.site, **settings)
    hub.http("GET", "/metrics", token="unknown")  # This makes the hub look at its settings.


def test_the_log_takes_no_text_of_a_servers_tool_for_a_path(hub):
    hub.call("s_translate", source="Dear Ada", destination="ada@example.com", path="/?key=1")
    [event] = until(lambda: [e for e in hub.site.log("call") if e["tool"] == "s_translate"])
    assert "paths" not in event


def test_a_servers_key_stays_masked_once_replaced_and_when_quoted_as_json(hub):
    hub.call("s_translate")
    reconfigure(hub, key=(key := 'pa"ss\\word'))
    assert ': *** "***".' in hub.error("s_crash", last_words=f"first-key {json.dumps(key)}")


async def test_what_is_turned_off_while_a_person_decides_is_not_done(hub):
    async def person(context, params):
        reconfigure(hub, **{name: "off"})
        return ElicitResult(action="accept", content={})

    hub.call("ums-writefile", path="kept.txt", data="x")
    async with hub.client("legacy", elicitation_callback=person) as client:
        name = "undo"
        assert "undo is off" in (await client.call_tool("undo", {})).content[0].text
        name = "s_greet"
        with pytest.raises(MCPError, match="s_greet is off"):
            await client.get_prompt("s_greet")
    assert (hub.site.root / "kept.txt").exists()


def test_a_call_that_is_repeated_with_its_approval_counts_once(hub):
    token = hub.site.run("token", "sparing").stdout.strip()
    for call in ({"name": "s_count"}, {"name": "call_tool", "arguments": {"name": "s_count"}}):
        state = hub.modern("tools/call", call, CAN_ASK, token=token)[1]["result"]["requestState"]
        again = {**call, "requestState": state, "inputResponses": YES}
        assert not hub.modern("tools/call", again, CAN_ASK, token=token)[1]["result"].get("isError")
    assert "callsPerMinute" in hub.error("s_translate", token)


def test_a_server_gets_no_call_of_a_plugins_after_stop_and_start(site):
    site.install("slow", SLOW)
    server = scripted(site, entry={"prefix": ""}, tools=[tool("whose")])
    site.configure(mcpServers={"s": server})
    hub = site.serve("s", "slow")
    assert hub.call("whose") == "the plugin's"
    for action in ("stop", "start"):
        assert hub.http("POST", f"/api/{action}", {}, token=hub.admin_token)[0] == 200
    assert hub.call("whose") == "the plugin's"


def test_a_resource_goes_to_no_other_server_while_its_own_is_away(site):
    servers = {"s": scripted(site), "t": scripted(site, "t")}
    site.configure(mcpServers=servers, clients={"narrow": {"tools": ["t_*"]}})
    hub, gate = site.serve("s", "t"), site.folder / "gate"
    narrow = site.run("token", "narrow").stdout.strip()

    def read(uri, token=None):
        return hub.rpc("resources/read", {"uri": uri}, token)

    hub.call("s_count"), hub.call("t_count")
    assert read("same://a")["result"]["contents"][0]["text"] == "s"
    assert read("own://s/7", narrow)["error"]["message"] == "Resource not found."
    assert read("same://a", narrow)["result"]["contents"][0]["text"] == "t"
    listed = hub.rpc("resources/list"), hub.rpc("prompts/list")
    scripted(site, gate=str(gate))
    hub.error("s_crash")
    until(gate.with_suffix(".reached").exists)
    with ThreadPoolExecutor() as pool:
        reading = pool.submit(read, "same://a")
        meanwhile = tuple(pool.map(hub.rpc, ["resources/list", "prompts/list"]))
        gate.touch()
    assert reading.result()["result"]["contents"][0]["text"] == "s"
    assert meanwhile == listed


def test_two_hubs_that_write_one_file_both_succeed_every_time(memory):
    site = Site(memory)

    def write(hub):
        for number in range(300):
            hub.call("ums-writefile", path="contested", data=f"{hub.url} {number}")

    with closing(site), ThreadPoolExecutor() as pool:
        list(pool.map(write, [site.serve("ums-writefile") for _ in range(2)]))
    assert (site.root / "contested").read_text().endswith(" 299")


def test_a_chat_takes_no_change_of_a_hub_behind_this_one_for_its_own(site):
    site.configure(clients={"default": {"discovery": "search"}})
    command, *args = site.command("stdio", only=["ums-writefile"])
    inner = {"command": command, "args": args, "env": site.env, "prefix": ""}
    write = {"name": "ums-writefile", "arguments": {"path": "a.txt", "data": "x"}}

    async def call():
        settings = {"sandboxRoots": [str(site.user)], "mcpServers": {"inner": inner}}
        async with Server(settings=settings, home=site.folder / "outer") as server:
            await server.hub.ready(everything=True)
            return await HubTools(server.hub).call("call_tool", write)

    outcome = asyncio.run(call())
    assert (outcome.result["structuredContent"]["change"], outcome.change) == ("c1", None)


async def test_a_subscription_outlives_stop_and_start(site):
    site.configure(mcpServers={"s": scripted(site)})
    async with Server(["s"], home=site.home) as server:
        hub, heard = server.hub, asyncio.Queue()
        await hub.ready(everything=True)
        await hub.relay.subscribe("own://s", heard.put_nowait, Caller())
        await hub.stop()
        await hub.start()
        await hub.ready(everything=True)
        await server.call("s_notify", {"method": "resources/updated", "uri": "own://s"})
        assert await asyncio.wait_for(heard.get(), 20) == {"uri": "own://s"}
