"""Serves the console: its files to anyone, its API to the owner."""

from pathlib import Path

from aiohttp import web

from mcphub.codec import Json
from mcphub.config.settings import Settings
from mcphub.console.access import Access, credential
from mcphub.console.activity import Activity
from mcphub.console.chat import Chats
from mcphub.console.clients import Clients
from mcphub.console.live import Live
from mcphub.console.model import ModelEditor
from mcphub.console.operations import Operations
from mcphub.console.routes import Routes, answer
from mcphub.console.servers import Servers
from mcphub.console.settings import SettingsEditor
from mcphub.console.tools import Tools
from mcphub.errors import HubError
from mcphub.hub.hub import Hub
from mcphub.transports.guard import Guard, Refusal

_STATIC = Path(__file__).with_name("static")
_TYPES = {
    ".html": "text/html",
    ".js": "text/javascript",
    ".css": "text/css",
    ".svg": "image/svg+xml",
}
_HEADERS = {
    # Trusted Types, with no policy, make the browser refuse every way from text to markup.
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'; trusted-types 'none'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


class Console:
    """`bound` is the settings as they were when the hub began to listen at `url`."""

    def __init__(self, hub: Hub, url: str, bound: Settings) -> None:
        self.access = Access(hub)
        self._hub = hub
        self._guard = Guard(hub, bound.host)
        self._live = Live(hub, url, bound)
        self._routes: Routes = {}
        for part in (
            self._live,
            Tools(hub),
            Servers(hub),
            SettingsEditor(hub),
            ModelEditor(hub),
            Clients(hub, url),
            Activity(hub),
            Chats(hub),
            Operations(hub),
        ):
            self._routes |= part.routes
        self._files = {
            f"/static/{path.relative_to(_STATIC)}": path
            for path in _STATIC.rglob("*")
            if path.suffix in _TYPES
        }
        self._files["/"] = self._files.pop("/static/index.html")
        self._open: dict[int, web.BaseRequest] = {}
        hub.listeners.add(self._hear)

    async def handle(self, request: web.BaseRequest) -> web.StreamResponse:
        response: web.StreamResponse
        if request.path.startswith("/api/"):
            try:
                response = await self._api(request)
            except HubError as error:
                response = Refusal(400, str(error)).response()
            except OSError as error:  # Such as a read-only config.json, or a full disk.
                response = Refusal(500, f"The hub could not do that: {error}.").response()
        elif request.method in ("GET", "HEAD") and (file := self._files.get(request.path)):
            kind = _TYPES[file.suffix]
            response = web.Response(body=file.read_bytes(), content_type=kind, charset="utf-8")
        else:
            self._guard.client(credential(request))
            raise Refusal(404, "Nothing is here. MCP is served at /mcp.")
        response.headers.update(_HEADERS)
        return response

    async def _api(self, request: web.BaseRequest) -> web.StreamResponse:
        name = f"{request.method} {request.path.removeprefix('/api/')}"
        if name == "POST sign-in":
            return await answer(self._sign_in, request, 1000)
        self.access.require(credential(request))
        self._open[id(request)] = request
        try:
            if name == "GET live":
                return await self._live.serve(request)
            if name not in self._routes:
                raise Refusal(404, "The console's API has no such route.")
            limit = self._hub.config.settings.limits.request_bytes
            return await answer(self._routes[name], request, limit)
        finally:
            del self._open[id(request)]

    async def _sign_in(self, ticket: str) -> Json:
        return {"token": self.access.redeem(ticket)}

    def _hear(self, topic: str) -> None:
        for request in list(self._open.values()):
            revoked = topic == "tokens" and not self.access.allows(credential(request))
            if (revoked or topic == "closing") and request.transport:
                request.transport.abort()
