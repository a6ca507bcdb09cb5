"""MCP over HTTP: the Streamable transport on /mcp, and the 2024 one on /sse."""

import asyncio
import os
import time
from collections.abc import Awaitable
from typing import Any

from aiohttp import web

from mcphub.codec import encode
from mcphub.hub.hub import Hub
from mcphub.protocol import jsonrpc, revisions
from mcphub.protocol.headers import PROTOCOL_VERSION, SESSION_ID
from mcphub.protocol.jsonrpc import RpcError
from mcphub.tasks import Tasks
from mcphub.transports.events import EventStream
from mcphub.transports.guard import Refusal, read_body
from mcphub.transports.questions import Questions
from mcphub.transports.session import Session

_MOST_SESSIONS = 10_000
_IDLE_SECONDS = 24 * 3600
_JSON = {"Content-Type": "application/json"}
_BAD_REQUESTS = {
    *(jsonrpc.PARSE_ERROR, jsonrpc.INVALID_REQUEST, jsonrpc.HEADER_MISMATCH),
    *(jsonrpc.MISSING_CAPABILITY, jsonrpc.UNSUPPORTED_VERSION),
}


class _Kept:
    """A legacy session between requests."""

    def __init__(self, session: Session, token: str) -> None:
        self.session = session
        self.token = token
        self.used = time.monotonic()
        self.stream: EventStream | None = None


class McpOverHttp:
    """Each route takes a request that has passed the guard, its client's name and its token."""

    def __init__(self, hub: Hub, questions: Questions) -> None:
        self._hub = hub
        self._questions = questions
        self._sessions: dict[str, _Kept] = {}  # The longest unused first.
        self._detach = Tasks().start
        hub.listeners.add(self._hear)

    def streamable(
        self, request: web.BaseRequest, client: str, token: str
    ) -> Awaitable[web.StreamResponse]:
        key = request.headers.get(SESSION_ID)
        if request.method == "POST":
            return self._post(request, key, client, token)
        return self._follow_or_end(request, key, token)

    async def _follow_or_end(
        self, request: web.BaseRequest, key: str | None, token: str
    ) -> web.StreamResponse:
        if request.method not in ("GET", "DELETE") or key is None:
            raise Refusal(405, "POST a JSON-RPC message here.", {"Allow": "POST"})
        kept = self._kept(key, token)
        if request.method == "GET":
            return await self._follow(kept, EventStream(request))
        self._end(key)
        return web.Response()

    async def sse(self, request: web.BaseRequest, client: str, token: str) -> web.StreamResponse:
        if request.method != "GET":
            raise Refusal(
                405, "GET this for the 2024 SSE transport, or use /mcp.", {"Allow": "GET"}
            )
        key = self._keep(Session(self._hub, self._questions, client), token)
        stream = EventStream(request)
        stream.send(f"/messages?session={key}".encode(), b"endpoint")
        try:
            return await self._follow(self._sessions[key], stream)
        finally:
            self._end(key)

    async def message(self, request: web.BaseRequest, client: str, token: str) -> web.Response:
        if request.method != "POST":
            raise Refusal(405, "POST a JSON-RPC message here.", {"Allow": "POST"})
        session = self._kept(request.query.get("session", ""), token).session
        payload = await self._payload(request)

        async def answer() -> None:
            if (reply := await session.handle(payload, session.push)) and session.push:
                session.push(reply)

        self._detach(answer())
        return web.Response(status=202)

    async def _post(
        self, request: web.BaseRequest, key: str | None, client: str, token: str
    ) -> web.StreamResponse:
        payload, headers = await self._payload(request), request.headers
        stream = EventStream(request)
        emit = stream.send if "text/event-stream" in headers.get("Accept", "") else None
        resumes = key is not None and headers.get(PROTOCOL_VERSION) != revisions.MODERN
        try:
            if resumes and key is not None:
                # In a session, only a notification cancels a request; a disconnect does not.
                session = self._kept(key, token).session
                reply = await asyncio.shield(self._detach(session.handle(payload, emit, headers)))
            else:
                session = Session(self._hub, self._questions, client)
                reply = await session.handle(payload, emit, headers)
            if stream.writer:
                if reply:
                    stream.send(reply)
                stream.end()
                return await stream.finished()
        finally:
            stream.abort()
        if reply is None:
            return web.Response(status=202)
        status = _status(reply, payload, request) if "error" in reply else 200
        response = web.Response(status=status, body=encode(reply), headers=_JSON)
        if session.initialized and not resumes:
            response.headers[SESSION_ID] = self._keep(session, token)
        return response

    async def _payload(self, request: web.BaseRequest) -> Any:
        return jsonrpc.parse(
            await read_body(request, self._hub.config.settings.limits.request_bytes)
        )

    async def _follow(self, kept: _Kept, stream: EventStream) -> web.StreamResponse:
        """Make `stream` the session's one stream for messages that answer no request."""
        if kept.stream:
            kept.stream.end()
        kept.stream, kept.session.push = stream, stream.send
        stream.begin()
        try:
            return await stream.finished()
        finally:
            stream.abort()
            if kept.stream is stream:
                kept.stream = kept.session.push = None

    def _keep(self, session: Session, token: str) -> str:
        while self._sessions:
            key, oldest = next(iter(self._sessions.items()))
            full = len(self._sessions) >= _MOST_SESSIONS
            if not full and time.monotonic() - oldest.used < _IDLE_SECONDS:
                break
            if oldest.stream and not full:
                self._kept(key, oldest.token)
            else:
                self._end(key)
        key = os.urandom(16).hex()
        self._sessions[key] = _Kept(session, token)
        return key

    def _kept(self, key: str, token: str) -> _Kept:
        kept = self._sessions.get(key)
        if kept is None or kept.token != token:
            raise Refusal(404, "This session has ended. Initialize a new one.")
        self._sessions[key] = self._sessions.pop(key)
        kept.used = time.monotonic()
        return kept

    def _end(self, key: str) -> None:
        if kept := self._sessions.pop(key, None):
            kept.session.close()
            if kept.stream:
                kept.stream.end()

    def _hear(self, topic: str) -> None:
        if topic in ("tokens", "closing"):
            for key, kept in list(self._sessions.items()):
                if topic == "closing" or not self._hub.clients.holder_of(kept.token):
                    self._end(key)


def _status(reply: Any, payload: Any, request: web.BaseRequest) -> int:
    """The HTTP status for an error. Only the modern revision maps a method's errors to one."""
    code = reply["error"]["code"]
    if code in _BAD_REQUESTS:
        return 400
    params = payload.get("params") if isinstance(payload, dict) else None
    meta = revisions.meta_of(params) if isinstance(params, dict) else {}
    if not revisions.is_modern(meta, request.headers.get(PROTOCOL_VERSION)):
        return 200
    try:
        revisions.check_meta(meta)
    except RpcError:
        return 400
    return 404 if code == jsonrpc.METHOD_NOT_FOUND else 200
