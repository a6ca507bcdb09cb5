"""Turning a file's bytes into text, and back without disturbing any of them."""

import codecs
import math
import re
from functools import cached_property
from typing import NamedTuple, Self

from charset_normalizer import from_bytes

from mcphub.errors import ToolError

_USUAL = ["utf_8", "cp1252"]
_MARKS = {  # UTF-32's little-endian mark starts with UTF-16's, so it comes first.
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}
_ANY_MARK = tuple(_MARKS)
_WIDE_MARKS = _ANY_MARK[1:]
_NEARBY = 4096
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

    @classmethod
    def declared(cls, head: bytes, encoding: str | None = None) -> Self | None:
        """What a caller's `encoding` and the mark in a file's first four bytes say, if anything.

        Without either, the file has one byte for each ASCII character, and only the bytes that
        are not ASCII, wherever they are, can tell the rest.
        """
        named = "" if encoding is None else _codec(encoding)
        if head.startswith(_ANY_MARK):
            family = named.removesuffix("-le").removesuffix("-be")
            for mark, codec in _MARKS.items():
                if head.startswith(mark) and codec.startswith(family):
                    return cls(codec, mark)
        if not named:
            return None
        return cls(f"{named}-le" if named in ("utf-16", "utf-32") else named)

    def whole_characters(self, data: bytes) -> bytes:
        """`data` without the character, if any, that its end cuts through."""
        decoder = codecs.getincrementaldecoder(self.codec)("ignore")
        decoder.decode(data)
        return data[: len(data) - len(decoder.getstate()[0])]


def _codec(encoding: str) -> str:
    try:
        "".encode(encoding)  # Refuses the codecs, such as base64, that are not for text.
        return codecs.lookup(encoding).name.removesuffix("-sig")
    except (LookupError, ValueError):
        raise ToolError(f"Unknown encoding '{encoding}'. Try one like shift_jis.") from None


def binary_type(head: bytes) -> str | None:
    """The media type of a file that starts with `head`, or None if it may be text."""
    if match := _signature(head):
        return list(_SIGNATURES)[(match.lastindex or 0) - 1]
    if b"\0" in head and not head.startswith(_WIDE_MARKS):
        return _UNKNOWN_BINARY
    return None


def detect_encoding(data: bytes, path: str, encoding: str | None = None) -> Encoding:
    """How to read `data`, which must not end inside a character. Raises if it is not text.

    UTF-8, Windows-1252 (so Latin-1) and whatever has a byte-order mark need no `encoding`.
    """
    if encoding is None and (kind := binary_type(data)):
        hint = " If it is text, pass its encoding." if kind == _UNKNOWN_BINARY else ""
        raise ToolError(f"{path} is a binary file ({kind}), not text.{hint}")
    if declared := Encoding.declared(data, encoding):
        return declared
    if not (codec := _usual_codec(data)):
        raise _unreadable(path, "UTF-8, UTF-16 or Latin-1")
    return Encoding(codec)


def as_utf8(lines: bytes) -> bytes:
    """Lines of UTF-8 or Latin-1, as UTF-8. In any other encoding, their ASCII stays as it is.

    Many programs write to one log, and a line may be cut inside a letter. So where only some of
    the letters are UTF-8, each line has an encoding of its own.
    """
    if lines.isascii() or (codec := _usual_codec(lines)) == "utf-8":
        return lines
    if lines.count(b"\n", 0, -1) and not lines.decode(errors="ignore").isascii():
        return b"\n".join(map(as_utf8, lines.split(b"\n")))
    return lines.decode(codec or "utf-8", "replace").encode()


def _usual_codec(data: bytes) -> str | None:
    # Every encoding that fits all the bytes is kept, and ours is the order of preference: the
    # library's ranking takes the UTF-8 of "£5" for Windows-1252. So it gets no sample to rank by.
    fits = from_bytes(data, 1, 1, math.inf, cp_isolation=_USUAL, preemptive_behaviour=False)
    names = [name for fit in fits for name in fit.could_be_from_charset]
    return codecs.lookup(min(names, key=_USUAL.index)).name if names else None


def _unreadable(path: str, tried: str) -> ToolError:
    return ToolError(f"{path} is not {tried} text. Pass its encoding, such as shift_jis or cp1251.")


class Text:
    """A file's `text`, with its line ends as they are and without its byte-order mark."""

    def __init__(self, text: str, encoding: Encoding, path: str, data: bytes | None = None) -> None:
        self.text = text
        self.encoding = encoding
        self.path = path
        self._data = data

    @classmethod
    def decode(cls, data: bytes, path: str, encoding: str | None = None) -> Self:
        found = detect_encoding(data, path, encoding)
        try:
            text = data[len(found.mark) :].decode(found.codec)
        except UnicodeError:
            raise _unreadable(path, found.codec) from None
        # Some encodings that must be named, such as cp932, have two spellings of one character.
        return cls(text, found, path, data if encoding else None)

    def encode(self, text: str) -> bytes:
        """The bytes of the file if it held `text` instead."""
        if self._data is not None and self._bytes(self.text) != self._data:
            raise ToolError(
                f"Saving {self.path} as {self.encoding.codec} would change bytes that were not "
                "edited. Check the encoding, or write the whole file anew, which makes it UTF-8."
            )
        return self._bytes(text)

    def _bytes(self, text: str) -> bytes:
        try:
            return self.encoding.mark + text.encode(self.encoding.codec)
        except UnicodeEncodeError as error:
            raise ToolError(
                f"{self.path} is in {self.encoding.codec}, which has no {text[error.start]!r}. "
                "Use other characters, or write the whole file anew, which makes it UTF-8."
            ) from None

    @cached_property
    def line_end(self) -> str | None:
        """How the first line ends. A lone CR ends lines only in a text that has no LF."""
        return self._end_between(0, len(self.text)) or ("\r" if "\r" in self.text else None)

    def with_line_ends(self, new: str, at: int = 0) -> str:
        """`new`, with the line ends of the line at offset `at`, or else of the file's first."""
        if "\n" not in new:
            return new
        end = self._end_between(at, at + _NEARBY) or self.line_end
        return new.replace("\r\n", "\n").replace("\n", end) if end else new

    def _end_between(self, start: int, stop: int) -> str | None:
        at = self.text.find("\n", start, stop)
        if at < 0:
            return None
        return "\r\n" if self.text.endswith("\r", 0, at) else "\n"
