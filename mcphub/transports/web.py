"""The hub's one port: every request passes the guard here, then goes to its route."""

import asyncio
import errno
import logging
import selectors
import ssl
import time
import traceback
from collections.abc import Awaitable, Callable

from aiohttp import web

from mcphub.config.addresses import url_of
from mcphub.config.roots import absolute
from mcphub.errors import HubError
from mcphub.faults import log_fault
from mcphub.hub.hub import Hub
from mcphub.linux.listeners import drop_stalled_peers, ignore_newcomers
from mcphub.protocol.jsonrpc import INTERNAL_ERROR, RpcError
from mcphub.transports.guard import Guard, Refusal, bearer_token
from mcphub.transports.http import McpOverHttp
from mcphub.transports.memory import release_when_idle
from mcphub.transports.questions import Questions
from mcphub.transports.websocket import PlainSocket

Fallback = Callable[[web.BaseRequest], Awaitable[web.StreamResponse]]
"""Serves every other path, once Host and Origin are checked. It checks credentials itself."""
_Route = Callable[[web.BaseRequest, str, str], Awaitable[web.StreamResponse]]
_IDLE_SECONDS = 1.0
"""How long idle connections outlive the listener. A proxy must drop its own sooner."""
_LAST_WRITE_SECONDS = 2.0
_POLL_SECONDS = 0.02


class Web:
    def __init__(self, hub: Hub, questions: Questions, fallback: Fallback | None = None) -> None:
        self.url = ""
        self._hub = hub
        self._questions = questions
        self._fallback = fallback
        self._guard = Guard(hub, hub.config.settings.host)
        mcp = McpOverHttp(hub, questions)
        self._routes: dict[str, _Route] = {
            "/mcp": mcp.streamable,
            "/mcp/": mcp.streamable,
            "/sse": mcp.sse,
            "/messages": mcp.message,
        }
        self._open: dict[int, tuple[web.BaseRequest, str]] = {}
        self._closing = False
        # aiohttp's own messages can quote a request's headers, so they must not be printed.
        quiet = logging.Logger("mcphub.http")
        quiet.addHandler(_Summarise(hub))
        self._server = web.Server(
            self._handle,
            handler_cancellation=True,
            access_log=None,
            logger=quiet,
            # It would inflate even a refused body to its end, while all other clients wait.
            auto_decompress=False,
        )
        hub.listeners.add(self._hear)

    async def listen(self) -> None:
        settings = self._hub.config.settings
        host, port, tls = settings.host, settings.server_port, self._tls()
        try:
            self._listener = await asyncio.get_running_loop().create_server(
                self._server, host, port, ssl=tls, backlog=1024
            )
        except (OSError, UnicodeError) as error:
            if getattr(error, "errno", None) == errno.EADDRINUSE:
                raise HubError(
                    f"Port {port} on {host} is in use. Stop what is using it, or pass --port."
                ) from None
            raise HubError(
                f"Cannot listen on {host}:{port}: {error}. Check --host and --port."
            ) from None
        self._releasing = asyncio.create_task(release_when_idle(self._hub, self._traffic))
        for each in self._listener.sockets:
            drop_stalled_peers(each, settings.limits.call_seconds)
        self.url = url_of(settings, self._listener.sockets[0].getsockname()[1])

    async def close(self) -> None:
        """Take no new connections, finish the calls in flight, then end the streams.

        A request on a connection that was already made is served: its sender could not tell a
        dropped one from one that took effect, and so could not safely repeat it elsewhere.
        """
        self._closing = True
        self._releasing.cancel()
        self._hub.tell("stopping")
        await self._stop_listening()
        await self._let_requests_arrive()
        self._questions.close()
        await self._hub.drain()
        await asyncio.sleep(0)
        self._hub.tell("closing")
        await asyncio.sleep(0)
        self._server.pre_shutdown()
        await self._server.shutdown(_LAST_WRITE_SECONDS)

    async def _stop_listening(self) -> None:
        with selectors.PollSelector() as queued:
            for each in self._listener.sockets:
                ignore_newcomers(each)
                queued.register(each.fileno(), selectors.EVENT_READ)
            deadline = time.monotonic() + _IDLE_SECONDS
            await asyncio.sleep(_POLL_SECONDS)  # Handshakes that had begun get to end.
            while queued.select(0) and time.monotonic() < deadline:
                await asyncio.sleep(0)
        self._listener.close()

    async def _let_requests_arrive(self) -> None:
        """Wait a moment for idle connections, and longer for bodies that are on their way."""
        began, patience = time.monotonic(), _IDLE_SECONDS
        while time.monotonic() < began + patience:
            await asyncio.sleep(_POLL_SECONDS)
            if any(not request.content.is_eof() for request, _ in self._open.values()):
                patience = self._hub.config.settings.limits.call_seconds
            else:
                patience = _IDLE_SECONDS if len(self._server.connections) > len(self._open) else 0
        await asyncio.sleep(0)  # The last to arrive become calls.

    def _traffic(self) -> tuple[int, int]:
        return self._server.requests_count, len(self._server.connections)

    def _tls(self) -> ssl.SSLContext | None:
        config = self._hub.config
        if (tls := config.settings.tls) is None:
            return None
        cert, key = (absolute(path, config.file.parent) for path in (tls.cert, tls.key))
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        try:
            context.load_cert_chain(cert, key, password="")
        except OSError as error:
            raise HubError(
                f"{config.file}: tls.cert and tls.key must name a PEM certificate and its "
                f"unencrypted key, but {cert} and {key} give: {error.strerror or error}"
            ) from None
        return context

    async def _handle(self, request: web.BaseRequest) -> web.StreamResponse:
        try:
            self._guard.check_site(request)
            path, token = request.path, bearer_token(request)
            route = self._routes.get(path)
            if path == "/" and request.headers.get("Upgrade", "").lower() == "websocket":
                route, token = self._websocket, token or request.query.get("token", "")
            if route is None:
                response = await self._other(request, token)
            else:
                client = self._guard.client(token)
                self._open[id(request)] = request, token
                try:
                    response = await route(request, client, token)
                finally:
                    del self._open[id(request)]
        except Refusal as refusal:
            response = refusal.response()
        except RpcError as error:
            response = web.json_response(error.response(), status=400)
        except (web.HTTPException, ConnectionError):
            raise
        except Exception as error:
            text = log_fault(self._hub.log, error, path=request.path[:200])
            if request.writer.output_size:  # The response has begun, and can only be cut off.
                raise ConnectionError from None
            response = web.json_response(RpcError(INTERNAL_ERROR, text).response(), status=500)
        if self._closing:
            response.force_close()
        return response

    async def _websocket(self, request: web.BaseRequest, client: str, _: str) -> web.StreamResponse:
        if self._closing:
            raise Refusal(503, "The hub is stopping. Connect again.")
        return await PlainSocket(self._hub, client).serve(request)

    async def _other(self, request: web.BaseRequest, token: str) -> web.StreamResponse:
        hub = self._hub
        if request.path == "/healthz":
            state = "stopping" if self._closing else "ok" if hub.running else "stopped"
            return web.json_response({"status": state}, status=200 if state == "ok" else 503)
        if request.path == "/metrics":
            if not hub.clients.is_admin(token):
                self._guard.client(token)
            return web.Response(text=hub.calls.metrics.exposition(hub.sources, hub.calls.in_flight))
        if self._fallback:
            return await self._fallback(request)
        self._guard.client(token)
        raise Refusal(404, "Nothing is here. MCP is served at /mcp.")

    def _hear(self, topic: str) -> None:
        """Cut off whatever is open under a token that no longer counts."""
        if topic == "tokens":
            for request, token in list(self._open.values()):
                if not self._hub.clients.holder_of(token) and request.transport:
                    request.transport.abort()


class _Summarise(logging.Handler):
    def __init__(self, hub: Hub) -> None:
        super().__init__(logging.WARNING)
        self._log = hub.log

    def emit(self, record: logging.LogRecord) -> None:
        kind, _, frames = record.exc_info or (None, None, None)
        if kind and issubclass(kind, ConnectionError):  # A client may leave at any moment.
            return
        where = traceback.format_tb(frames)[-1].split("\n")[0].strip() if frames else ""
        self._log.warning("http_error", error=kind.__name__ if kind else "", where=where)
