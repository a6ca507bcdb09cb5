"""The tools that a server's source offers: fitted to clients, and held when they change."""

from __future__ import annotations

import asyncio
from typing import TYPE_CHECKING

from mcphub.codec import Json
from mcphub.sources.servers.fitting import fitted, listed_name, needs_task
from mcphub.sources.servers.pins import Pins
from mcphub.tools import ToolSpec

if TYPE_CHECKING:
    from mcphub.sources.servers.source import ServerSource


class Offer:
    def __init__(self, source: ServerSource) -> None:
        self.own_names: dict[str, str] = {}
        """The server's name for each tool."""
        self.is_live = False
        """Whether the tools are those of the present connection."""
        self._source = source
        self._pins = Pins(source.services.config.home, source.name)
        self._basis: object = None
        self._version: object = None

    def is_outdated(self) -> bool:
        return self._pins.version != self._version

    async def recall(self) -> None:
        """Offer the last run's tools while the server starts. Many clients list only once."""
        self._show(await asyncio.to_thread(lambda: self._fit(self._pins.remembered())), {})

    async def update(self, tools: dict[str, Json]) -> bool:
        """Take up the server's list. False if that changes nothing."""
        source, self.is_live = self._source, True
        tools = {name: tool for name, tool in tools.items() if not needs_task(tool)}
        basis = tools, source.prefix, source.setting.trust
        if basis == self._basis and not self.is_outdated():
            return False
        before = source.tools, source.withheld
        self._version = self._pins.version
        held = await asyncio.to_thread(self._pins.review, tools, source.setting.trust)
        self._show(await asyncio.to_thread(self._fit, tools | held), held)
        self._basis = basis
        for name in source.withheld.keys() - before[1].keys():
            source.services.log.warning("tool_held", source=source.name, tool=name)
        return before != (source.tools, source.withheld)

    def withdraw(self) -> None:
        self._show({}, {})

    def _fit(self, tools: dict[str, Json]) -> dict[str, ToolSpec]:
        prefix, server = self._source.prefix, self._source.name
        return {own: fitted(tool, listed_name(prefix, own), server) for own, tool in tools.items()}

    def _show(self, tools: dict[str, ToolSpec], held: dict[str, Json]) -> None:
        source, self._basis = self._source, None
        self.own_names = {spec.name: own for own, spec in tools.items()}
        source.tools = list(tools.values())
        # A model reads this, so it must not quote the change.
        source.withheld = {
            tools[own].name: f"{tools[own].name} is held: its definition has changed. "
            f"See the difference, and accept it, with: mcphub servers accept {source.name}"
            for own in held
        }
        source.services.changed()
