"""MCP over HTTP, on the wire."""

import asyncio
import json
import socket
import ssl
import urllib.request

import aiohttp
import pytest
import trustme

from tests.support import MODERN, fixture_plugin, request, until

STREAM = {"Accept": "application/json, text/event-stream"}
META = "io.modelcontextprotocol/"


@pytest.fixture(scope="module")
def hub(module_site):
    module_site.install("unruly", fixture_plugin("unruly"))
    module_site.configure(limits={"requestMB": 1})
    return module_site.serve("unruly")


@pytest.fixture
async def http(hub):
    headers = hub.bearer | STREAM
    async with aiohttp.ClientSession(hub.url, headers=headers) as session:
        yield session


def modern(method, **params):
    meta = {f"{META}protocolVersion": MODERN, f"{META}clientCapabilities": {}}
    headers = {
        "MCP-Protocol-Version": MODERN,
        "Mcp-Method": method,
        "Mcp-Name": params.get("name", ""),
    }
    return {"json": request(method, _meta=meta, **params), "headers": headers}


async def next_event(response):
    async with asyncio.timeout(20):
        async for line in response.content:
            if line.startswith(b"data: "):
                return json.loads(line[6:])
    return None


async def initialize(http):
    response = await http.post("/mcp", json=request("initialize", protocolVersion="2025-11-25"))
    return {"Mcp-Session-Id": response.headers["Mcp-Session-Id"]}


@pytest.mark.parametrize(
    ("asked", "given"),
    [(each, each) for each in ("2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25")]
    + [("2031-01-01", "2025-11-25"), ([], "2025-11-25")],
)
def test_initialize_negotiates_a_revision(hub, asked, given):
    assert hub.rpc("initialize", {"protocolVersion": asked})["result"]["protocolVersion"] == given


def test_discover_and_lists_carry_the_modern_fields(hub):
    found = hub.modern("server/discover")[1]["result"]
    assert (found["supportedVersions"][0], len(found["supportedVersions"])) == (MODERN, 5)
    listed = hub.modern("tools/list")[1]["result"]
    assert (listed["resultType"], listed["ttlMs"], listed["cacheScope"]) == (
        "complete",
        0,
        "private",
    )
    assert listed["_meta"][f"{META}serverInfo"]["name"] == "mcphub"
    assert "resultType" not in hub.rpc("tools/list")["result"]


FUTURE = {f"{META}protocolVersion": "2099-01-01", f"{META}clientCapabilities": {}}


@pytest.mark.parametrize(
    ("method", "params", "headers", "status", "code"),
    [
        ("tools/list", {"_meta": {}}, {}, 400, -32602),
        ("tools/list", {}, {"Mcp-Method": "tools/call"}, 400, -32020),
        ("tools/call", {"name": "pid"}, {"Mcp-Name": "echo"}, 400, -32020),
        ("tools/call", {"name": "pid"}, {"Mcp-Name": "=?base64?cGlk!?="}, 400, -32020),
        ("tools/list", {"_meta": FUTURE}, {"MCP-Protocol-Version": "2099-01-01"}, 400, -32022),
        ("initialize", {}, {}, 404, -32601),
        ("ping", {}, {}, 404, -32601),
        ("tools/call", {"name": "absent"}, {"Mcp-Name": "=?base64?YWJzZW50?="}, 200, -32602),
    ],
)
def test_modern_errors(hub, method, params, headers, status, code):
    found, body = hub.modern(method, params, headers=headers)
    assert (found, body["error"]["code"], body["id"]) == (status, code, 1)


@pytest.mark.parametrize(
    ("body", "status", "words"),
    [
        (b"{", 400, "not valid UTF-8 JSON"),
        (b'"\xff"', 400, "not valid UTF-8 JSON"),
        (b"[]", 400, "A batch holds"),
        (b'{"id": 1, "method": "ping"}', 400, "jsonrpc"),
        (b'{"jsonrpc": "2.0", "id": null, "method": "ping"}', 400, "string or an integer"),
        (b"[" * 65 + b"]" * 65, 400, "nested"),
        (b"[" * 100_000, 400, "nested"),
        (b" " * (1024 * 1024 + 1), 413, "limits.requestMB"),
    ],
    ids=range(8),
)
def test_malformed_bodies(hub, body, status, words):
    found, _, reply = hub.http("POST", "/mcp", body)
    assert found == status
    assert words in reply["error"]["message"]


async def test_a_body_of_unknown_length_is_limited_too(http):
    async def chunks():
        for _ in range(20):
            yield b" " * 65536

    assert (await http.post("/mcp", data=chunks())).status == 413


def test_a_client_that_waits_to_be_told_to_continue_is_told(hub):
    host, port = hub.url.removeprefix("http://").split(":")
    with socket.create_connection((host, int(port)), 20) as connection:
        head = f"POST /mcp HTTP/1.1\r\nHost: {host}\r\nAuthorization: Bearer {hub.token}\r\n"
        connection.sendall(f"{head}Expect: 100-continue\r\nContent-Length: 2\r\n\r\n".encode())
        assert connection.recv(100).startswith(b"HTTP/1.1 100")


def test_a_plain_batch_needs_no_handshake(hub):
    note = {"jsonrpc": "2.0", "method": "notifications/initialized"}
    batch = [request("tools/call", "a", name="echo"), note, 7, request("absent", 2**70)]
    status, _, (first, second, third) = hub.http("POST", "/mcp", batch)
    assert (status, first["id"], first["result"]["structuredContent"]["text"]) == (200, "a", "")
    assert (second["error"]["code"], third["error"]["code"], third["id"]) == (-32600, -32601, 2**70)
    assert hub.http("POST", "/mcp", [note])[0] == 202


@pytest.mark.parametrize(
    "path", ["/mcp", "/sse", "/messages", "/metrics", "/healthz", "/", "/api/x"]
)
def test_a_foreign_host_or_origin_is_refused_on_every_route(hub, path):
    for foreign in (
        {"Host": "evil.example"},
        {"Host": "localhost.evil.example"},
        {"Host": "evil.example@localhost"},
        {"Origin": "http://evil.example"},
        {"Origin": "http://localhost:1"},
        {"Origin": "null"},
    ):
        assert hub.http("GET", path, headers=foreign)[0] == 403


@pytest.mark.parametrize("path", ["/mcp", "/sse", "/messages", "/metrics", "/api/x"])
def test_a_missing_or_wrong_token_is_refused(hub, path):
    for token in ("", "wrong", hub.token[:-1]):
        assert hub.http("GET", f"{path}?token={hub.token}", token=token)[0] == 401


def test_health_needs_no_token_and_the_admin_token_calls_no_tool(hub):
    assert hub.http("GET", "/healthz", headers={"Origin": hub.url}, token="")[2] == {"status": "ok"}
    assert hub.http("POST", "/mcp", request("ping"), token=hub.admin_token)[0] == 401


async def test_clients_with_the_same_ids_get_their_own_replies(http):
    async def ask(number):
        headers = await initialize(http) if number % 2 else {}
        body = request("tools/call", name="echo", arguments={"text": str(number)})
        reply = await (await http.post("/mcp", json=body, headers=headers)).json()
        return reply["result"]["structuredContent"]["text"]

    assert await asyncio.gather(*map(ask, range(60))) == list(map(str, range(60)))


async def test_progress_comes_before_the_result_on_one_stream(http):
    body = request("tools/call", name="steps", _meta={"progressToken": "p"})
    response = await http.post("/mcp", json=body)
    first, second, last = [await next_event(response) for _ in range(3)]
    assert first["params"] == {"progressToken": "p", "progress": 1, "total": 2, "message": "half"}
    assert (second["params"]["progress"], last["id"]) == (2, 1)
    assert await next_event(response) is None


async def seen(hub, entry):
    await asyncio.to_thread(until, lambda: entry in hub.call("history")["seen"])


async def test_a_modern_client_cancels_by_disconnecting(hub, http):
    call = modern("tools/call", name="slow", arguments={"seconds": 60, "label": "modern"})
    waiting = asyncio.ensure_future(http.post("/mcp", **call))
    await seen(hub, "began modern")
    waiting.cancel()
    await seen(hub, "cancelled modern")


async def test_a_legacy_client_cancels_only_its_own_request(hub, http):
    mine, theirs = await initialize(http), await initialize(http)
    waiting = []
    for label, headers, seconds in (("mine", mine, 60), ("theirs", theirs, 1)):
        body = request("tools/call", name="slow", arguments={"seconds": seconds, "label": label})
        waiting.append(asyncio.ensure_future(http.post("/mcp", json=body, headers=headers)))
        await seen(hub, f"began {label}")
    cancel = {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 1}}
    await http.post("/mcp", json=cancel, headers=mine)
    await seen(hub, "cancelled mine")
    assert await (await waiting[0]).read() == b""
    assert (await (await waiting[1]).json())["result"]["content"][0]["text"] == "done"


async def test_an_ended_session_is_not_found(http):
    session = await initialize(http)
    assert (await http.delete("/mcp", headers=session)).status == 200
    assert (await http.post("/mcp", json=request("ping"), headers=session)).status == 404
    assert (await http.get("/mcp")).status == 405


async def test_both_eras_hear_that_the_tools_changed(hub, http):
    legacy = await http.get("/mcp", headers=await initialize(http))
    listen = modern("subscriptions/listen", notifications={"toolsListChanged": True})
    listening = await http.post("/mcp", **listen)
    assert (await next_event(listening))["params"]["notifications"] == {"toolsListChanged": True}
    hub.site.configure(limits={"requestMB": 1}, tools={"hang": "off"})
    assert (await next_event(legacy))["method"] == "notifications/tools/list_changed"
    assert (await next_event(listening))["params"]["_meta"] == {f"{META}subscriptionId": 1}
    assert "hang" not in hub.tools()


def test_tls_from_the_settings(site):
    authority = trustme.CA()
    issued = authority.issue_cert("127.0.0.1")
    issued.cert_chain_pems[0].write_to_path(site.home / "cert.pem")
    site.configure(tls={"cert": "cert.pem", "key": "key.pem"})
    assert (
        "tls.cert and tls.key must name" in site.run("serve", "--port=0", only=["ums-calc"]).stderr
    )
    issued.private_key_pem.write_to_path(site.home / "key.pem")
    hub, context = site.serve("ums-calc"), ssl.create_default_context()
    authority.configure_trust(context)
    assert hub.url.startswith("https://")
    with urllib.request.urlopen(f"{hub.url}/healthz", context=context) as response:
        assert response.status == 200


def test_a_busy_port_gets_one_line(hub):
    port = hub.url.rpartition(":")[2]
    done = hub.site.run("serve", "--port", port, only=["ums-calc"])
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr.splitlines() == [
        f"Error: Port {port} on 127.0.0.1 is in use. Stop what is using it, or pass --port."
    ]
