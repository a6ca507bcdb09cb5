"""The plain WebSocket protocol: a manifest, then calls and their results, with no MCP."""

import asyncio
from contextlib import suppress
from typing import Any

from aiohttp import WSCloseCode, WSMsgType, web

from mcphub.codec import Json, encode
from mcphub.content import texts, to_object
from mcphub.errors import HubError
from mcphub.hub.hub import Hub
from mcphub.protocol import jsonrpc
from mcphub.sources.source import Caller

_USAGE = 'Send {"type": "tool_call", "tool": NAME, "args": {...}}.'


class PlainSocket:
    """Calls with an `id` run at once. The others run, and are answered, one after another."""

    def __init__(self, hub: Hub, client: str) -> None:
        limits = hub.config.settings.limits
        self._hub = hub
        self._client = client
        self._socket = web.WebSocketResponse(
            max_msg_size=limits.request_bytes, heartbeat=30, compress=False
        )
        self._tasks: set[asyncio.Task[None]] = set()
        self._room = asyncio.Semaphore(limits.calls_in_flight)
        self._turn = asyncio.Lock()

    async def serve(self, request: web.BaseRequest) -> web.StreamResponse:
        await self._socket.prepare(request)
        await self._hub.ready()
        self._hub.listeners.add(self._hear)
        try:
            await self._send_manifest()
            async for frame in self._socket:
                if frame.type in (WSMsgType.TEXT, WSMsgType.BINARY):
                    await self._room.acquire()
                    data = frame.data.encode() if frame.type is WSMsgType.TEXT else frame.data
                    self._start(self._answer(data))
        finally:
            self._hub.listeners.discard(self._hear)
            for task in self._tasks:
                task.cancel()
        return self._socket

    def _start(self, work: Any) -> None:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    def _hear(self, topic: str) -> None:
        if topic == "tools":
            self._start(self._send_manifest())
        elif topic == "closing":
            self._start(self._socket.close(code=WSCloseCode.GOING_AWAY))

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
            self._room.release()

    async def reply_to(self, message: Any) -> Json:
        if isinstance(message, jsonrpc.RpcError):
            return _error(f"{message} {_USAGE}")
        if not isinstance(message, dict) or message.get("type") != "tool_call":
            return _error(_USAGE)
        name, arguments = message.get("tool"), message.get("args")
        if not isinstance(name, str) or not isinstance(arguments, dict | None):
            return _error(_USAGE)
        try:
            result = await self._hub.call(name, arguments or {}, Caller(self._client))
        except (HubError, jsonrpc.RpcError) as error:
            return _error(str(error))
        if result.get("isError"):
            return _error("\n".join(texts(result)))
        return {"type": "tool_response", "result": to_object(result)}

    async def _send(self, message: Json) -> None:
        with suppress(ConnectionError):
            await self._socket.send_frame(encode(message), WSMsgType.TEXT)


def _error(message: str) -> Json:
    return {"type": "error", "message": message}
