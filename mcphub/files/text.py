"""Turning a file's bytes into text, and back without disturbing any of them."""

import codecs
import math
import re
from typing import NamedTuple, Self

from charset_normalizer import from_bytes

from mcphub.errors import ToolError

_USUAL = ["utf_8", "utf_16", "cp1252"]
_MARKS = {
    "utf-8": {codecs.BOM_UTF8: "utf-8"},
    "utf-16": {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"},
    "utf-32": {codecs.BOM_UTF32_LE: "utf-32-le", codecs.BOM_UTF32_BE: "utf-32-be"},
}
_SIGNATURES = {
    "application/pdf": rb"%PDF-\d",
    "image/png": rb"\x89PNG\r\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"RIFF....WEBP",
    "audio/wav": rb"RIFF....WAVE",
    "video/mp4": rb"\0\0..ftyp",
    "application/zip": rb"PK\x03\x04",
    "application/gzip": rb"\x1f\x8b",
    "application/x-executable": rb"\x7fELF",
    "application/vnd.sqlite3": rb"SQLite format 3\0",
}
_signature = re.compile(b"|".join(b"(%s)" % each for each in _SIGNATURES.values()), re.S).match
_UNKNOWN_BINARY = "application/octet-stream"


class Encoding(NamedTuple):
    """A codec that neither reads nor writes a byte-order mark, and the file's mark, if any."""

    codec: str
    mark: bytes = b""


def binary_type(head: bytes) -> str | None:
    """The media type of a file that starts with `head`, or None if it may be text."""
    if match := _signature(head):
        return list(_SIGNATURES)[(match.lastindex or 0) - 1]
    if b"\0" in head and not head.startswith(tuple(_MARKS["utf-16"])):
        return _UNKNOWN_BINARY
    return None


def detect_encoding(data: bytes, path: str, encoding: str | None = None) -> Encoding:
    """How to read `data`, which must not end inside a character. Raises if it is not text.

    UTF-8, UTF-16 with a byte-order mark and Windows-1252 (so Latin-1) need no `encoding`.
    """
    if encoding is None:
        if kind := binary_type(data):
            hint = " If it is text, pass its encoding." if kind == _UNKNOWN_BINARY else ""
            raise ToolError(f"{path} is a binary file ({kind}), not text.{hint}")
        # Every encoding that fits is kept, and ours is the order of preference: the library's
        # own ranking takes the UTF-8 of "£5" for Windows-1252.
        fits = from_bytes(data, cp_isolation=_USUAL, threshold=math.inf, preemptive_behaviour=False)
        names = [name for fit in fits for name in fit.could_be_from_charset]
        if not names:
            raise _unreadable(path, "UTF-8, UTF-16 or Latin-1")
        encoding = min(names, key=_USUAL.index)
    try:
        "".encode(encoding)
        codec = codecs.lookup(encoding).name.removesuffix("-sig")
    except (LookupError, ValueError):
        raise ToolError(f"Unknown encoding '{encoding}'. Try one like shift_jis.") from None
    marks = _MARKS.get(codec.removesuffix("-le").removesuffix("-be"), {})
    for mark, exact in marks.items():
        if data.startswith(mark):
            return Encoding(exact, mark)
    return Encoding(f"{codec}-le" if codec in ("utf-16", "utf-32") else codec)


def _unreadable(path: str, tried: str) -> ToolError:
    return ToolError(f"{path} is not {tried} text. Pass its encoding, such as shift_jis or cp1251.")


class Text(NamedTuple):
    """A file's text, with its line ends as they are and without its byte-order mark."""

    text: str
    encoding: Encoding
    path: str

    @classmethod
    def decode(cls, data: bytes, path: str, encoding: str | None = None) -> Self:
        found = detect_encoding(data, path, encoding)
        try:
            return cls(data[len(found.mark) :].decode(found.codec), found, path)
        except UnicodeError:
            raise _unreadable(path, found.codec) from None

    def encode(self, text: str) -> bytes:
        """The bytes of the file if it held `text` instead."""
        try:
            return self.encoding.mark + text.encode(self.encoding.codec)
        except UnicodeEncodeError as error:
            raise ToolError(
                f"{self.path} is in {self.encoding.codec}, which has no {text[error.start]!r}. "
                "Use other characters, or write the whole file anew, which makes it UTF-8."
            ) from None

    def with_line_ends(self, new: str, at: int = 0) -> str:
        """`new`, with the line ends of the line at offset `at`, or else of the file's first."""
        if "\n" not in new:
            return new
        end = _LINE_END.search(self.text, at) or _LINE_END.search(self.text)
        return re.sub(r"\r?\n", end[0], new) if end else new


_LINE_END = re.compile(r"\r\n|\n|\r")
