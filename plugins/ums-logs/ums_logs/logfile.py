"""One log file: its format, and its lines as UTF-8."""

import gzip
import os
import re
import zlib
from collections.abc import Iterator, Sequence
from typing import Any, BinaryIO

from mcphub import Context, ToolError
from mcphub.files import (
    Encoding,
    Entry,
    LineTooLong,
    as_utf8,
    binary_type,
    run_ripgrep,
    utf8_lines,
)
from ums_logs.formats import recognise

_HEAD = 1 << 15
_LARGE = 1 << 18
_DAMAGE = (EOFError, zlib.error, gzip.BadGzipFile)
_IN_PLACE = ("--text", "--encoding=none", "--line-number", "-")


def plain_lines(data: bytes) -> list[str]:
    """Lines of UTF-8, without the codes that colour them on a terminal."""
    text = data.decode(errors="replace")
    return (re.sub(r"\x1b\[[0-9;]*m", "", text) if "\x1b" in text else text).split("\n")


class LogFile:
    """Raises `ToolError` if the file is not text."""

    def __init__(self, file: BinaryIO, entry: Entry, encoding: str | None) -> None:
        self.entry = entry
        self.damage = ""
        """Why the end of the file could not be read, once `pieces` has found that."""
        self._file = file
        zipped = binary_type(os.pread(file.fileno(), 2, 0)) == "application/gzip"
        stream: Any = gzip.GzipFile(fileobj=file) if zipped else file
        try:
            head = stream.read(_HEAD)
        except _DAMAGE as error:
            raise ToolError(f"{entry.path} is a damaged gzip file: {error}.") from None
        if not encoding and (kind := binary_type(head[:1024])):
            raise ToolError(
                f"{entry.path} is a binary file ({kind}). If it is a log, pass its encoding."
            )
        # read1 gives all that lies before any damage, where read would drop its last block.
        self._pieces = utf8_lines(stream.read1 if zipped else file.read, head, encoding)
        start = b"".join(utf8_lines(lambda _: b"", head, encoding))
        self.first_lines = [line for line in plain_lines(start)[:200] if line.strip()]
        self.format = recognise(self.first_lines)
        is_plain = not zipped and not Encoding.declared(head, encoding) and b"\n" in head
        self.suits_ripgrep = is_plain and entry.status.st_size > _LARGE
        """Whether ripgrep can find ASCII in the file as it lies, and that is worth a process."""

    def pieces(self) -> Iterator[bytes]:
        try:
            yield from self._pieces
        except LineTooLong as error:
            self.damage = str(error)
        except _DAMAGE as error:
            self.damage = f"it is a damaged gzip file ({error})"

    def search_in_place(self, ctx: Context, arguments: Sequence[str]) -> Iterator[bytes]:
        """Batches of `NUMBER:LINE`, with LF between them."""
        self._file.seek(0)
        for block in run_ripgrep(ctx, [*arguments, *_IN_PLACE], self._file):
            yield as_utf8(block).replace(b"\r\n", b"\n")[:-1]
