"""One way to call a tool for each transport. Every reply is matched to its request by id."""

import asyncio
import itertools
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import Any

import aiohttp
from msgspec.json import decode, encode

from benchmarks.clients import Json

Call = Callable[[str, Json], Awaitable[Json]]
"""Gives a tool's structured result, or else `{"text": ...}`. Raises `Declined` for an error."""

_MODERN = "2026-07-28"
_META = {
    "io.modelcontextprotocol/protocolVersion": _MODERN,
    "io.modelcontextprotocol/clientCapabilities": {},
}
_HELLO = {"protocolVersion": "2025-11-25", "capabilities": {}}
_ids = itertools.count(1)


class Declined(Exception):
    """The hub answered a call with an error."""


def message(method: str, **params: Any) -> Json:
    return {"jsonrpc": "2.0", "id": next(_ids), "method": method, "params": params}


def _outcome(request: Json, reply: Json) -> Json:
    if reply["id"] != request["id"]:
        raise ValueError(f"request {request['id']} got the reply {reply}")
    if "error" in reply:
        raise Declined(reply["error"]["message"])
    result = reply["result"]
    if result.get("isError"):
        raise Declined(result["content"][0]["text"])
    return result.get("structuredContent") or {"text": result["content"][0]["text"]}


async def _post(http: aiohttp.ClientSession, body: object, headers: Json | None = None) -> Any:
    async with http.post("/mcp", data=encode(body), headers=headers) as response:
        return decode(await response.read())


class Duplex:
    """Calls over a transport whose replies come on a stream of their own, in any order."""

    def __init__(self, send: Callable[[bytes], Awaitable[object]]) -> None:
        self._send = send
        self._waiting: dict[int, asyncio.Future[Json]] = {}

    def received(self, data: bytes | str) -> None:
        reply = decode(data)
        if (waiting := self._waiting.get(reply.get("id"))) and not waiting.done():
            waiting.set_result(reply)

    async def exchange(self, request: Json) -> Json:
        reply = self._waiting[request["id"]] = asyncio.get_running_loop().create_future()
        try:
            await self._send(encode(request))
            return dict(await reply)
        finally:
            del self._waiting[request["id"]]

    async def call(self, tool: str, arguments: Json) -> Json:
        request = message("tools/call", name=tool, arguments=arguments)
        return _outcome(request, await self.exchange(request))


@asynccontextmanager
async def _alongside(work: Callable[[], Any]) -> AsyncIterator[None]:
    task = asyncio.create_task(work())
    try:
        yield
    finally:
        task.cancel()
        await asyncio.wait([task])
    if not task.cancelled():
        task.result()


@asynccontextmanager
async def modern(http: aiohttp.ClientSession) -> AsyncIterator[Call]:
    async def call(tool: str, arguments: Json) -> Json:
        request = message("tools/call", name=tool, arguments=arguments, _meta=_META)
        headers = {"MCP-Protocol-Version": _MODERN, "Mcp-Method": "tools/call", "Mcp-Name": tool}
        return _outcome(request, await _post(http, request, headers))

    yield call


@asynccontextmanager
async def batch(http: aiohttp.ClientSession) -> AsyncIterator[Call]:
    """Plain JSON-RPC, with no handshake."""

    async def call(tool: str, arguments: Json) -> Json:
        request = message("tools/call", name=tool, arguments=arguments)
        _, reply = await _post(http, [message("ping"), request])
        return _outcome(request, reply)

    yield call


@asynccontextmanager
async def session(http: aiohttp.ClientSession) -> AsyncIterator[Call]:
    """A client that vanishes leaves its session behind."""
    async with http.post("/mcp", data=encode(message("initialize", **_HELLO))) as response:
        headers = {"Mcp-Session-Id": response.headers["Mcp-Session-Id"]}

    async def call(tool: str, arguments: Json) -> Json:
        request = message("tools/call", name=tool, arguments=arguments)
        return _outcome(request, await _post(http, request, headers))

    async with http.get("/mcp", headers=headers, raise_for_status=True):
        yield call
    async with http.delete("/mcp", headers=headers, raise_for_status=True):
        pass


@asynccontextmanager
async def sse(http: aiohttp.ClientSession) -> AsyncIterator[Call]:
    async with http.get("/sse", read_bufsize=2**20) as stream:
        events = (line[6:] async for line in stream.content if line.startswith(b"data: "))
        endpoint = (await anext(events)).decode().strip()

        async def send(data: bytes) -> None:
            async with http.post(endpoint, data=data, raise_for_status=True):
                pass

        async def read() -> None:
            async for event in events:
                duplex.received(event)

        duplex = Duplex(send)
        async with _alongside(read):
            await duplex.exchange(message("initialize", **_HELLO))
            yield duplex.call


@asynccontextmanager
async def websocket(http: aiohttp.ClientSession) -> AsyncIterator[Call]:
    socket = await http.ws_connect("/")
    duplex = Duplex(socket.send_bytes)

    async def read() -> None:
        async for frame in socket:
            duplex.received(frame.data)

    async def call(tool: str, arguments: Json) -> Json:
        request = {"type": "tool_call", "tool": tool, "args": arguments, "id": next(_ids)}
        reply = await duplex.exchange(request)
        if reply["type"] == "error":
            raise Declined(reply["message"])
        return dict(reply["result"])

    async with _alongside(read):
        yield call
    await socket.close()


OVER_HTTP = (modern, batch, session, sse, websocket)


@asynccontextmanager
async def stdio(process: asyncio.subprocess.Process) -> AsyncIterator[Call]:
    """The one connection to a `mcphub stdio`, which many clients can share."""
    stdin, stdout = process.stdin, process.stdout
    assert stdin and stdout

    async def send(data: bytes) -> None:
        stdin.write(data + b"\n")
        await stdin.drain()

    async def read() -> None:
        async for line in stdout:
            duplex.received(line)

    duplex = Duplex(send)
    async with _alongside(read):
        await duplex.exchange(message("initialize", **_HELLO))
        yield duplex.call
