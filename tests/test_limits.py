"""Input past each stated limit is refused by a hub with little memory, which goes on serving."""

import asyncio
import gzip
import json
import resource
import select
import socket
import subprocess
import sys

import aiohttp
import psutil
import pytest

from mcphub.config.settings import MEGABYTE, Limits
from mcphub.linux import ENABLED
from mcphub.protocol.jsonrpc import MOST_VALUES
from tests.support import fixture_plugin, request, until

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")

CAP = 320 * MEGABYTE
"""Of writable memory in each process, thread stacks included."""
PLUGINS = ("ums-calc", "ums-readfile", "ums-writefile", "ums-replace", "ums-search", "ums-logs")
LIMIT = Limits().request_bytes
IN_FLIGHT = Limits().calls_in_flight
BLOCK = b" " * MEGABYTE
PAST_THE_CAP = CAP // MEGABYTE + 1


def cap(process):
    resource.prlimit(process.pid, resource.RLIMIT_DATA, (CAP, CAP))


def start(site, *plugins, **settings):
    site.install("unruly", fixture_plugin("unruly"))
    site.configure(**settings)
    hub = site.serve("unruly", *plugins)
    hub.tools()
    for each in (hub.process, *psutil.Process(hub.process.pid).children(recursive=True)):
        cap(each)
    return hub


@pytest.fixture(scope="module")
def shared_hub(module_site):
    for name, head in {"huge.txt": b"a" * MEGABYTE, "huge.png": b"\x89PNG\r\n\x1a\n"}.items():
        with (module_site.root / name).open("wb") as file:
            file.write(head)
            file.truncate(1024 * MEGABYTE)
    (module_site.root / "line.log").write_bytes(b"a" * 65 * MEGABYTE)
    (module_site.root / "small.txt").write_bytes(b"a" * 10_000)
    return start(module_site, *PLUGINS)


@pytest.fixture
def hub(shared_hub):
    earlier = len(shared_hub.output)
    yield shared_hub
    assert shared_hub.call("echo", text="alive")["text"] == "alive"
    assert shared_hub.output[earlier:].count("MemoryError") == 0


@pytest.fixture
async def http(hub):
    async with aiohttp.ClientSession(hub.url, headers=hub.bearer) as session:
        yield session


def call(tool, number=1, **arguments):
    return request("tools/call", number, name=tool, arguments=arguments)


def padded(message, size):
    return json.dumps(message).encode().ljust(size)


def send(hub, line, body=b"", headers=None):
    """A connection with a request on it, whose answer is left to the caller."""
    connection = socket.create_connection(("127.0.0.1", int(hub.url.rpartition(":")[2])), 60)
    fields = {"Host": "localhost", **hub.bearer, **(headers or {"Content-Length": len(body)})}
    head = "".join(f"{name}: {value}\r\n" for name, value in fields.items())
    connection.sendall(f"{line} HTTP/1.1\r\n{head}\r\n".encode() + body)
    return connection


def until_in_flight(hub, calls):
    until(lambda: f"mcphub_calls_in_flight {calls}\n" in hub.http("GET", "/metrics")[2])


def refusal(hub, body, headers=None):
    status, _, reply = hub.http("POST", "/mcp", body, headers)
    return status, reply["error"]["message"]


def test_a_request_may_be_as_large_as_the_limit(hub):
    assert hub.http("POST", "/mcp", padded(request("ping"), LIMIT))[0] == 200
    status, message = refusal(hub, padded(request("ping"), LIMIT + 1))
    assert (status, "limits.requestMB" in message) == (413, True)


def test_a_declared_length_is_refused_before_the_body_is_sent(hub):
    headers = {"Content-Length": 10**12, "Expect": "100-continue"}
    with send(hub, "POST /mcp", headers=headers) as connection:
        assert connection.recv(100).startswith(b"HTTP/1.1 413")


def test_a_body_of_unknown_length(hub):
    with send(hub, "POST /mcp", headers={"Transfer-Encoding": "chunked"}) as connection:
        for _ in range(PAST_THE_CAP):
            connection.sendall(b"%x\r\n%s\r\n" % (len(BLOCK), BLOCK))
        assert connection.recv(100).startswith(b"HTTP/1.1 413")


def test_a_compressed_body_is_not_inflated(hub):
    packed = gzip.compress(BLOCK) * PAST_THE_CAP
    assert refusal(hub, packed, {"Content-Encoding": "gzip"}) == (
        415,
        "Send the body uncompressed.",
    )


@pytest.mark.parametrize("opening", [b"[", b'{"a":'])
def test_nesting(hub, opening):
    status, message = refusal(hub, opening * 400_000)
    assert (status, "nested more than 64" in message) == (400, True)


def test_batch_size(hub):
    status, message = refusal(hub, [{}] * 1001)
    assert (status, "1000 messages" in message) == (400, True)


@pytest.mark.parametrize("item", [b"{},", b'"ab",', b'{"":{"":[]}},'])
def test_number_of_values(hub, item):
    status, message = refusal(hub, b"[" + item * (LIMIT // len(item) - 1) + b"0]")
    assert (status, "1,000,000 keys and values" in message) == (400, True)


def test_the_most_values_fit_and_marks_in_text_are_not_values(hub):
    for value in ([{"": {"": {}}}] * (MOST_VALUES // 6 - 10), '\\",{[' * 2 * MOST_VALUES):
        assert hub.rpc("ping", {"padding": value})["result"] == {}


def test_calls_in_flight(hub):
    half = [call("slow_async", number, seconds=60) for number in range(IN_FLIGHT // 2)]
    with (
        send(hub, "POST /mcp", json.dumps(half).encode()),
        send(hub, "POST /mcp", json.dumps(half).encode()),
    ):
        until_in_flight(hub, IN_FLIGHT)
        assert "limits.callsInFlight" in hub.error("pid")
        assert hub.http("GET", "/healthz")[0] == 200
    until_in_flight(hub, 0)


def edit(path, new):
    return {"path": path, "edits": [{"old": "a", "new": new, "all": True}]}


def replace(path, new):
    return {"path": path, "search": "a", "replace": new}


def search(query, by, **more):
    return {"query": query, "by": by, **more}


SUM = {"tool": "ums-calc", "args": {"expression": "1"}}
MANY_SUMS = {"steps": [SUM | {"for_each": "inputs.many"}], "inputs": {"many": [0] * 100_001}}
PAST_A_TOOLS_LIMIT = {
    "expression": ("ums-calc", {"expression": "1+" * MEGABYTE}, "10,000 characters"),
    "levels": ("ums-calc", {"expression": "(" * 9000}, "100 deep"),
    "digits": ("ums-calc", {"expression": "9^9^9"}, "4,000 digits"),
    "path": ("ums-readfile", {"path": "a/" * MEGABYTE}, "4096"),
    "image": ("ums-readfile", {"path": "huge.png"}, "5,000,000"),
    "edited file": ("edit_file", edit("huge.txt", "b"), "268,435,456"),
    "edit's result": ("edit_file", edit("small.txt", "b" * 100_000), "256 MB"),
    "replaced file": ("replace_text", replace("huge.txt", "b"), "256 MB"),
    "replacement's result": ("replace_text", replace("small.txt", "b" * 40_000), "256 MB"),
    "glob": ("search_files", search("{a,b}" * 100, "name"), "256"),
    "query": ("search_files", search("a" * MEGABYTE, "content"), "50,000"),
    "searched line": ("search_files", search("b", "content", path="line.log"), "long_line"),
    "log line": ("analyze_logs", {"path": "line.log"}, "64 MB"),
    "steps": ("run_operation", {"steps": [SUM] * 10_001}, "10,000"),
    "calls": ("run_operation", MANY_SUMS, "100,000"),
}


@pytest.mark.parametrize("case", PAST_A_TOOLS_LIMIT)
def test_a_tool_names_its_limit(hub, case):
    tool, arguments, words = PAST_A_TOOLS_LIMIT[case]
    answer = str(hub.result(tool, **arguments)["content"])
    assert words in answer
    assert len(answer) < 5000
    assert (hub.site.root / "small.txt").stat().st_size == 10_000


async def test_a_websocket_message(http):
    async with http.ws_connect("/") as made:
        await made.receive_json()
        await made.send_bytes(padded({"type": "tool_call", "tool": "pid"}, LIMIT))
        assert (await made.receive_json())["type"] == "tool_response"
        await made.send_bytes(bytes(LIMIT + 1))
        assert "limits.requestMB" in (await made.receive_json())["message"]
        closing = await made.receive()
    assert (closing.data, "limits.requestMB" in closing.extra) == (1009, True)


async def test_a_websocket_backlog_waits_with_its_sender(http):
    async with http.ws_connect("/") as made:
        await made.receive_json()
        await made.send_json({"type": "tool_call", "tool": "slow", "args": {"seconds": 2}})
        for _ in range(PAST_THE_CAP):
            await made.send_bytes(padded({"type": "tool_call", "tool": "pid"}, MEGABYTE))
        kinds = {(await made.receive_json())["type"] for _ in range(1 + PAST_THE_CAP)}
    assert kinds == {"tool_response"}


async def begin(http):
    async with http.post("/mcp", json=request("initialize")) as response:
        return {"Mcp-Session-Id": response.headers["Mcp-Session-Id"]}


async def test_past_ten_thousand_sessions_the_longest_unused_ends(http):
    async def begin_many():
        for _ in range(1000):
            await begin(http)

    oldest = await begin(http)
    await asyncio.gather(*(begin_many() for _ in range(10)))
    ended = await http.post("/mcp", json=request("ping"), headers=oldest)
    assert (ended.status, "Initialize a new one" in await ended.text()) == (404, True)
    assert (await http.post("/mcp", json=request("ping"), headers=await begin(http))).status == 200


def test_sessions_do_not_keep_what_clients_declare_at_any_size(site):
    hub, large = start(site), {"x": "x" * 8 * MEGABYTE}
    for name in ("experimental", "elicitation"):
        body = json.dumps(request("initialize", capabilities={name: large})).encode()
        for _ in range(PAST_THE_CAP // 8):
            assert hub.http("POST", "/mcp", body)[0] == 200


def test_a_stream_that_is_not_read_is_cut_off(hub):
    with send(hub, "GET /sse") as stream, stream.makefile("rb") as lines:
        endpoint = next(line for line in lines if line.startswith(b"data: "))[6:].decode().strip()
        batch = [call("flood", number, size=40_000) for number in range(100)]
        sent = 0
        while (status := hub.http("POST", endpoint, batch)[0]) == 202:
            until_in_flight(hub, 0)
            sent += len(batch) * 40_000
            assert sent < CAP
        assert status == 404


@pytest.mark.skipif(not ENABLED, reason="needs Linux's timeout on unread data")
def test_a_reader_that_stalls_is_dropped(site):
    hub = start(site, limits={"callSeconds": 2})
    batch = [call("flood", number, size=40_000) for number in range(300)]
    with send(hub, "POST /mcp", json.dumps(batch).encode()) as stalled:
        assert stalled.recv(12) == b"HTTP/1.1 200"
        connections, ours = psutil.Process(hub.process.pid).net_connections, stalled.getsockname()
        assert hub.call("echo", text="alive")["text"] == "alive"
        until(lambda: all(each.raddr != ours for each in connections()))


@pytest.fixture
def piped(site):
    site.install("unruly", fixture_plugin("unruly"))
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen(site.command("stdio", only=["unruly"]), env=site.env, **pipes) as process:
        cap(process)
        yield process
        process.kill()


def test_a_line_on_stdio(piped):
    for _ in range(PAST_THE_CAP):
        piped.stdin.write(BLOCK)
    piped.stdin.write(b"\n" + padded(request("ping"), LIMIT) + b"\n")
    assert "limits.requestMB" in json.loads(piped.stdout.readline())["error"]["message"]
    assert json.loads(piped.stdout.readline())["result"] == {}


def test_a_stdio_client_that_stops_reading_is_not_read_either(piped):
    sent = 0
    while select.select([], [piped.stdin], [], 2)[1]:
        sent += 1
        piped.stdin.write(padded(call("flood", sent, size=40_000), 2000) + b"\n")
        assert sent * 40_000 < CAP
    with open(piped.stdout.fileno(), "rb", closefd=False) as replies:
        assert {json.loads(replies.readline())["id"] for _ in range(sent)} == set(
            range(1, sent + 1)
        )
