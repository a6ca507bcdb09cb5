"""The tools of a hub in this process."""

import asyncio
import time

from mcphub.changes.history import change_id, change_number
from mcphub.chat.toolbox import COMMIT_SECONDS, Outcome, StoppedTooLate, tool_called
from mcphub.codec import Json
from mcphub.hub.hub import Hub
from mcphub.sources.source import Caller


class HubTools:
    """A `Toolbox` with the rights of `caller`, whose `approve` is asked where a tool is `ask`."""

    def __init__(self, hub: Hub, caller: Caller | None = None) -> None:
        self._hub, self._caller = hub, caller or Caller()

    async def definitions(self) -> list[Json]:
        await self._hub.ready(everything=True)
        return self._hub.catalog.listing(self._hub.clients.get(self._caller.client))

    async def call(self, name: str, arguments: Json) -> Outcome:
        tool, started = tool_called(name, arguments), time.time()
        try:
            result = await self._hub.call(name, arguments, self._caller)
        except asyncio.CancelledError:
            # A commit that has begun runs to its end, and the journal's work is done in order.
            since = max(started, time.time() - COMMIT_SECONDS)
            if change := await self._hub.changes.run(self._made_since, tool, since):
                raise StoppedTooLate(change) from None
            raise
        entries = self._hub.catalog.entries
        if (entry := entries.get(name)) and entry.finds_others:  # A server may have a call_tool.
            entry = entries.get(tool)
        journaled = entry and (entry.changes_files or entry.source.kind == "hub")
        data = result.get("structuredContent", {}) if journaled else {}
        return Outcome(result, data.get("change"))

    async def touched(self, name: str, outcome: Outcome) -> list[str] | None:
        """The paths that a call changed, or None if the journal may not know them all."""
        entry = self._hub.catalog.entries.get(name)
        if not entry or entry.source.kind == "server" or name in ("run_operation", "call_tool"):
            return None
        if not outcome.change:
            return []
        changes = self._hub.changes
        steps = await changes.run(changes.journal.steps, change_number(outcome.change))
        return [path for step in steps for path in (step.path, step.source) if path]

    def _made_since(self, tool: str, moment: float) -> str | None:
        last = next(self._hub.changes.journal.changes(), None)
        ours = last and (last.about.client, last.about.tool) == (self._caller.client, tool)
        return change_id(last.number) if last and ours and last.time >= moment else None
