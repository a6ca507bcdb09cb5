"""A folder's changes as messages for a model, leaving out what the model's own calls did.

Notifications only say where to look. What changed is decided against a record of the folder,
which is brought up to date in silence after each call that may have written to it.
"""

import asyncio
import os
import stat
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterable, Iterator
from contextlib import aclosing, suppress
from itertools import islice
from pathlib import Path

from watchfiles import Change, DefaultFilter, awatch

from mcphub.chat.toolbox import Outcome, Toolbox, tool_called
from mcphub.codec import Json, encode, portable
from mcphub.files.sandbox import ancestors, is_within

_MOST_PER_MESSAGE = 100
_Stamp = tuple[int, int, int]
Touched = Callable[[str, Outcome], Awaitable[Iterable[str] | None]]
"""From a tool's name and outcome to the paths that the call changed, or None if unknown."""


class Watch:
    """A `Toolbox` that passes calls on, and knows which changes were theirs."""

    def __init__(self, folder: Path, tools: Toolbox, home: Path, touched: Touched | None) -> None:
        self._folder, self._home = str(folder.resolve()), str(home)
        self._tools, self._touched = tools, touched
        self._filter = DefaultFilter()
        self._known: dict[str, _Stamp] = {}
        self._news: dict[str, str] = {}
        self._harmless: set[str] = set()
        self._calling = ""

    async def definitions(self) -> list[Json]:
        tools = await self._tools.definitions()
        self._harmless = {t["name"] for t in tools if t.get("annotations", {}).get("readOnlyHint")}
        return tools

    async def call(self, name: str, arguments: Json) -> Outcome:
        if name in self._harmless:
            return await self._tools.call(name, arguments)
        self._calling = tool_called(name, arguments)
        self._note(self._refresh([self._folder]))
        outcome = await self._tools.call(name, arguments)
        touched = await self._touched(name, outcome) if self._touched else None
        self._refresh([self._folder] if touched is None else touched)
        return outcome

    def waited(self) -> None:
        """What changed while a call waited for a person is not its work, if it has not begun."""
        if self._calling != "run_operation":
            self._note(self._refresh([self._folder]))

    async def messages(self, instruction: str) -> AsyncGenerator[str, None]:
        """First "", once the watch is in place; then a message for each batch of changes."""
        hints = awatch(
            self._folder,
            watch_filter=None,
            step=200,
            rust_timeout=300,
            yield_on_timeout=True,
            ignore_permission_denied=True,
        )
        async with aclosing(hints):
            await anext(hints)
            await asyncio.to_thread(self._refresh, [self._folder])
            yield ""
            async for batch in hints:
                self._note(self._refresh(path for _, path in batch))
                while self._news:
                    paths = list(islice(self._news, _MOST_PER_MESSAGE))
                    lines = [f"- {self._news.pop(p)} {encode(portable(p)).decode()}" for p in paths]
                    yield "\n".join([instruction, "", "These files have just changed:", *lines])

    def _note(self, changes: dict[str, str]) -> None:
        for path, kind in sorted(changes.items()):
            if self._news.get(path) != "created":
                self._news[path] = kind
            elif kind == "deleted":
                del self._news[path]

    def _refresh(self, paths: Iterable[str]) -> dict[str, str]:
        """Update the record at and below these paths. Returns what differed, by path."""
        places = set(paths)
        if not places:
            return {}
        if places & set(ancestors(self._folder)):
            places = {self._folder}
        now = {path: stamp for place in places for path, stamp in self._scan(place)}
        changes = {
            path: "modified" if path in self._known else "created"
            for path, stamp in now.items()
            if self._known.get(path) != stamp
        }
        for path in self._known.keys() - now.keys():
            if path in places or not places.isdisjoint(ancestors(path)):
                changes[path] = "deleted"
                del self._known[path]
        self._known |= now
        return changes

    def _scan(self, place: str) -> Iterator[tuple[str, _Stamp]]:
        waiting = [place] if is_within(place, self._folder) else []
        while waiting:
            path = waiting.pop()
            if path == self._home or not self._filter(Change.modified, path[len(self._folder) :]):
                continue
            with suppress(OSError):
                status = os.lstat(path)
                if stat.S_ISDIR(status.st_mode):
                    waiting += [f"{path}/{name}" for name in os.listdir(path)]
                else:
                    yield path, (status.st_ino, status.st_size, status.st_mtime_ns)
