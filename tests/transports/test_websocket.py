"""The plain WebSocket protocol."""

from contextlib import closing
from http.client import HTTPConnection

import aiohttp
import pytest

from tests.support import REPOSITORY, fixture_plugin


@pytest.fixture(scope="module")
def hub(module_site):
    module_site.install("unruly", fixture_plugin("unruly"))
    return module_site.serve("unruly", "ums-calc")


@pytest.fixture
async def socket(hub):
    async with (
        aiohttp.ClientSession(hub.url) as http,
        http.ws_connect(f"/?token={hub.token}") as made,
    ):
        manifest = await made.receive_json()
        assert manifest["tools"]["echo"]["parameters"]["type"] == "object"
        yield made


def call(tool, **args):
    return {"type": "tool_call", "tool": tool, "args": args}


async def test_replies_keep_their_order_unless_a_call_has_an_id(socket):
    for message in (
        call("slow", seconds=1),
        call("flood", size=1),
        {**call("flood", size=2), "id": 7},
    ):
        await socket.send_json(message)
    assert [await socket.receive_json() for _ in range(3)] == [
        {"type": "tool_response", "result": {"text": "xx"}, "id": 7},
        {"type": "tool_response", "result": {"text": "done"}},
        {"type": "tool_response", "result": {"text": "x"}},
    ]


async def test_bad_messages_get_errors_and_the_socket_lives_on(socket):
    for text in ("{", "[]", "null", '{"type": "tool_call"}', '{"type": "tool_call", "tool": "x"}'):
        await socket.send_str(text)
        assert (await socket.receive_json())["type"] == "error"
    await socket.send_json(call("ums-calc", expression="1/0"))
    assert "zero" in (await socket.receive_json())["message"]


async def test_a_new_manifest_comes_when_the_tools_change(hub, socket):
    hub.site.configure(tools={"hang": "off"})
    assert "hang" not in (await socket.receive_json(timeout=20))["tools"]


async def test_the_guard_covers_the_upgrade(hub):
    async with aiohttp.ClientSession(hub.url) as http:
        for query, origin, status in (("", None, 401), (hub.token, "http://evil.example", 403)):
            with pytest.raises(aiohttp.WSServerHandshakeError) as refused:
                await http.ws_connect(f"/?token={query}", origin=origin)
            assert refused.value.status == status


@pytest.mark.parametrize("name", ["Connection", "Sec-WebSocket-Version", "Sec-WebSocket-Key"])
def test_a_handshake_with_a_header_that_is_not_ascii_is_a_bad_request(hub, name):
    headers = {"Upgrade": "websocket", "Connection": "Upgrade", "Sec-WebSocket-Version": "13"}
    with closing(HTTPConnection(hub.url.removeprefix("http://"), timeout=30)) as connection:
        connection.request("GET", f"/?token={hub.token}", headers=headers | {name: b"\xff"})
        assert connection.getresponse().status == 400


def test_the_example_client(hub):
    example = REPOSITORY / "examples" / "websocket_client.py"
    done = hub.site.run(example, hub.url.replace("http", "ws"), hub.token, program="python")
    assert "{'type': 'tool_response', 'result': {'result': 0.3}}" in done.stdout
