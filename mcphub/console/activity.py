"""What the hub has done: the journal of changes, and the log."""

from msgspec import Raw

from mcphub.codec import Json
from mcphub.console.routes import Routes
from mcphub.hub.hub import Hub

_PAGE = 50
_DIFF_CHARACTERS = 200_000


class Activity:
    def __init__(self, hub: Hub) -> None:
        self._hub = hub
        self.routes: Routes = {
            "GET changes": self._changes,
            "GET changes/detail": self._detail,
            "POST changes/undo": self._undo,
            "GET logs": self._logs,
        }

    async def _changes(self, before: str | None = None) -> Json:
        listed = await self._hub.changes.listed(_PAGE + 1, before)
        return {"changes": listed[:_PAGE], "more": len(listed) > _PAGE}

    async def _detail(self, change: str) -> Json:
        return await self._hub.changes.detail(change, _DIFF_CHARACTERS)

    async def _undo(self, change: str) -> Json:
        done = await self._hub.changes.undo_as_owner(change, "console")
        self._hub.log.info("undone", client="console", undone=done["undone"], change=done["change"])
        return done

    async def _logs(self, after: int = 0) -> Json:
        """The events since number `after`, and how many of them are no longer in memory."""
        count, recent = self._hub.logs.recent
        new = count - after if after <= count else count  # The hub may have been restarted.
        events = list(map(Raw, recent[-new:])) if new else []
        return {"count": count, "events": events, "missed": new - len(events)}
