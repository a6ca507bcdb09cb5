"""Whatever a peer sends, our parsers give an answer or a clear error."""

import base64
import json
import re
from contextlib import nullcontext, suppress
from types import SimpleNamespace

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from mcphub.codec import encode
from mcphub.protocol import headers, jsonrpc, revisions
from mcphub.protocol.sse import EventParser
from mcphub.sources.lines import Lines
from mcphub.testing import Harness
from mcphub.transports.guard import Guard, Refusal
from mcphub.transports.questions import Questions
from mcphub.transports.session import Session
from mcphub.transports.websocket import PlainSocket

VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text(max_size=5),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3)
    ),
    max_leaves=5,
)


def mostly(*likely):
    return st.one_of(st.sampled_from(likely), st.sampled_from(likely), VALUES)


def objects(**fields):
    return st.one_of(
        st.fixed_dictionaries(fields), st.fixed_dictionaries({}, optional=fields), VALUES
    )


META = objects(
    **{
        revisions.VERSION: mostly(revisions.MODERN),
        revisions.CAPABILITIES: mostly({}, {"elicitation": {}}),
    },
    progressToken=VALUES,
)
PARAMS = st.fixed_dictionaries(
    {"name": mostly("ums-calc"), "arguments": objects(a=VALUES, expression=mostly("1"))},
    optional={"_meta": META}
    | dict.fromkeys(
        ("cursor", "requestId", "requestState", "inputResponses", "capabilities", "uri", "ref"),
        VALUES,
    ),
)
METHODS = (
    "initialize",
    "tools/call",
    "tools/list",
    "notifications/cancelled",
    "resources/read",
    "prompts/get",
    "completion/complete",
)
MESSAGES = objects(
    jsonrpc=st.just("2.0"),
    id=mostly(1, "a"),
    method=mostly(*METHODS),
    params=st.one_of(PARAMS, PARAMS, VALUES),
)


@pytest.fixture(scope="module")
def harness():
    with Harness("ums-calc") as made:
        yield made


@given(MESSAGES | st.lists(MESSAGES, max_size=3))
def test_no_message_is_an_internal_error(harness, payload):
    session = Session(harness.server.hub, Questions(harness.server.config), "default")
    reply = harness.run(session.handle(payload, lambda message: None))
    session.close()
    for each in reply if isinstance(reply, list) else filter(None, [reply]):
        assert ("result" in each) != ("error" in each)
        assert each.get("error", {}).get("code") != jsonrpc.INTERNAL_ERROR


@given(
    objects(type=mostly("tool_call"), tool=mostly("ums-calc"), args=objects(expression=mostly("1")))
)
def test_every_websocket_message_gets_a_reply(harness, message):
    reply = harness.run(PlainSocket(harness.server.hub, "default").reply_to(message))
    assert reply == {"type": "tool_response", "result": {"result": 1}} or reply["message"]


@given(st.binary(max_size=20) | VALUES.map(encode))
def test_parsing_agrees_with_the_standard_library_or_refuses(data):
    try:
        value = jsonrpc.parse(data)
    except jsonrpc.RpcError as error:
        assert error.code == jsonrpc.PARSE_ERROR
    else:
        assert value == json.loads(data)


@given(st.text(), st.text())
def test_a_name_header_passes_only_if_it_equals_the_body(name, other):
    params = {"name": name, "_meta": {revisions.VERSION: revisions.MODERN}}
    sent = {headers.PROTOCOL_VERSION: revisions.MODERN, headers.METHOD: "tools/call"}
    encoded = f"=?base64?{base64.b64encode(name.encode()).decode()}?="
    headers.check({**sent, headers.NAME: encoded}, "tools/call", params, [])
    if other.strip() not in (name, encoded):
        with pytest.raises(jsonrpc.RpcError):
            headers.check({**sent, headers.NAME: other}, "tools/call", params, [])


@given(st.text(), st.text() | st.integers() | st.booleans())
def test_the_headers_that_we_send_pass_our_own_check(name, value):
    mirrored = [("Mcp-Param-A", ("a",))]
    params = {"name": name, "arguments": {"a": value}}
    params["_meta"] = {revisions.VERSION: revisions.MODERN}
    sent = headers.for_request("tools/call", params, {name: mirrored})
    assert all(each.isascii() and each.isprintable() for each in sent.values())
    headers.check(sent, "tools/call", params, mirrored)


@given(st.integers(), st.integers(-2, 2))
@example(2**53 + 1, 0)
@example(2**53, 1)
def test_a_number_in_a_header_must_be_exact(number, difference):
    params = {"arguments": {"a": number}, "_meta": {revisions.VERSION: revisions.MODERN}}
    sent = headers.for_request("ping", params, {}) | {"A": str(number + difference)}
    with pytest.raises(jsonrpc.RpcError) if difference else nullcontext():
        headers.check(sent, "ping", params, [("A", ("a",))])


@given(st.lists(st.sampled_from([*"[]:.@/\\#?% \t1é\udc80", "localhost", "127.0.0.1", "::1", "x"])))
@example(["localhost::"])
@example(["x[::1]"])
def test_a_host_passes_only_if_it_names_loopback(harness, pieces):
    host, guard = "".join(pieces), Guard(harness.server.hub, "127.0.0.1")
    with suppress(Refusal):
        guard.check_site(SimpleNamespace(headers={"Host": host}))
        assert re.fullmatch(r"(localhost|127\.0\.0\.1+|\[[:.\d]+\])(:\d*)?", host.strip())


EVENT_PIECES = [
    b"data",
    b"event",
    b"id",
    b"retry",
    b":",
    b" ",
    b"1",
    b"\xff",
    b"\x0b",
    b"\r",
    b"\n",
]
EVENT_BYTES = st.lists(st.sampled_from([*EVENT_PIECES, b"data: a", b"\n\n"])).map(b"".join)


@given(st.lists(EVENT_BYTES))
def test_events_do_not_depend_on_how_the_bytes_arrive(chunks):
    whole, parted = EventParser(), EventParser()
    expected = list(whole.feed(b"".join(chunks)))
    assert [event for chunk in chunks for event in parted.feed(chunk)] == expected
    assert (parted.last_id, parted.retry) == (whole.last_id, whole.retry)


@given(st.lists(VALUES.map(encode)), st.sampled_from([b"\n", b"\r", b"\r\n"]))
def test_events_are_read_as_they_were_written(messages, line_end):
    stream = b"".join(b": remark\ndata: %s\ndata:.\n\n" % each for each in messages)
    found = EventParser().feed(b"\xef\xbb\xbf" + stream.replace(b"\n", line_end))
    assert list(found) == [(b"message", each + b"\n.") for each in messages]


@given(st.lists(st.text("ab\n", max_size=12).map(str.encode)))
async def test_lines_do_not_depend_on_how_the_bytes_arrive(chunks):
    found = []
    lines = Lines(found.append, limit=6, on_overflow=lambda: found.append(None))
    for chunk in chunks:
        lines.data_received(chunk)
    lines.connection_lost(None)
    expected = filter(None, b"".join(chunks).split(b"\n"))
    assert found == [line if len(line) <= 6 else None for line in expected]
