"""Finding and decoding lines in an open file, a block at a time. Positions are in bytes."""

import os
from collections.abc import Callable, Iterator
from functools import cached_property

from mcphub import ToolError
from mcphub.files import Encoding, Text

_HEAD = 64 * 1024
_BLOCK = 256 * 1024
_WIDEST_CHARACTER = 4
_UTF8 = Encoding("utf-8")


class Lines:
    """Unless the encoding is declared, the part that is read decides it.

    The head cannot: a log may be ASCII for a gigabyte before its first Latin-1 or UTF-8 letter.
    """

    def __init__(
        self, descriptor: int, path: str, encoding: str | None, check: Callable[[], None]
    ) -> None:
        self._descriptor = descriptor
        self._path = path
        self._named = encoding
        self._check = check
        self.size = os.fstat(descriptor).st_size
        self.head = os.pread(descriptor, min(self.size, _HEAD), 0)
        self._declared = Encoding.declared(self.head, encoding)
        self._mark = self._declared.mark if self._declared else b""
        self.start = len(self._mark)
        self._unit = len("\n".encode(self._declared.codec)) if self._declared else 1
        # Line ends are sought in a codec that keeps the length of any bytes, valid or not.
        self._scanning = self._declared.codec if self._declared and self._unit > 1 else "latin-1"

    @cached_property
    def newline(self) -> str:
        """The character that ends lines: LF, unless the file starts with lone CRs only."""
        head = self._scan(self.head)
        return "\r" if "\n" not in head and "\r" in head[:-1] else "\n"

    def decode(self, data: bytes) -> Text:
        return Text.decode(self._mark + data, self._path, self._named)

    def count(self, end: int) -> int:
        """How many lines have ended before `end`."""
        return sum(block.count(self.newline) for _, block in self._blocks(end))

    def total(self) -> int:
        last = self._scan(self._bytes(max(self.size - self._unit, self.start), self.size))
        return self.count(self.size) + (last not in ("", self.newline))

    def start_of(self, line: int) -> int:
        if line == 1:
            return self.start
        to_pass = line - 1
        for position, block in self._blocks(self.size):
            ends = block.count(self.newline)
            if ends >= to_pass:
                start = position + self._length(block[: _after(block, self.newline, to_pass)])
                if start < self.size:
                    return start
                break
            to_pass -= ends
        raise ToolError(f"{self._path} has {self.total()} line(s), so offset {line} is too large.")

    def at_byte(self, byte: int) -> int:
        """The start of the character that holds `byte`."""
        if byte >= self.size:
            raise ToolError(f"{self._path} has {self.size} bytes, so byte {byte} is too large.")
        byte = max(byte - byte % self._unit, self.start)
        codec = (self._declared or _UTF8).codec
        if codec.startswith("utf"):  # Other encodings cannot be read from the middle.
            for start in range(byte, max(byte - _WIDEST_CHARACTER, self.start - 1), -self._unit):
                first = self._bytes(start, start + _WIDEST_CHARACTER).decode(codec, "replace")[:1]
                if first != "\ufffd" and start + len(first.encode(codec)) > byte:
                    return start
        return byte

    def start_of_last(self, lines: int, room: int) -> tuple[int, bool]:
        """Where the last `lines` lines start, and True; or as many as fit `room`, and False."""
        start = None
        for found, position in enumerate(self._starts_backwards()):
            if start is not None and self.size - position > room * self._unit:
                return start, False
            start = position
            if found + 1 == lines:
                break
        return start or self.start, True

    def read(self, start: int, lines: int | None, room: int) -> tuple[str, int, bool]:
        """Up to `lines` lines and `room` characters, their end, and whether all asked for fit."""
        end = min(start + (room + 1) * _WIDEST_CHARACTER, self.size)
        data, fitted = self._bytes(start, end), end == self.size
        if lines and (block := self._scan(data)).count(self.newline) >= lines:
            data, fitted = data[: self._length(block[: _after(block, self.newline, lines)])], True
        if not fitted:
            data = (self._declared or _UTF8).whole_characters(data)
        part = self.decode(data)
        if fitted and len(part.text) <= room:
            return part.text, start + len(data), True
        text = part.text[: part.text.rfind(self.newline, 0, room) + 1 or room]
        return text, start + len(text.encode(part.encoding.codec)), False

    def _starts_backwards(self) -> Iterator[int]:
        end = self.size - self.size % self._unit - self._unit  # A last line end starts no line.
        while end > self.start:
            self._check()
            begin = max(end - _BLOCK, self.start)
            for line in reversed(self._scan(self._bytes(begin, end)).split(self.newline)[1:]):
                end -= self._length(line) + self._unit
                yield end + self._unit
            end = begin
        yield self.start

    def _blocks(self, end: int) -> Iterator[tuple[int, str]]:
        for position in range(self.start, end, _BLOCK):
            self._check()
            yield position, self._scan(self._bytes(position, min(position + _BLOCK, end)))

    def _bytes(self, start: int, end: int) -> bytes:
        if end <= len(self.head):
            return self.head[start:end]
        return os.pread(self._descriptor, end - start, start)

    def _scan(self, data: bytes) -> str:
        return data.decode(self._scanning, "replace")

    def _length(self, scanned: str) -> int:
        return len(scanned.encode(self._scanning))


def _after(text: str, newline: str, count: int) -> int:
    """The index just past the `count`th line end, which must be there."""
    return len(text) - len(text.split(newline, count)[-1])
