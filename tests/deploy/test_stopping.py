"""After SIGTERM, whatever reached the hub is answered, and nothing keeps it from exiting."""

import asyncio
import http.client
import json
import subprocess
from contextlib import closing

import aiohttp
import pytest

from tests.support import fixture_plugin, until

CALL = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "pid"}}
BODY = json.dumps(CALL).encode()


@pytest.fixture
def hub(site):
    site.install("unruly", fixture_plugin("unruly"))
    site.configure(limits={"callSeconds": 600})
    return site.serve("unruly")


def connect(hub):
    return http.client.HTTPConnection(hub.url.removeprefix("http://"), timeout=30)


def terminate(hub):
    hub.process.terminate()
    until(lambda: hub.site.log("stopping"))


def test_a_request_on_an_idle_connection_is_served(hub):
    connection, headers = connect(hub), hub.bearer
    connection.request("POST", "/mcp", BODY, headers)
    first = connection.getresponse().read()
    terminate(hub)
    connection.request("POST", "/mcp", BODY, headers)
    response = connection.getresponse()
    assert (response.read(), response.headers["Connection"]) == (first, "close")
    assert hub.process.wait(30) == 0


def test_a_body_on_its_way_is_waited_for(hub):
    connection = connect(hub)
    headers = {"Authorization": f"Bearer {hub.token}", "Content-Length": len(BODY)}
    connection.request("POST", "/mcp", BODY[:10], headers)
    terminate(hub)
    with pytest.raises(subprocess.TimeoutExpired):
        hub.process.wait(1.5)
    connection.send(BODY[10:])
    assert "isError" not in json.loads(connection.getresponse().read())["result"]
    assert hub.process.wait(30) == 0


async def test_calls_in_flight_finish_on_every_transport_of_the_port(hub):
    async def call(mode):
        async with hub.client(mode) as client:
            await client.list_tools()  # Or the client would, to check the result.
            return (await client.call_tool("slow", {"seconds": 2})).content[0].text

    async def call_on_the_websocket():
        async with (
            aiohttp.ClientSession(hub.url) as http,
            http.ws_connect(f"/?token={hub.token}") as made,
        ):
            await made.receive_json()
            await made.send_json({"type": "tool_call", "tool": "slow", "args": {"seconds": 2}})
            return (await made.receive_json())["result"]["text"]

    calls = asyncio.gather(*map(call, ["auto", "legacy", "sse"]), call_on_the_websocket())
    await asyncio.to_thread(until, lambda: len(hub.call("history")["seen"]) == 4)
    hub.process.terminate()
    assert await calls == ["done"] * 4
    assert await asyncio.to_thread(hub.process.wait, 30) == 0


def test_a_call_in_flight_finishes_on_stdio_though_the_input_stays_open(site):
    site.install("unruly", fixture_plugin("unruly"))
    slow = CALL | {"id": 2, "params": {"name": "slow", "arguments": {"seconds": 1}}}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen(site.command("stdio", only=["unruly"]), env=site.env, **pipes) as hub:
        hub.stdin.write(b"%s\n%s\n" % (json.dumps(slow).encode(), BODY))
        first = hub.stdout.readline()
        hub.terminate()
        replies = {each["id"]: each for each in map(json.loads, [first, *hub.stdout])}
        assert replies[2]["result"]["content"][0]["text"] == "done"
        assert hub.wait(30) == 0


def test_a_second_signal_ends_it_at_once(hub):
    slow = CALL | {"params": {"name": "slow", "arguments": {"seconds": 500}}}
    with closing(connect(hub)) as waiting:
        waiting.request("POST", "/mcp", json.dumps(slow), hub.bearer)
        until(lambda: hub.call("history")["seen"])
        terminate(hub)
        hub.process.terminate()
        assert hub.process.wait(30) != 0


async def test_a_busy_websocket_is_told_and_does_not_keep_the_hub(hub):
    call = {"type": "tool_call", "tool": "slow", "args": {"seconds": 0.05}}
    async with (
        aiohttp.ClientSession(hub.url) as http,
        http.ws_connect(f"/?token={hub.token}") as made,
    ):
        await made.receive_json()
        for _ in range(1000):
            await made.send_json(call)
        await made.receive_json()
        hub.process.terminate()
        replies = [frame.json() async for frame in made]
    assert len(replies) == 999
    assert "did not make this call" in replies[-1]["message"]
    assert await asyncio.to_thread(hub.process.wait, 30) == 0
