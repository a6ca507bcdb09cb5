"""A place in a watcher's events, and the page of them that a call returns."""

import re
from typing import Any, NamedTuple, Self

import msgspec

from mcphub import Context, ToolError

_PAGE = 500
_ROOM_FOR_NOTES = 600


class Event(NamedTuple):
    position: int
    type: str
    path: str
    is_dir: bool


class Cursor(NamedTuple):
    watcher: str
    position: int
    """That of the first event not yet seen."""
    path: str
    """What was watched, so that watching can start again if the watcher is gone."""

    @classmethod
    def parse(cls, text: str) -> Self:
        if not (found := re.fullmatch(r"(?s)([0-9a-f]{8}):([0-9]{1,18}):(.+)", text)):
            raise ToolError(
                "That is not a cursor. Pass the last result's cursor exactly, or none to start."
            )
        return cls(found[1], int(found[2]), found[3])

    def __str__(self) -> str:
        return f"{self.watcher}:{self.position}:{self.path}"


def page(ctx: Context, events: list[Event], end: Cursor) -> dict[str, Any]:
    """As many events as a result should hold, and the cursor that leads to the rest."""
    shown: list[dict[str, Any]] = []
    room = ctx.limit - len(str(end)) - _ROOM_FOR_NOTES
    for position, kind, path, is_dir in events:
        event = {"type": kind, "path": path} | ({"is_dir": True} if is_dir else {})
        room -= len(msgspec.json.encode(event)) + 1
        if shown and (room < 0 or (len(shown) == _PAGE and not ctx.whole)):
            ctx.left_out(f"{len(events) - len(shown):,} more events wait. Pass this cursor.")
            return {"events": shown, "cursor": str(end._replace(position=position)), "more": True}
        shown.append(event)
    return {"events": shown, "cursor": str(end)}
