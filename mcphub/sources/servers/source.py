"""A third-party server as a source of tools: keeps one connection to it, for all clients."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import msgspec

from mcphub.codec import Json, encode
from mcphub.config.settings import ServerSetting
from mcphub.errors import HubError, ToolError
from mcphub.faults import log_fault
from mcphub.linux.confinement import enforced
from mcphub.protocol import revisions
from mcphub.protocol.jsonrpc import RpcError
from mcphub.sources.servers.channel import MISSED, Overdue, ServerError, Unsent
from mcphub.sources.servers.connection import Connection
from mcphub.sources.servers.link import Link
from mcphub.sources.servers.offer import Offer
from mcphub.sources.servers.placeholders import Resolved, resolve
from mcphub.sources.source import HEALTHY_SECONDS, Caller, Reply, Services, Source, back_off
from mcphub.tools import ToolSpec

_RELIST_SECONDS = 60.0
_PAUSE_SECONDS = 0.1


class ServerSource(Source):
    """`tell` hears the name of a list that has changed, and `updated` a resource's URI."""

    kind = "server"
    patience = 2.0

    def __init__(
        self,
        name: str,
        services: Services,
        tell: Callable[[str], object],
        updated: Callable[["ServerSource", Json], object],
        subscribed: set[str],
    ) -> None:
        super().__init__(name, services)
        self.setting = services.config.settings.mcp_servers[name]
        self.offer = Offer(self)
        self.subscribed = subscribed
        """The resources to follow, also after a restart."""
        self.others: set[str] = set()
        """Which of "prompts" and "resources" it offers, also while it restarts."""
        self._tell, self._updated = tell, updated
        self._resolved = Resolved(self.setting)
        self._link: Link | None = None
        self._supervisor: asyncio.Task[None] | None = None
        self._closing: dict[Link, asyncio.Task[None]] = {}
        self._stale = asyncio.Event()
        self._announce = False

    @property
    def pid(self) -> int | None:
        return (self._link and self._link.process and self._link.process.child.pid) or None

    @property
    def connection(self) -> Connection | None:
        return self._link.connection if self._link and self.state == "ready" else None

    @property
    def unconfined(self) -> bool:
        """Whether its program runs here with all of the user's rights."""
        return bool(self.setting.command) and not (
            self.setting.confine and enforced()["file reads"]
        )

    @property
    def prefix(self) -> str:
        return self.name if self.setting.prefix is None else self.setting.prefix

    async def start(self) -> None:
        self.begin()

    def begin(self) -> None:
        if self._supervisor:
            self._supervisor.cancel()
        self._supervisor = asyncio.create_task(self._supervise(self._supervisor))

    async def stop(self) -> None:
        await self.retire(gently=False)

    async def retire(self, *, gently: bool = True) -> None:
        """Stop: with `gently`, once the calls in flight have ended."""
        self.set_state("stopped")
        if self._supervisor:
            self._supervisor.cancel()
            await asyncio.wait([self._supervisor])
        if not gently:
            for link in self._closing:
                link.interrupt()
        if self._closing:
            await asyncio.wait(self._closing.values())

    def configure(self) -> None:
        config, old = self.services.config, self.setting
        self.setting = config.settings.mcp_servers[self.name]
        try:
            now = resolve(self.name, self.setting, config.secrets).setting
        except HubError:
            now = None
        if self.state == "failed" or not now or _way(now) != _way(self._resolved.setting):
            self.started = time.monotonic()
            self.set_state("restarting" if self.tools and self.state != "starting" else "starting")
            self.begin()
        elif self.setting != old:
            self._stale.set()

    def poll(self) -> None:
        if self.withheld and self.offer.is_outdated():
            self._stale.set()

    def printed(self, line: bytes) -> None:
        super().printed(
            self._resolved.redact(line.decode(errors="replace")).encode(errors="replace")
        )

    async def call(self, tool: ToolSpec, arguments: Json, caller: Caller, dry_run: bool) -> Reply:
        params = {"name": self.offer.own_names.get(tool.name), "arguments": arguments}
        result = await self.request("tools/call", params, caller, tool.name)
        if not revisions.is_content(result.setdefault("content", [])):
            raise ToolError(f"The server {self.name} sent a result with malformed content.")
        return result, None

    async def request(self, method: str, params: Json, caller: Caller, tool: str = "") -> Json:
        """Relay a client's request. It is sent again only if it surely did not arrive."""
        limits = self.services.config.settings.limits
        seconds = self.setting.call_seconds or limits.call_seconds
        try:
            for _ in range(2):
                link = self._link
                if self.state != "ready" or not link or link.connection.channel.ended.done():
                    link = await self._reconnected(seconds, tool)
                connection = await link.for_caller(caller) if caller.session else link.connection
                connection.audience.patience = limits.approval_seconds
                try:
                    return await connection.request(method, params, caller, seconds)
                except Unsent as error:
                    unsent = error
            raise unsent
        except Overdue as error:
            self._stale.set()  # Which finds out whether it answers at all.
            raise ToolError(
                f"The server {self.name} {error}, and the call was cancelled. Ask for less at "
                f"once, or raise the setting mcpServers.{self.name}.callSeconds."
            ) from None
        except ServerError as error:
            outcome = "" if isinstance(error, Unsent) else " The call may have had its effect."
            raise ToolError(f"The server {self.name} {self.explain(error)}.{outcome}") from None
        except RpcError as error:
            direct = caller.revision and not (caller.whole or caller.batch)
            if direct and (relayed := revisions.relayed_error(error, caller.revision)):
                raise relayed from None
            raise ToolError(f"The server {self.name} {self.explain(error)}.") from None

    async def _reconnected(self, seconds: float, tool: str) -> Link:
        if self.state == "ready":
            self.set_state("restarting")
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self.settled()
        if self.state != "ready" or not self._link:
            raise ToolError(f"The server {self.name} {self.problem or f'is {self.state}'}.")
        if tool and (tool in self.withheld or tool not in self.offer.own_names):
            raise ToolError(
                self.withheld.get(tool, f"The server {self.name} has withdrawn {tool}.")
            )
        return self._link

    async def _supervise(self, earlier: asyncio.Task[None] | None) -> None:
        if earlier:
            await asyncio.wait([earlier])
        failures = 0
        while True:
            if self._closing:  # The last process may hold a port or a lock that the next needs.
                await asyncio.wait(self._closing.values(), timeout=3)
            started = time.monotonic()
            try:
                await self._serve()
            except Exception as error:
                problem = self.explain(error)
            was_up = self.state in ("ready", "restarting") and self.offer.is_live
            used = self._link and self._link.used
            healthy = was_up and (used or time.monotonic() - started > HEALTHY_SECONDS)
            failures, self._link, self.offer.is_live = 1 if healthy else failures + 1, None, False
            if problem != self.problem:
                self.services.log.warning("server_ended", source=self.name, problem=problem)
            if was_up and back_off(failures) < 1:
                self.set_state("restarting")
            else:
                self.offer.withdraw()
                self.set_state("failed", problem)
                self._tell_others()
            await asyncio.sleep(max(back_off(failures), self.state == "failed"))
            self.restarts += 1

    async def _serve(self) -> None:
        """Connect, and keep the list of tools current. Ends only by raising."""
        # An earlier process may still print the key that it was given.
        stored, earlier = self.services.config.secrets, self._resolved.secrets
        self._resolved = resolve(self.name, self.setting, stored, earlier)
        if self.state == "starting":
            await self.offer.recall()
        self._link = link = Link(self, self._resolved.setting, self._hear)
        try:
            await link.open()
            connection = link.connection
            await connection.follow_lists()
            self._stale.clear()
            await self.offer.update(await connection.list("tools"))
            for uri in list(self.subscribed):
                with suppress(RpcError):
                    await connection.subscribe(uri)
            self.set_state("ready")
            self._tell_others()
            while True:
                await self._keep_current(connection)
        finally:
            self._closing[link] = closing = asyncio.create_task(link.close())
            closing.add_done_callback(lambda _: self._closing.pop(link))

    async def _keep_current(self, connection: Connection) -> None:
        ended, stale = connection.channel.ended, asyncio.ensure_future(self._stale.wait())
        try:
            waits: list[asyncio.Future[Any]] = [ended, stale]
            await asyncio.wait(waits, timeout=_RELIST_SECONDS, return_when=asyncio.FIRST_COMPLETED)
        finally:
            stale.cancel()
        if ended.done():
            raise ServerError(ended.result())
        self._stale.clear()
        announce, self._announce = self._announce, False
        try:
            changed = await self.offer.update(await connection.list("tools"))
        except (RpcError, ServerError) as error:
            busy = any(each.caller for each in connection.channel.exchanges.values())
            if isinstance(error, ServerError) and not busy:
                raise
            changed = False
        if announce and not changed:
            self._tell("tools")
        await asyncio.wait([ended], timeout=_PAUSE_SECONDS)

    def _hear(self, method: str, params: Json) -> None:
        if method in ("notifications/tools/list_changed", MISSED):
            self._announce |= method != MISSED
            self._stale.set()
        elif method in (
            "notifications/prompts/list_changed",
            "notifications/resources/list_changed",
        ):
            self._tell(method.split("/")[1])
        elif method == "notifications/resources/updated":
            self._updated(self, params)
        elif method == "notifications/message" and revisions.is_logged(
            params.get("level"), "warning"
        ):
            self.printed(encode(params.get("data")))

    def _tell_others(self) -> None:
        """Announce the lists that have come or gone with the connection."""
        connection = self.connection
        offered = {k for k in ("prompts", "resources") if connection and connection.offers(k)}
        for kind in offered | self.others:
            self._tell(kind)
        self.others = offered

    def explain(self, error: Exception) -> str:
        """What went wrong, in words that go on from the server's name."""
        if isinstance(error, RpcError):
            text = f"answered with error {error.code}: {error}"
        elif isinstance(error, HubError):
            text = str(error).removeprefix(f"The server {self.name} ")
        elif isinstance(error, OSError):
            text = f"could not be started: {error.strerror}"
        else:
            log_fault(self.services.log, error, source=self.name)
            text = "sent something that the hub cannot use"
        if text.startswith(("exited", "closed its output")) and self.output:
            telling = [line for line in self.output if "error" in line.lower()]
            text += f": {(telling or self.output)[-1].strip()}"
        return self._resolved.redact(text)[:500].rstrip(".")


def _way(setting: ServerSetting) -> ServerSetting:
    """The part of an entry that a connection depends on."""
    return msgspec.structs.replace(
        setting, prefix=None, trust=False, description="", call_seconds=None
    )
