"""The hub: holds the sources, keeps the catalog and the settings current, and takes calls."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress

from mcphub.codec import Json
from mcphub.config.store import Config
from mcphub.errors import HubError
from mcphub.hub.approvals import Approvals, Refused
from mcphub.hub.builtin import OwnTools
from mcphub.hub.calls import Calls, UnknownTool
from mcphub.hub.catalog import Catalog, Entry
from mcphub.hub.changes import Changes
from mcphub.hub.clients import Clients
from mcphub.hub.operations import operation_tools
from mcphub.hub.undo import UndoTools
from mcphub.logs import Logs
from mcphub.permissions import CHANGING
from mcphub.sources.discovery import Plugin
from mcphub.sources.launcher import Launcher
from mcphub.sources.plugin import PluginSource
from mcphub.sources.source import Services, Source
from mcphub.validation import did_you_mean

Listener = Callable[[str], object]
"""Hears "tools" when a client's list may have changed, "tokens" when its access may have,
and "closing" when streams should end."""

_POLL_SECONDS = 0.2
_LONGEST_START = 15.0


class Hub:
    """`alone` is for a plugin that runs by itself. `only` limits the third-party servers."""

    def __init__(
        self,
        config: Config,
        logs: Logs,
        plugins: list[Plugin],
        launcher: Launcher,
        ask_model: Callable[[str, Json, str], Awaitable[Json]],
        *,
        alone: bool = False,
        only: frozenset[str] | None = None,
    ) -> None:
        self.config = config
        self.logs = logs
        self.log = logs.log
        self.alone = alone
        self.only = only
        self.running = False
        self.listeners: set[Listener] = set()
        self.sources: list[Source] = []
        self.services = Services(config, self.log, launcher, self._sources_changed, ask_model)
        self.clients = Clients(config)
        self.approvals = Approvals(config)
        self.changes = Changes(config)
        self.calls = Calls(config, self.log, self.find, self.clients, self.approvals, self.changes)
        self.call = self.calls.call
        self._plugins = plugins
        self._own = OwnTools(self.services, [*UndoTools(self).tools, *operation_tools(self)])
        self._catalog: Catalog | None = None
        self._announced: object = None
        self._conflicts: list[str] = []
        self._started = 0.0
        self._settings, self._rules = config.settings, config.rules
        self._secrets = config.secrets.version
        self._watcher: asyncio.Task[None] | None = None

    @property
    def catalog(self) -> Catalog:
        if self._catalog is None:
            self._own.configure()
            self._catalog = Catalog([self._own, *self.sources], self.config.settings)
            for conflict in set(self._catalog.conflicts) - set(self._conflicts):
                self.log.error("tool_conflict", problem=conflict)
            self._conflicts = self._catalog.conflicts
        return self._catalog

    @property
    def changes_files(self) -> bool:
        return any(tool.permissions & CHANGING for each in self.sources for tool in each.tools)

    async def start(self) -> None:
        """Start the sources, without waiting for them. A stopped hub can be started again."""
        if self.running:
            return
        self.running, self._started = True, time.monotonic()
        self._watcher = self._watcher or asyncio.create_task(self._watch())
        self.sources = [PluginSource(plugin, self.services) for plugin in self._plugins]
        recovering = self.changes.run(self.changes.editor.recover)
        await asyncio.gather(*(source.start() for source in self.sources))
        try:
            for number in await recovering:
                self.log.warning("rolled_back", change=f"c{number}")
        except HubError as error:  # Reading still works, and every change tries again first.
            self.log.error("recovery_failed", problem=str(error))

    async def ready(self, *, everything: bool = False) -> None:
        """Wait for the sources that are starting: briefly, unless `everything` is wanted."""
        for source in self.sources:
            if source.state == "starting":
                patience = _LONGEST_START if everything else source.patience
                await self._settle(source, self._started + patience - time.monotonic())
        if self._announced is None:
            self._announced = self._offer()

    async def drain(self) -> None:
        """Wait for the calls in flight, for as long as a call may take."""
        deadline = time.monotonic() + self.config.settings.limits.call_seconds + 1
        while self.calls.in_flight and time.monotonic() < deadline:
            await asyncio.sleep(0.01)

    async def stop(self) -> None:
        """Stop serving tools, and end every process."""
        self.running = False
        sources, self.sources = self.sources, []
        await asyncio.gather(*(source.stop() for source in sources))
        self.services.launcher.close()

    async def close(self) -> None:
        self.listeners.clear()
        if self._watcher:
            self._watcher.cancel()
        await self.stop()
        await self.changes.close()

    async def find(self, name: str) -> Entry:
        """The tool of this name, even one that is unavailable. Waits for sources still starting."""
        if self._announced is None:  # Until all have spoken, a rival for the name may turn up.
            await self.ready()
        if entry := self.catalog.entries.get(name):
            return entry
        if not self.running:
            raise Refused("The hub is stopped. Start it from its console.")
        await self.ready(everything=True)
        if entry := self.catalog.entries.get(name):
            return entry
        hint = did_you_mean(name, self.catalog.entries)
        down = [
            f" {s.name} {s.problem or 'is starting'}."
            for s in self.sources
            if not s.tools and s.state != "ready"
        ]
        raise UnknownTool(f"Unknown tool '{name[:100]}'.{hint}{''.join(down)}")

    def refresh(self) -> None:
        """Take up changes to the settings and secrets now, instead of at the next look."""
        config = self.config
        try:
            config.reload()
        except HubError as error:
            self.log.error("settings_rejected", problem=f"{error} The earlier ones stay in force.")
        changed = (config.settings, config.rules) != (self._settings, self._rules)
        if not changed and config.secrets.version == self._secrets:
            return
        self._settings, self._rules = config.settings, config.rules
        self._secrets = config.secrets.version
        self.logs.settings = config.settings.logging
        self.clients.configure()
        for source in self.sources:
            source.configure()
        self._sources_changed()
        self.tell("tokens")
        if changed:
            self.log.info("settings_reloaded")

    async def _watch(self) -> None:
        while True:
            await asyncio.sleep(_POLL_SECONDS)
            self.refresh()

    async def _settle(self, source: Source, seconds: float) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(max(0, seconds)):
                await source.settled()

    def _sources_changed(self) -> None:
        self._catalog = None
        asyncio.get_running_loop().call_soon(self._announce)

    def _offer(self) -> object:
        tools = [e.spec.definition for e in self.catalog.entries.values() if not e.unavailable]
        return tools, self.config.settings.clients

    def _announce(self) -> None:
        if self._announced is not None and (offer := self._offer()) != self._announced:
            self._announced = offer
            self.tell("tools")

    def tell(self, topic: str) -> None:
        for listener in list(self.listeners):
            listener(topic)
