"""Messages as lines over a pipe or socket."""

import asyncio
from collections.abc import Callable
from typing import cast


class Lines(asyncio.Protocol):
    """Passes each line to `on_line`, and gathers what is sent into one write per loop turn.

    A line past `limit` bytes is dropped as it arrives, and `on_overflow` is told once.
    A last line without a line end is passed on too, unless `whole_only` is set.
    """

    def __init__(
        self,
        on_line: Callable[[bytes], object] = lambda _: None,
        on_close: Callable[[], object] = lambda: None,
        limit: int = 65536,
        on_overflow: Callable[[], object] = lambda: None,
        *,
        whole_only: bool = False,
    ) -> None:
        self.limit = limit
        self.on_pressure: Callable[[bool], object] = lambda _: None
        """Told True when the peer has stopped reading, and False when it has caught up."""
        self._on_line = on_line
        self._on_close = on_close
        self._on_overflow = on_overflow
        self._whole_only = whole_only
        self._parts: list[bytes] = []
        self._size = 0
        self._unsent: list[bytes] = []
        self._soon = asyncio.get_running_loop().call_soon

    async def connect_pipe(self, descriptor: int, *, writing: bool = False) -> None:
        """Read or write a pipe. From now on the descriptor is the transport's to close."""
        loop = asyncio.get_running_loop()
        # uvloop closes the descriptor and then the file. By then the number may be that of a
        # file which another thread has just opened, so the file must not own it.
        owns = isinstance(loop, asyncio.BaseEventLoop)
        pipe = open(descriptor, "wb" if writing else "rb", 0, closefd=owns)  # noqa: SIM115
        await (loop.connect_write_pipe if writing else loop.connect_read_pipe)(lambda: self, pipe)

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        *lines, rest = data.split(b"\n")
        for line in lines:
            if self._size or len(line) > self.limit:
                self._collect(line)
                line, self._size = b"".join(self._parts), 0
                self._parts.clear()
            if line and not line.isspace():
                self._on_line(line)
        if rest:
            self._collect(rest)

    def _collect(self, part: bytes) -> None:
        before, self._size = self._size, self._size + len(part)
        if self._size <= self.limit:
            self._parts.append(part)
        elif before <= self.limit:
            self._parts.clear()
            self._on_overflow()

    def connection_lost(self, error: Exception | None) -> None:
        if not self._whole_only:
            self.data_received(b"\n")
        self._on_close()

    def pause_writing(self) -> None:
        self.on_pressure(True)

    def resume_writing(self) -> None:
        self.on_pressure(False)

    def send(self, line: bytes) -> None:
        if not self._unsent:
            self._soon(self.flush)
        self._unsent += (line, b"\n")

    def flush(self) -> None:
        if self._unsent and not self.transport.is_closing():
            self.transport.write(b"".join(self._unsent))
        self._unsent.clear()

    def close(self) -> None:
        """Close, once what was sent has been written."""
        self.flush()
        self.transport.close()
