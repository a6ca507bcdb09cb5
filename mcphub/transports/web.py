"""The hub's one port: every request passes the guard here, then goes to its route."""

import asyncio
import errno
import logging
import ssl
import traceback
from collections.abc import Awaitable, Callable

from aiohttp import web

from mcphub.config.roots import absolute
from mcphub.errors import HubError
from mcphub.hub.hub import Hub
from mcphub.protocol.jsonrpc import RpcError
from mcphub.transports.guard import Guard, Refusal, bearer_token
from mcphub.transports.http import McpOverHttp
from mcphub.transports.questions import Questions
from mcphub.transports.websocket import PlainSocket

Fallback = Callable[[web.BaseRequest], Awaitable[web.StreamResponse]]
"""Serves every other path, once Host and Origin are checked. It checks credentials itself."""
_Route = Callable[[web.BaseRequest, str, str], Awaitable[web.StreamResponse]]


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
        server = web.Server(self._handle, handler_cancellation=True, access_log=None, logger=quiet)
        self._runner = web.ServerRunner(server, shutdown_timeout=2)
        hub.listeners.add(self._hear)

    async def listen(self) -> None:
        settings = self._hub.config.settings
        host, port, tls = settings.host, settings.server_port, self._tls()
        await self._runner.setup()
        self._site = web.TCPSite(self._runner, host, port, ssl_context=tls, backlog=1024)
        try:
            await self._site.start()
        except (OSError, UnicodeError) as error:
            await self._runner.cleanup()
            if getattr(error, "errno", None) == errno.EADDRINUSE:
                raise HubError(
                    f"Port {port} on {host} is in use. Stop what is using it, or pass --port."
                ) from None
            raise HubError(
                f"Cannot listen on {host}:{port}: {error}. Check --host and --port."
            ) from None
        shown = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
        shown = f"[{shown}]" if ":" in shown else shown
        self.url = f"{'https' if tls else 'http'}://{shown}:{self._runner.addresses[0][1]}"

    async def close(self) -> None:
        """Take no new connections, finish the calls in flight, then end the streams."""
        self._closing = True
        await self._site.stop()
        await asyncio.sleep(0.02)  # Requests already on their way get to begin.
        self._questions.close()
        await self._hub.drain()
        await asyncio.sleep(0)
        self._hub.tell("closing")
        await self._runner.cleanup()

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
                return await self._other(request, token)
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
        if self._closing:
            response.force_close()
        return response

    async def _websocket(self, request: web.BaseRequest, client: str, _: str) -> web.StreamResponse:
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
        where = traceback.format_tb(frames)[-1].split("\n")[0].strip() if frames else ""
        self._log.warning("http_error", error=kind.__name__ if kind else "", where=where)
