"""A response that is a stream of server-sent events."""

import asyncio
from contextlib import suppress

from aiohttp import web

from mcphub.codec import encode

_KEEP_ALIVE_SECONDS = 15
_MOST_UNSENT = 16 * 1024 * 1024
_HEADERS = {
    "Content-Type": "text/event-stream",
    "Cache-Control": "no-cache",
    "X-Accel-Buffering": "no",
}


class EventStream:
    """Begins with its first event, so a request that sends none can be answered as plain JSON.

    Sending never waits. A reader that falls too far behind is disconnected.
    """

    writer: asyncio.Task[web.StreamResponse] | None = None
    _ended = False

    def __init__(self, request: web.BaseRequest) -> None:
        self._request = request

    def send(self, message: object, event: bytes = b"message") -> None:
        data = message if isinstance(message, bytes) else encode(message)
        self._queue(b"event: %s\ndata: %s\n\n" % (event, data))

    def begin(self) -> None:
        self._queue(b": open\n\n")

    def end(self) -> None:
        """Finish once all is written. Later events are dropped."""
        self._ended = True
        if self.writer:
            self._wanted.set()

    async def finished(self) -> web.StreamResponse:
        assert self.writer
        return await self.writer

    def abort(self) -> None:
        self._ended = True
        if self.writer:
            self.writer.cancel()

    def _queue(self, data: bytes) -> None:
        if self._ended:
            return
        if self.writer is None:
            self._unsent = bytearray()
            self._wanted = asyncio.Event()
            self.writer = asyncio.create_task(self._write())
        if len(self._unsent) > _MOST_UNSENT and self._request.transport:
            self._request.transport.abort()
            return
        self._unsent += data
        self._wanted.set()

    async def _write(self) -> web.StreamResponse:
        response = web.StreamResponse(headers=_HEADERS)
        with suppress(ConnectionError):
            await response.prepare(self._request)
            while self._unsent or not self._ended:
                if not self._unsent:
                    self._wanted.clear()
                    try:
                        async with asyncio.timeout(_KEEP_ALIVE_SECONDS):
                            await self._wanted.wait()
                    except TimeoutError:
                        self._unsent += b":\n\n"
                data, self._unsent = self._unsent, bytearray()
                await response.write(data)
        return response
