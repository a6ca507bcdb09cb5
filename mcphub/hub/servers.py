"""Keeping one source for each third-party server in the settings."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from typing import TYPE_CHECKING

from mcphub.codec import Json
from mcphub.sources.source import Services

if TYPE_CHECKING:
    from mcphub.sources.servers.source import ServerSource


class Servers:
    """`only` names those that may run, or is None for all."""

    def __init__(
        self,
        services: Services,
        only: frozenset[str] | None,
        tell: Callable[[str], object],
        updated: Callable[[ServerSource, Json], object],
    ) -> None:
        self.by_name: dict[str, ServerSource] = {}
        self.subscribed: dict[str, set[str]] = {}
        """Each server's resources that clients follow, kept while it is stopped or disabled."""
        self._services = services
        self._only = only
        self._tell, self._updated = tell, updated
        self._retiring: dict[ServerSource, asyncio.Task[None]] = {}

    def configure(self) -> None:
        """Start the new ones. Those that have gone finish their calls first."""
        wanted = [
            name
            for name, setting in self._services.config.settings.mcp_servers.items()
            if not setting.disabled and (self._only is None or name in self._only)
        ]
        self._retiring = {source: t for source, t in self._retiring.items() if not t.done()}
        for name in self.by_name.keys() - set(wanted):
            self._retiring[self.by_name[name]] = asyncio.create_task(self.by_name[name].retire())
        self.by_name = {name: self.by_name.get(name) or self._begin(name) for name in wanted}

    async def stop(self) -> None:
        sources = [*self.by_name.values(), *self._retiring]
        self.by_name, self._retiring = {}, {}
        await asyncio.gather(*(source.stop() for source in sources))

    def _begin(self, name: str) -> ServerSource:
        from mcphub.sources.servers.source import ServerSource

        subscribed = self.subscribed.setdefault(name, set())
        source = ServerSource(name, self._services, self._tell, self._updated, subscribed)
        source.begin()
        return source
