"""Bytes become the right text, and go back without one of them changing."""

import codecs

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mcphub import ToolError
from mcphub.files import Encoding, Text, binary_type, detect_encoding

quick = settings(derandomize=True, max_examples=150, deadline=None, database=None)
texts = st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\0\ufeff"))
FORMS = [
    Encoding("utf-8"),
    Encoding("utf-8", codecs.BOM_UTF8),
    Encoding("utf-16-le", codecs.BOM_UTF16_LE),
    Encoding("utf-16-be", codecs.BOM_UTF16_BE),
    Encoding("utf-32-le", codecs.BOM_UTF32_LE),
    Encoding("utf-32-be", codecs.BOM_UTF32_BE),
]


@quick
@given(texts, st.sampled_from(FORMS))
def test_unicode_files_are_read_without_naming_their_encoding(text, form):
    found = Text.decode(form.mark + text.encode(form.codec), "f")
    assert (found.text, found.encoding) == (text, form)


@quick
@given(st.sampled_from([form.mark for form in FORMS]), st.binary(max_size=40))
def test_any_bytes_are_refused_or_written_back_as_they_were(mark, data):
    try:
        found = Text.decode(mark + data, "f")
    except ToolError as error:
        assert str(error).startswith("f is ")
    else:
        assert found.encode(found.text) == mark + data


@quick
@given(texts, st.sampled_from([*FORMS, Encoding("gb18030")]), st.integers(0, 60))
def test_a_cut_drops_only_the_character_that_it_goes_through(text, form, size):
    kept = form.whole_characters(text.encode(form.codec)[:size]).decode(form.codec)
    assert text.startswith(kept)
    assert kept == text or len(text[: len(kept) + 1].encode(form.codec)) > size


@pytest.mark.parametrize("text", ["café", "£5", "é", "“Größe” 5 €", "x" * 100_000 + "ñ"], ids=len)
@pytest.mark.parametrize("codec", ["utf-8", "cp1252"])
def test_one_letter_anywhere_decides_between_utf8_and_latin1(text, codec):
    found = Text.decode(text.encode(codec), "f")
    assert (found.text, found.encoding.codec) == (text, codec)


@pytest.mark.parametrize("data", [codecs.BOM_UTF8 + b"caf\xe9", codecs.BOM_UTF16_LE + b"abc"])
def test_a_damaged_file_with_a_mark_is_not_taken_for_latin1(data):
    with pytest.raises(ToolError, match="is not utf-"):
        Text.decode(data, "f")


@pytest.mark.parametrize("name", ["shift_jis", "utf-16", "UTF-16BE", "utf-8-sig", "utf-32"])
def test_a_named_encoding_is_used(name):
    data = "日本語".encode(name)
    found = Text.decode(data, "f", name)
    assert (found.text, found.encode(found.text)) == ("日本語", data)


@pytest.mark.parametrize("name", ["klingon", "base64", "", "a\0"])
def test_an_unknown_encoding_is_an_error(name):
    with pytest.raises(ToolError, match="Unknown encoding"):
        detect_encoding(b"a", "f", name)


def test_an_encoding_that_would_respell_other_characters_is_not_saved():
    found = Text.decode(b"\x87\x90 1", "f", "cp932")
    with pytest.raises(ToolError, match="bytes that were not edited"):
        found.encode(found.text.replace("1", "2"))


def test_a_character_that_the_encoding_lacks_is_named():
    with pytest.raises(ToolError, match="cp1252, which has no '中'"):
        Text.decode(b"caf\xe9", "f").encode("中")


@pytest.mark.parametrize(
    ("head", "kind"),
    [
        (b"%PDF-1.7\n", "application/pdf"),
        (b"RIFF\n\0\0\0WEBP", "image/webp"),
        (b"a\0b", "application/octet-stream"),
        ("a".encode("utf-16"), None),
        (b"", None),
    ],
)
def test_binary_types(head, kind):
    assert binary_type(head) == kind


@pytest.mark.parametrize(
    ("text", "at", "expected"),
    [
        ("a\r\nb\nc", 0, "1\r\n2\r\n"),
        ("a\r\nb\nc", 2, "1\r\n2\r\n"),
        ("a\r\nb\nc", 3, "1\n2\n"),
        ("a\r\nb\nc", 5, "1\r\n2\r\n"),
        ("a\rb", 0, "1\r2\r"),
        ("10%\r20%\n", 0, "1\n2\n"),
        ("no end", 0, "1\n2\r\n"),
    ],
)
def test_new_lines_end_like_the_line_that_they_join(text, at, expected):
    assert Text.decode(text.encode(), "f").with_line_ends("1\n2\r\n", at) == expected
