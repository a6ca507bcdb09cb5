"""One log file, as the UTF-8 that ripgrep searches."""

import codecs
import gzip
import io
import os
import zlib
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from typing import IO, Any, BinaryIO

from mcphub import Context, ToolError
from mcphub.files import Encoding, binary_type, run_ripgrep

LONGEST_LINE = 8_000_000
_BLOCK = 1 << 18
_HEAD = 1 << 15
_DAMAGE = (EOFError, zlib.error, gzip.BadGzipFile)
_OPTIONS = ("--text", "--line-number", "--encoding=none", f"-M{LONGEST_LINE}")
_STRAY = "ums_logs.stray"


def _read_stray_bytes(error: Any) -> tuple[str, int]:
    """Many programs write to one log, so no encoding need hold for all of it."""
    stray = error.object[error.start : error.end]
    return stray.decode("cp1252", "replace") if error.encoding == "utf-8" else "\ufffd", error.end


codecs.register_error(_STRAY, _read_stray_bytes)


class LogFile:
    """Raises `ToolError` if the file is not text."""

    def __init__(self, file: BinaryIO, path: str, encoding: str | None) -> None:
        self.damage = ""
        """Why the end of the file could not be read, once `search` has found that."""
        self._file = file
        zipped = binary_type(os.pread(file.fileno(), 2, 0)) == "application/gzip"
        stream: Any = gzip.GzipFile(fileobj=file) if zipped else file
        try:
            head = stream.read(_HEAD)
        except _DAMAGE as error:
            raise ToolError(f"{path} is a damaged gzip file: {error}.") from None
        if not encoding and (kind := binary_type(head[:1024])):
            raise ToolError(f"{path} is a binary file ({kind}). If it is a log, pass its encoding.")
        codec, mark = Encoding.declared(head, encoding) or Encoding("utf-8")
        text = head[len(mark) :].decode(codec, _STRAY)
        self._start = len(mark)
        self._is_plain = not zipped and codec == "utf-8" and "\n" in text
        stream.seek(self._start)
        newline = "\n" if "\n" in text else None  # Else a lone CR may be what ends its lines.
        self._text = io.TextIOWrapper(stream, codec, _STRAY, newline)
        self.first_lines = [line for line in text.splitlines()[:200] if line.strip()]

    def search(
        self,
        ctx: Context,
        arguments: Sequence[str],
        progress: Callable[[int], None],
        *,
        only_ascii: bool,
    ) -> Generator[str, None, None]:
        """Yield batches of `NUMBER:LINE`, and tell `progress` how many bytes have been read.

        `only_ascii` promises that what the arguments select does not hang on other characters.
        """
        arguments = [*_OPTIONS, *arguments, "-"]
        is_ready = self._is_plain and (only_ascii or self._is_utf8(ctx))
        if is_ready:
            self._file.seek(self._start)
            for batch in _batches(ctx, arguments, self._file):
                progress(self._file.tell())
                yield batch
            return
        source, sink = os.pipe()
        with ThreadPoolExecutor(1) as pool, open(source, "rb") as pipe:
            feeding = pool.submit(self._feed, sink, progress)
            yield from _batches(ctx, arguments, pipe)
        feeding.result()

    def _is_utf8(self, ctx: Context) -> bool:
        decoder, position = codecs.getincrementaldecoder("utf-8")(), 0
        with suppress(UnicodeDecodeError):
            while block := os.pread(self._file.fileno(), _BLOCK, position):
                ctx.check()
                position += len(block)
                if not block.isascii() or decoder.getstate()[0]:
                    decoder.decode(block)
            decoder.decode(b"", final=True)
            return True
        return False

    def _feed(self, sink: int, progress: Callable[[int], None]) -> None:
        with suppress(BrokenPipeError), open(sink, "wb") as pipe:
            try:
                while text := self._text.read(_HEAD):
                    rest = self._text.readline(LONGEST_LINE)
                    if len(rest) == LONGEST_LINE:
                        pipe.write(text[: text.rfind("\n") + 1].encode(errors="replace"))
                        self.damage = f"it has a line of over {LONGEST_LINE:,} characters"
                        return
                    pipe.write((text + rest).encode(errors="replace"))
                    progress(self._file.tell())
            except _DAMAGE as error:
                self.damage = f"it is a damaged gzip file ({error})"


def _batches(ctx: Context, arguments: Sequence[str], stdin: IO[bytes]) -> Iterator[str]:
    with closing(run_ripgrep(ctx, arguments, stdin)) as blocks:  # type: ignore[type-var]
        for block in blocks:
            yield block.decode("utf-8", _STRAY).replace("\r\n", "\n")
