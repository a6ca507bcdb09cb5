"""Server-sent events are read alike, whatever ends their lines and however the bytes arrive."""

from hypothesis import given
from hypothesis import strategies as st

from mcphub.protocol.sse import EventParser

LINE = st.text(
    st.sampled_from(": ad中\u2028\x0b\x1c") | st.characters(min_codepoint=32), max_size=5
)
LINE = LINE.map(lambda text: text.encode(errors="replace"))
EVENTS = st.lists(
    st.tuples(st.sampled_from([None, b"endpoint"]), st.lists(LINE, min_size=1, max_size=3)),
    max_size=4,
)
CUTS = st.lists(st.integers(0, 120), max_size=30).map(sorted)
PIECES = [b"data", b"event", b"id", b"retry", b":", b" ", b"\r", b"\n", b"\n\n", b"7", b"\xff"]


def read(stream, cuts=()):
    parser = EventParser()
    blocks = [stream[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True)]
    events = [event for block in blocks for event in parser.feed(block)]
    return events, parser.last_id, parser.retry


@given(
    EVENTS, st.sampled_from([b"\n", b"\r", b"\r\n"]), st.sampled_from([b"", b"\xef\xbb\xbf"]), CUTS
)
def test_what_was_sent_is_read(events, ending, mark, cuts):
    lines = [b"retry: 250"]
    for number, (kind, data) in enumerate(events):
        lines += [b": a comment", b"id:%d" % number, *([b"event: " + kind] if kind else [])]
        lines += [*(b"data: " + each for each in data), b""]
    stream = mark + ending.join([*lines, b"id: unfinished", b"data: unfinished", b""])
    sent = [(kind or b"message", b"\n".join(data)) for kind, data in events if data != [b""]]
    assert read(stream, cuts) == (sent, str(len(events) - 1) if events else "", 0.25)


@given(st.lists(st.sampled_from(PIECES) | st.binary(max_size=2), max_size=40).map(b"".join))
def test_any_bytes_read_the_same_one_at_a_time(stream):
    assert read(stream, range(len(stream))) == read(stream)


def test_a_resumed_stream_keeps_its_place_and_drops_the_broken_event():
    parser = EventParser()
    assert [*parser.feed(b"id: 1\ndata: a\n\nid: 2\ndata: cu")] == [(b"message", b"a")]
    parser.restart()
    assert ([*parser.feed(b"data: b\n\n")], parser.last_id) == ([(b"message", b"b")], "1")
