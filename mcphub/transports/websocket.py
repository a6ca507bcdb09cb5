"""The plain WebSocket protocol: a manifest, then calls and their results, with no MCP."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from aiohttp import WSCloseCode, WSMsgType, web

from mcphub.codec import Json, encode
from mcphub.content import texts, to_object
from mcphub.errors import HubError
from mcphub.faults import log_fault
from mcphub.hub.hub import Hub
from mcphub.protocol import jsonrpc
from mcphub.sources.source import Caller
from mcphub.tasks import Tasks
from mcphub.transports.guard import Refusal

_USAGE = 'Send {"type": "tool_call", "tool": NAME, "args": {...}}.'
_LINGER_SECONDS = 1.0


class _Socket(web.WebSocketResponse):
    """Says why it closes on a message past the limit."""

    def __init__(self, limit: int) -> None:
        super().__init__(max_msg_size=limit + 1, heartbeat=30, compress=False)
        self._too_large = f"A message has at most {limit:,} bytes (setting limits.requestMB)."

    async def close(
        self, *, code: int = WSCloseCode.OK, message: bytes = b"", drain: bool = True
    ) -> bool:
        if code == WSCloseCode.MESSAGE_TOO_BIG:
            message = self._too_large.encode()
            await self.send_frame(encode(_error(self._too_large)), WSMsgType.TEXT)
            # Closing while the rest still arrives resets the connection, and the reason is lost.
            await asyncio.sleep(_LINGER_SECONDS)
        return await super().close(code=code, message=message, drain=drain)


class PlainSocket:
    """Calls with an `id` run at once. The others run, and are answered, one after another."""

    def __init__(self, hub: Hub, client: str) -> None:
        limits = hub.config.settings.limits
        self._hub = hub
        self._client = client
        self._limits = limits
        self._socket = _Socket(limits.request_bytes)
        self._tasks = Tasks()
        self._unanswered = self._unanswered_bytes = 0
        self._answered = asyncio.Event()
        self._stopping = False
        self._turn = asyncio.Lock()

    async def serve(self, request: web.BaseRequest) -> web.StreamResponse:
        try:
            await self._socket.prepare(request)
        except (web.HTTPBadRequest, ValueError):  # The latter is for a header that is not ASCII.
            raise Refusal(400, "These are not the headers of a WebSocket handshake.") from None
        await self._hub.ready()
        self._hub.listeners.add(self._hear)
        try:
            await self._send_manifest()
            async for frame in self._socket:
                if frame.type in (WSMsgType.TEXT, WSMsgType.BINARY):
                    data = frame.data.encode() if frame.type is WSMsgType.TEXT else frame.data
                    self._unanswered += 1
                    self._unanswered_bytes += len(data)
                    self._tasks.start(self._answer(data))
                    await self._wait_while(self._is_full)
        finally:
            self._hub.listeners.discard(self._hear)
            self._tasks.cancel()
        return self._socket

    def _is_full(self) -> bool:
        """Whether to stop reading, so that a client's backlog waits in the client's memory."""
        return (
            self._unanswered >= self._limits.calls_in_flight
            or self._unanswered_bytes > self._limits.request_bytes
        )

    async def _wait_while(self, condition: Callable[[], bool]) -> None:
        while condition():
            self._answered.clear()
            await self._answered.wait()

    async def _close_once_answered(self) -> None:
        await self._wait_while(lambda: self._unanswered > 0)
        await self._socket.close(code=WSCloseCode.GOING_AWAY)

    def _hear(self, topic: str) -> None:
        if topic == "tools":
            self._tasks.start(self._send_manifest())
        elif topic == "stopping":
            self._stopping = True
        elif topic == "closing":
            self._tasks.start(self._close_once_answered())

    async def _send_manifest(self) -> None:
        client = self._hub.clients.by_name.get(self._client)
        tools = {
            tool["name"]: {
                "description": tool.get("description", ""),
                "parameters": tool["inputSchema"],
            }
            for tool in (self._hub.catalog.listing(client) if client else ())
        }
        await self._send({"type": "manifest", "tools": tools})

    async def _answer(self, data: bytes) -> None:
        try:
            try:
                message = jsonrpc.parse(data)
            except jsonrpc.RpcError as error:
                message = error
            if isinstance(message, dict) and "id" in message:
                await self._send({**await self.reply_to(message), "id": message["id"]})
            else:
                async with self._turn:
                    await self._send(await self.reply_to(message))
        finally:
            self._unanswered -= 1
            self._unanswered_bytes -= len(data)
            self._answered.set()

    async def reply_to(self, message: Any) -> Json:
        if isinstance(message, jsonrpc.RpcError):
            return _error(f"{message} {_USAGE}")
        if not isinstance(message, dict) or message.get("type") != "tool_call":
            return _error(_USAGE)
        name, arguments = message.get("tool"), message.get("args")
        if not isinstance(name, str) or not isinstance(arguments, dict | None):
            return _error(_USAGE)
        if self._stopping:
            return _error("The hub is stopping, and did not make this call. Connect again.")
        try:
            result = await self._hub.call(name, arguments or {}, Caller(self._client))
        except (HubError, jsonrpc.RpcError) as error:
            return _error(str(error))
        except Exception as error:
            return _error(log_fault(self._hub.log, error, client=self._client))
        if result.get("isError"):
            return _error("\n".join(texts(result)))
        return {"type": "tool_response", "result": to_object(result)}

    async def _send(self, message: Json) -> None:
        with suppress(ConnectionError):
            await self._socket.send_frame(encode(message), WSMsgType.TEXT)


def _error(message: str) -> Json:
    return {"type": "error", "message": message}
