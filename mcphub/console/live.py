"""What every page shows: the hub's state, its counts, and the approvals that wait."""

import asyncio
import time
from contextlib import suppress

from aiohttp import web

from mcphub import __version__
from mcphub.codec import Json, encode
from mcphub.config.settings import Settings
from mcphub.console.access import SUBPROTOCOL
from mcphub.console.routes import Routes
from mcphub.errors import HubError
from mcphub.hub import status
from mcphub.hub.hub import Hub
from mcphub.hub.metrics import BUCKETS
from mcphub.linux.confinement import enforced

_LOOK_SECONDS = 0.25
_COUNT_SECONDS = 1.0
_HEARTBEAT_SECONDS = 10.0


class Live:
    """It looks at the hub a few times a second, so a call costs no more while it is watched."""

    def __init__(self, hub: Hub, url: str, bound: Settings) -> None:
        self._hub, self._url, self._bound = hub, url, bound
        self._switching = asyncio.Lock()
        self._catalog: object = None
        self._revision = time.time_ns() // 1_000_000
        self.routes: Routes = {
            "GET state": self._state,
            "POST start": self._start,
            "POST stop": self._stop,
            "GET approvals": self._approvals,
            "POST approvals/answer": self._answer,
        }

    async def serve(self, request: web.BaseRequest) -> web.StreamResponse:
        """A WebSocket, whose heartbeat finds out a console that has gone without a word."""
        socket = web.WebSocketResponse(
            protocols=[SUBPROTOCOL], heartbeat=_HEARTBEAT_SECONDS, compress=False, max_msg_size=1024
        )
        await socket.prepare(request)
        feeding = asyncio.create_task(self._feed(socket))
        self._hub.approvals.watchers += 1
        try:
            async for _ in socket:
                pass
        finally:
            self._hub.approvals.watchers -= 1
            feeding.cancel()
        return socket

    async def _feed(self, socket: web.WebSocketResponse) -> None:
        sent, counted = None, 0.0
        with suppress(ConnectionError):
            while True:
                if (state := await self._state()) != sent:
                    await socket.send_str(encode({"state": (sent := state)}).decode())
                if time.monotonic() - counted >= _COUNT_SECONDS:
                    counted = time.monotonic()
                    await socket.send_str(encode({"counts": self._counts()}).decode())
                await asyncio.sleep(_LOOK_SECONDS)

    async def _state(self) -> Json:
        hub, settings, bound = self._hub, self._hub.config.settings, self._bound
        if hub.catalog is not self._catalog:  # Any change of settings, secrets or sources.
            self._catalog, self._revision = hub.catalog, self._revision + 1
        entries = hub.catalog.entries.values()
        listening = {"host": "address", "server_port": "port", "tls": "TLS certificate"}
        return {
            "version": __version__,
            "url": self._url,
            "running": hub.running,
            "revision": self._revision,
            "tools": sum(not (e.unavailable or e.finds_others) for e in entries),
            "allowed": sorted(settings.allowed),
            "enforced": enforced(),
            "problem": hub.config.problem,
            "warnings": [each for each in status.warnings(hub) if each != hub.config.problem],
            "restart": [
                name
                for key, name in listening.items()
                if getattr(settings, key) != getattr(bound, key)
            ],
            "approvals": list(hub.approvals.waiting),
            "sources": [
                {
                    "name": source.name,
                    "kind": source.kind,
                    "state": source.state,
                    "problem": source.problem,
                    "pid": source.pid,
                    "restarts": source.restarts,
                    "tools": len(source.tools),
                }
                for source in hub.sources
            ],
        }

    def _counts(self) -> Json:
        """Totals since the hub began. The page charts their differences."""
        tools = self._hub.calls.metrics.tools.values()
        return {
            "time": time.time(),
            "calls": sum(each.calls for each in tools),
            "errors": sum(each.errors for each in tools),
            "seconds": sum(each.seconds for each in tools),
            "bounds": BUCKETS,
            "buckets": [*map(sum, zip(*(each.buckets for each in tools), strict=True))],
        }

    async def _start(self) -> None:
        async with self._switching:
            await asyncio.shield(self._hub.start())
        self._hub.log.info("started_from_console")

    async def _stop(self) -> None:
        async with self._switching:
            for key in list(self._hub.approvals.waiting):
                self._hub.approvals.answer(key, False)
            await asyncio.shield(self._hub.stop())
        self._hub.log.info("stopped_from_console")

    async def _approvals(self) -> list[Json]:
        return [
            {
                "key": key,
                "client": approval.client,
                "tool": approval.tool,
                "arguments": approval.arguments,
                "preview": approval.preview and approval.preview.as_json(),
                "expires": expires,
            }
            for key, (approval, expires, _) in self._hub.approvals.waiting.items()
        ]

    async def _answer(self, key: str, approved: bool) -> None:
        if not self._hub.approvals.answer(key, approved):
            raise HubError("This request has expired, or has been answered already.")
