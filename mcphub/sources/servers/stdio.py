"""A server as a child process, spoken to on its standard input and output."""

import asyncio
import os
import signal
import socket
from collections.abc import Callable
from contextlib import suppress

from mcphub.codec import Json, encode
from mcphub.config.settings import ServerSetting
from mcphub.sources.launcher import describe_exit
from mcphub.sources.lines import Lines
from mcphub.sources.servers.channel import LARGEST_MESSAGE, Channel, Exchange, ServerError, parse
from mcphub.sources.servers.programs import program_for
from mcphub.sources.source import Services
from mcphub.worker.program import MARK

_GRACE_SECONDS = 0.5
_LINES_AT_ONCE = 200
_REST_SECONDS = 0.01


class _Output(Lines):
    """Samples a flood, which would otherwise take all of the hub's time."""

    def data_received(self, data: bytes) -> None:
        if data.count(b"\n") > _LINES_AT_ONCE:
            first, _, data = data.partition(b"\n")
            data = b"\n".join([first, *data.rsplit(b"\n", _LINES_AT_ONCE)[1:]])
            _rest(self)
        super().data_received(data)


class Process(Channel):
    """`printed` gets each line of its error output, and any other that is not a message."""

    def __init__(self, services: Services, printed: Callable[[bytes], object]) -> None:
        super().__init__()
        self.child = services.launcher.spawn()
        self._config = services.config
        self._printed = printed
        self._strays = 0
        self._input = Lines()
        self._messages = Lines(self._line, self._closed, LARGEST_MESSAGE, self._overflowed)
        self._output = _Output(printed)
        self._pipes = [self.child.output]
        self._connected: list[Lines] = []
        # Its last words may still be in the pipes.
        self.child.exited.add_done_callback(
            lambda exited: self._loop.call_later(0.05, self.end, describe_exit(exited.result()))
        )

    async def start(self, setting: ServerSetting) -> None:
        loop, channel = self._loop, self.child.channel
        program = await asyncio.to_thread(program_for, setting, self._config, self.child.temp)
        (their_input, ours), (messages, their_output) = os.pipe(), os.pipe()
        self._pipes += [messages, ours]
        try:
            socket.send_fds(channel, [MARK], [their_input, their_output])
        finally:
            os.close(their_input)
            os.close(their_output)
        for lines in (self._output, self._messages, self._input):
            await lines.connect_pipe(self._pipes.pop(0), writing=lines is self._input)
            self._connected.append(lines)
        channel.setblocking(False)
        await loop.sock_sendall(channel, encode(program))
        channel.shutdown(socket.SHUT_WR)
        if problem := await loop.sock_recv(channel, 4096):
            raise ServerError(f"cannot start {setting.command}: {problem.decode()}")

    def send(self, message: Json, exchange: Exchange | None = None) -> None:
        if self._input.transport.get_write_buffer_size() > LARGEST_MESSAGE:
            self.end("has stopped reading its input")
        else:
            self._input.send(encode(message))

    async def _release(self) -> None:
        """Close its input, then ask it to end, then make it. One that never spoke is not asked."""
        child = self.child
        try:
            if self.revision:
                self._input.close()
                if not await self._exits(_GRACE_SECONDS):
                    with suppress(ProcessLookupError, PermissionError):
                        os.killpg(child.pid, signal.SIGTERM)
                    await self._exits(4 * _GRACE_SECONDS)
        finally:
            child.kill()
            for lines in self._connected:
                lines.transport.close()
            while self._pipes:
                os.close(self._pipes.pop())
            self._loop.call_soon(child.channel.close)

    async def _exits(self, seconds: float) -> bool:
        return bool((await asyncio.wait([self.child.exited], timeout=seconds))[0])

    def _line(self, line: bytes) -> None:
        looks_right = line[0] == ord("{") or b'"jsonrpc"' in line
        if looks_right and self.receive(parse(line)):
            return
        # A print without a line end runs into the message that follows it.
        start = line.find(b'{"') if looks_right else -1
        if start > 0 and self.receive(parse(line[start:])):
            line = line[:start]
        self._strays += 1
        if self._strays <= _LINES_AT_ONCE:
            self._printed(line)
        if self._strays == _LINES_AT_ONCE:
            _rest(self._messages, 10 * _REST_SECONDS)
            self._loop.call_later(10 * _REST_SECONDS, setattr, self, "_strays", 0)

    def _closed(self) -> None:
        self._loop.call_later(_GRACE_SECONDS, self.end, "closed its output")

    def _overflowed(self) -> None:
        self.end("sent a message that is too large")


def _rest(lines: Lines, seconds: float = _REST_SECONDS) -> None:
    def resume() -> None:
        if not lines.transport.is_closing():
            lines.transport.resume_reading()

    if not lines.transport.is_closing():
        lines.transport.pause_reading()
        asyncio.get_running_loop().call_later(seconds, resume)
