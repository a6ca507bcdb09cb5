import base64
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mcphub import ToolError
from mcphub.testing import Harness

LIMIT = 1000
PNG = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"


@pytest.fixture(scope="module")
def hub():
    with Harness("ums-readfile", settings={"limits": {"resultCharacters": LIMIT}}) as hub:
        yield hub


def read(hub, data, **arguments):
    (hub.root / "f").write_bytes(data)
    return hub.call("ums-readfile", path="f", **arguments)


def pages(hub, data, **arguments):
    """Every page, got by doing what each note says."""
    page = read(hub, data, **arguments)
    while True:
        assert len(page["text"]) + len(page.get("note", "")) <= LIMIT
        yield page["text"]
        if not (step := re.search(r"go on with (\w+)=(\d+)", page.get("note", ""))):
            return
        page = hub.call("ums-readfile", path="f", **arguments, **{step[1]: int(step[2])})


@pytest.mark.parametrize("text", ["", "a", "a\r\nb\nc\r\n", "\n\n"])
def test_a_whole_file_comes_as_it_is_with_no_note(hub, text):
    assert read(hub, text.encode()) == {"text": text}


@pytest.mark.parametrize("codec", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "latin-1"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_ranges_are_the_same_however_the_file_was_saved(hub, codec, end):
    lines = [f"café {number}{end}" for number in range(1, 10)]
    data = "".join(lines).encode(codec)
    middle = read(hub, data, offset=3, limit=2)
    assert middle["text"] == "".join(lines[2:4])
    assert re.fullmatch(r"Lines 3-4 of 9\. \d+ more bytes .* offset=5\.", middle["note"])
    last = read(hub, data, tail=2)
    assert (last["text"], last["note"][:15]) == ("".join(lines[-2:]), "Lines 8-9 of 9.")
    assert read(hub, data, tail=99) == {"text": "".join(lines)}


@settings(derandomize=True, max_examples=40, deadline=None, database=None)
@given(
    st.lists(
        st.tuples(
            st.sampled_from(["a", "é", "中", "😀", "ਊ一", "\n", "x\r\n"]), st.integers(1, 900)
        ),
        max_size=5,
    ),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "gb18030"]),
)
def test_pages_add_up_to_the_file(hub, runs, codec):
    text = "".join(piece * count for piece, count in runs)
    named = {"encoding": codec} if codec == "gb18030" else {}
    assert "".join(pages(hub, text.encode(codec), **named)) == text


@pytest.mark.parametrize("codec", ["utf-8", "latin-1", "utf-16"])
def test_accents_far_from_an_ascii_head_are_read(hub, codec):
    data = ("plain\n" * 100_000 + "café\nend").encode(codec)
    assert read(hub, data, offset=100_001, limit=1)["text"] == "café\n"
    assert read(hub, data, tail=2)["text"] == "café\nend"


@pytest.mark.parametrize(("codec", "byte"), [("utf-8", 3), ("utf-16", 7)])
def test_a_byte_inside_a_character_starts_at_that_character(hub, codec, byte):
    assert read(hub, "a😀b".encode(codec), byte=byte)["text"] == "😀b"


def test_a_tail_that_does_not_fit_keeps_the_last_lines(hub):
    page = read(hub, b"".join(b"%04d\n" % number for number in range(1, 1001)), tail=900)
    assert page["text"].endswith("0999\n1000\n")
    assert page["note"].startswith(f"Lines {int(page['text'][:4])}-1000 of 1000.")


def test_one_huge_line_is_cut_and_the_note_leads_on(hub):
    data = b"x" * 5_000_000 + b"end\nnext\n"
    page = read(hub, data)
    assert f"go on with byte={len(page['text'])}." in page["note"]
    assert read(hub, data, byte=5_000_000)["text"] == "end\nnext\n"
    assert read(hub, data, offset=2)["text"] == "next\n"


def test_an_image_is_an_image_whatever_its_name(hub):
    [image] = read(hub, PNG)["content"]
    assert (image["mimeType"], base64.b64decode(image["data"])) == ("image/png", PNG)


@pytest.mark.parametrize(
    ("data", "arguments", "message"),
    [
        (b"%PDF-1.7\nplain\n", {}, "application/pdf"),
        (b"%PDF-1.7\nplain\n", {"tail": 1}, "application/pdf"),
        ("a".encode("utf-16-le"), {}, "pass its encoding"),
        (PNG + bytes(5_000_000), {}, "at most 5,000,000"),
        (b"a\nb\n", {"offset": 3}, "has 2 line"),
        (b"a\nb\n", {"byte": 4}, "has 4 bytes"),
        (b"a\nb\n", {"tail": 1, "offset": 2}, "without offset"),
        (b"a\nb\n", {"byte": 1, "offset": 2}, "one of them"),
        (b"caf\xe9", {"encoding": "utf-8"}, "is not utf-8"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_read_is_explained(hub, data, arguments, message):
    with pytest.raises(ToolError, match=message):
        read(hub, data, **arguments)


@pytest.mark.parametrize(
    ("stored", "typed"), [("9.41\u202fAM.txt", "9.41 AM.txt"), ("cafe\u0301", "caf\xe9")]
)
def test_a_name_stored_in_another_form_is_suggested(hub, stored, typed):
    (hub.root / stored).write_text("x")
    with pytest.raises(ToolError, match=f'Did you mean "{stored}"'):
        hub.call("ums-readfile", path=typed)
