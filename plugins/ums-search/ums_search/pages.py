"""One page of results, in order of path, whatever order they are found in."""

import json
from collections.abc import Iterable
from datetime import datetime
from typing import Any

from mcphub import Context
from mcphub.files import Entry, in_order

Json = dict[str, Any]
_DEFAULT_SIZE = 100
_ROOM_FOR_NOTES = 500
_SMALLEST_ITEM = 20
_SLACK = 500
_encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


class Page:
    """Counts all that is added, and keeps only what may be on this page or before it."""

    def __init__(self, ctx: Context, offset: int, limit: int | None) -> None:
        self.offset = offset
        self.room = max(ctx.limit - _ROOM_FOR_NOTES, _SMALLEST_ITEM)
        wanted = limit or (self.room if ctx.whole else _DEFAULT_SIZE)
        self.size = min(wanted, self.room // _SMALLEST_ITEM)
        self.total = 0
        self._ctx = ctx
        self._limit = limit
        self._kept: list[tuple[str, str, Any]] = []
        self._end = offset + self.size
        self._last: str | None = None
        self._shown = 0

    def add(self, path: str, value: Any) -> None:
        self.total += 1
        key = in_order(path)
        if self._last is None or key < self._last:
            self._kept.append((key, path, value))
            if len(self._kept) > 2 * self._end + _SLACK:
                self._trim()
                self._last = self._kept[-1][0]

    def chosen(self) -> list[tuple[str, Any]]:
        self._trim()
        return [(path, value) for _, path, value in self._kept[self.offset :]]

    def fit(self, items: Iterable[Json]) -> list[Json]:
        """As many of the items as the result has room for. They are the page."""
        fitting = _within(items, self.room)
        self._shown = len(fitting)
        return fitting

    def within_half(self, items: Iterable[Json]) -> list[Json]:
        """As many of one file's matches as leave room for the rest of its item."""
        return _within(items, self.room // 2)

    def rest(self, total: int, unit: str) -> Json:
        """Say how to get the next page, if there is one."""
        following = self.offset + self._shown
        if following >= total:
            return {}
        # A program that asked for a page, and got it, has the whole of its result.
        if not (self._ctx.whole and self._shown == self._limit):
            self._ctx.left_out(
                f"Showing {self._shown} of {total} {unit}. "
                f"Narrow the search, or go on with offset={following}."
            )
        return {"next_offset": following}

    def _trim(self) -> None:
        self._kept.sort(key=lambda item: item[0])
        del self._kept[self._end :]


def _within(items: Iterable[Json], room: int) -> list[Json]:
    """The first item is always kept, so that paging moves on."""
    kept: list[Json] = []
    for item in items:
        room -= len(_encode(item)) + 1
        if room < 0 and kept:
            break
        kept.append(item)
    return kept


def describe(entry: Entry) -> Json:
    modified = datetime.fromtimestamp(entry.status.st_mtime).astimezone()
    kind = "folder" if entry.is_dir else "link" if entry.is_link else "special"
    detail = {"size": entry.status.st_size} if entry.is_file else {"type": kind}
    return {"path": entry.path, **detail, "modified": modified.isoformat(timespec="seconds")}
