"""The catalog as the owner sees it, and trying a tool."""

from mcphub.codec import Json, encode
from mcphub.console.routes import Routes
from mcphub.hub.hub import Hub
from mcphub.sources.source import Caller


class Tools:
    def __init__(self, hub: Hub) -> None:
        self._hub = hub
        self.routes: Routes = {
            "GET tools": self._list,
            "GET tools/schema": self._schema,
            "POST tools/call": self._call,
        }

    async def _list(self) -> list[Json]:
        return [
            {
                "name": entry.name,
                "description": entry.spec.definition.get("description", ""),
                "category": entry.spec.category,
                "source": entry.source.name,
                "mode": entry.mode,
                "unavailable": entry.unavailable,
                "held": entry.name in entry.source.withheld,
                "needs": sorted(entry.spec.needs),
                "mayUse": sorted(entry.spec.may_use),
                "bytes": len(encode(entry.spec.definition)),
            }
            for entry in self._hub.catalog.entries.values()
            if not entry.finds_others  # They have no switch: a client's own setting brings them.
        ]

    async def _schema(self, name: str) -> Json:
        schema: Json = (await self._hub.find(name)).spec.definition["inputSchema"]
        return schema

    async def _call(self, name: str, arguments: Json) -> Json:
        """With the default client's rights. A tool set to ask waits in the console like any."""
        return await self._hub.call(name, arguments, Caller())
