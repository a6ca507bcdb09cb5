"""The hub: holds the sources, keeps the catalog and the settings current, and takes calls."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress

from mcphub.codec import Json
from mcphub.config.store import Config
from mcphub.errors import HubError
from mcphub.faults import log_fault
from mcphub.hub.approvals import Approvals, Refused
from mcphub.hub.builtin import OwnTools
from mcphub.hub.calls import Calls, UnknownTool
from mcphub.hub.catalog import Catalog, Entry
from mcphub.hub.changes import Changes
from mcphub.hub.clients import Clients
from mcphub.hub.finder import FinderTools
from mcphub.hub.operations import operation_tools
from mcphub.hub.relay import Relay
from mcphub.hub.servers import Servers
from mcphub.hub.undo import UndoTools
from mcphub.logs import Logs
from mcphub.permissions import CHANGING
from mcphub.sources.discovery import Plugin
from mcphub.sources.launcher import Launcher
from mcphub.sources.plugin import PluginSource
from mcphub.sources.source import Services, Source
from mcphub.validation import did_you_mean

Listener = Callable[[str], object]
"""Hears "tools", "prompts" or "resources" when that list may have changed, "tokens" when a
client's access may have, "stopping" when the last calls are finishing, and then "closing"
when streams should end."""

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
        self.relay = Relay(self)
        self.servers = Servers(
            self.services, frozenset() if alone else only, self.tell, self.relay.updated
        )
        own = [*UndoTools(self).tools, *operation_tools(self), *FinderTools(self).tools]
        self._own = OwnTools(self.services, own)
        self._change = asyncio.Event()
        self._names_settled = False
        self._catalog: Catalog | None = None
        self._announced: object = None
        self._conflicts: list[str] = []
        self._settings, self._rules = config.settings, config.rules
        self._secrets = config.secrets.version
        self._watcher: asyncio.Task[None] | None = None

    @property
    def catalog(self) -> Catalog:
        if self._catalog is None:
            self._own.configure()
            self._catalog = Catalog([self._own, *self.sources], self.config)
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
        self.running, self._names_settled = True, False
        self._watcher = self._watcher or asyncio.create_task(self._watch())
        self.sources = [PluginSource(plugin, self.services) for plugin in self._plugins]
        recovering = self.changes.run(self.changes.editor.recover)
        await asyncio.gather(*(source.start() for source in self.sources))
        self._configure_servers()
        try:
            for number in await recovering:
                self.log.warning("rolled_back", change=f"c{number}")
        except HubError as error:  # Reading still works, and every change tries again first.
            self.log.error("recovery_failed", problem=str(error))

    async def ready(self, *, everything: bool = False) -> None:
        """Wait for the sources that are starting: briefly, unless `everything` is wanted."""
        if everything:
            await self._wait(lambda _: _LONGEST_START)
        else:  # A list with nothing in it is of no use, so that is worth a longer wait.
            await self._wait(lambda s: s.patience if self._has_tools() else _LONGEST_START)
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
        plugins = [source.stop() for source in sources if source.kind == "plugin"]
        await asyncio.gather(*plugins, self.servers.stop())
        self.services.launcher.close()

    async def close(self) -> None:
        self.listeners.clear()
        if self._watcher:
            self._watcher.cancel()
        await self.stop()
        await self.changes.close()

    async def find(self, name: str) -> Entry:
        """The tool of this name, even one that is unavailable. Waits for sources still starting."""
        if not self._names_settled:  # Until all plugins have spoken, a rival may turn up.
            await self._wait(lambda source: source.patience if source.kind == "plugin" else 0)
            self._names_settled = True
        if entry := self.catalog.entries.get(name):
            return entry
        if not self.running:
            raise Refused("The hub is stopped. Start it from its console.")
        await self._wait(lambda _: 0 if name in self.catalog.entries else _LONGEST_START)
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
        for server in self.servers.by_name.values():
            server.poll()
        changed = (config.settings, config.rules) != (self._settings, self._rules)
        if not changed and config.secrets.version == self._secrets:
            return
        self._settings, self._rules = config.settings, config.rules
        self._secrets = config.secrets.version
        self.logs.settings = config.settings.logging
        self.clients.configure()
        before = self.sources
        self._configure_servers()
        for source in self.sources:
            if source in before:
                source.configure()
        self._sources_changed()
        self.tell("tokens")
        if changed and (self.servers.by_name or before != self.sources):
            self.tell("prompts")
            self.tell("resources")
        if changed:
            self.log.info("settings_reloaded")

    async def _watch(self) -> None:
        while True:
            await asyncio.sleep(_POLL_SECONDS)
            try:
                self.refresh()
            except Exception as error:
                log_fault(self.log, error, during="refresh")

    def _configure_servers(self) -> None:
        if self.running:
            self.servers.configure()
            plugins = [source for source in self.sources if source.kind == "plugin"]
            self.sources = [*plugins, *self.servers.by_name.values()]

    def _has_tools(self) -> bool:
        return any(source.tools for source in self.sources)

    async def _wait(self, patience: Callable[[Source], float]) -> None:
        """Wait until no source is starting but those that have had their `patience` in seconds."""
        while ends := [s.started + patience(s) for s in self.sources if s.state == "starting"]:
            if (seconds := max(ends) - time.monotonic()) <= 0:
                return
            with suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    await self._change.wait()

    def _sources_changed(self) -> None:
        self._catalog = None
        self._change.set()
        self._change = asyncio.Event()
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
            try:
                listener(topic)
            except Exception as error:
                log_fault(self.log, error, during=topic)
