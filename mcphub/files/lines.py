"""Searching the lines of files of any size and encoding, with few runs of ripgrep."""

import codecs
import tempfile
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Generic, TypeVar

from mcphub.errors import ToolError
from mcphub.files.ripgrep import run_ripgrep
from mcphub.files.text import Encoding, as_utf8

if TYPE_CHECKING:
    from mcphub.context import Context

_BLOCK = 1 << 18
_BATCH = 2 << 20
_LONGEST_LINE = 64 << 20
_ARGUMENTS = ("--text", "--encoding=none", "--no-mmap", "--line-number", "-")
_Key = TypeVar("_Key")


class LineTooLong(ToolError):
    """`utf8_lines` has met a line of over 64 MB."""


def utf8_lines(read: Callable[[int], bytes], head: bytes, encoding: str | None) -> Iterator[bytes]:
    """A file as pieces of UTF-8 whose lines all end with LF. `read` gives what follows `head`."""
    declared = Encoding.declared(head, encoding)
    decoder = declared and codecs.getincrementaldecoder(declared.codec)("replace")
    block, newline = head[len(declared.mark) :] if declared else head, b""
    unended, last = bytearray(), False
    while True:
        if decoder:
            block = decoder.decode(block, last).encode(errors="replace")
        newline = newline or (b"\r" if b"\n" not in block and b"\r" in block[:-1] else b"\n")
        cut = len(block) if last else block.rfind(newline) + 1
        if (cut or last) and (piece := bytes(unended) + block[:cut]):
            unended.clear()
            if b"\r" in piece:
                piece = piece.replace(b"\r\n", b"\n").replace(newline, b"\n")
            piece = piece if declared else as_utf8(piece)
            yield piece if piece.endswith(b"\n") else piece + b"\n"
        if last:
            return
        unended += block[cut:]
        if len(unended) > _LONGEST_LINE:
            raise LineTooLong(f"it has a line of over {_LONGEST_LINE >> 20} MB")
        block = read(_BLOCK)
        last = not block


class LineBatch(Generic[_Key]):
    """Gathers pieces from `utf8_lines`, of any files, and has ripgrep search them together.

    For each piece that matches, in order, `add` and `flush` give its file's key, what to add to
    line numbers, and ripgrep's records, which start with `NUMBER:`.
    """

    def __init__(self, ctx: "Context", arguments: Sequence[str]) -> None:
        self.arguments = arguments
        self._ctx = ctx
        self._pieces: list[tuple[_Key, bytes]] = []
        self._size = 0
        self._file: _Key | None = None
        self._lines = 0

    def add(self, key: _Key, piece: bytes) -> list[tuple[_Key, int, list[bytes]]]:
        """Take a file's next piece, and search if enough have gathered. Each file has one key."""
        self._pieces.append((key, piece))
        self._size += len(piece)
        return self.flush() if self._size >= _BATCH else []

    def flush(self) -> list[tuple[_Key, int, list[bytes]]]:
        """Search what has gathered. A bad pattern raises `ToolError`, even if nothing has."""
        pieces, self._pieces, self._size = self._pieces, [], 0
        with tempfile.TemporaryFile(dir=self._ctx.temp) as text:
            text.write(b"".join(piece for _, piece in pieces))
            text.seek(0)
            output = b"".join(run_ripgrep(self._ctx, [*self.arguments, *_ARGUMENTS], text))
        records, before, start, found = output.split(b"\n")[:-1], 0, 0, []
        for key, piece in pieces:
            if key is not self._file:
                self._file, self._lines = key, 0
            lines = piece.count(b"\n")
            # No more records than lines can belong to a piece, which keeps the bisection short.
            end = bisect_right(
                records, before + lines, start, min(start + lines, len(records)), key=_line_number
            )
            if end > start:
                found.append((key, self._lines - before, records[start:end]))
            self._lines += lines
            before, start = before + lines, end
        return found


def _line_number(record: bytes) -> int:
    return int(record.partition(b":")[0])
