"""The plugin's watchers: one for each path, only so many, and none for long after its last use."""

import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Annotated, Any

import msgspec

from mcphub import Context, ToolError
from ums_watch.cursors import Cursor
from ums_watch.watcher import Watcher

_Count = Annotated[int, msgspec.Meta(ge=1)]
_TENDING_SECONDS = 5


class Settings(msgspec.Struct, rename="camel", forbid_unknown_fields=True):
    max_watchers: _Count = 16
    max_files: _Count = 100_000
    max_events: _Count = 50_000
    idle_seconds: Annotated[float, msgspec.Meta(gt=0)] = 3600


class Watchers:
    def __init__(self, settings: Mapping[str, Any]) -> None:
        try:
            self._settings = msgspec.convert(settings, Settings)
        except msgspec.ValidationError as error:
            raise ToolError(f"The setting plugins.ums-watch is wrong: {error}.") from None
        self._by_path: dict[str, Watcher] = {}
        self._lock = threading.Lock()

    @contextmanager
    def use(self, ctx: Context, path: str, cursor: Cursor | None) -> Iterator[Watcher]:
        """The watcher of the cursor's path or else of `path`, up to date, and kept while in use."""
        if cursor and path and (given := ctx.files.find(path)) and given.path != cursor.path:
            raise ToolError(f"That cursor is for {cursor.path}. Omit it to start watching {path}.")
        path = cursor.path if cursor else ctx.files.stat(path or ".").path
        with self._lock:
            watcher = self._by_path.get(path) or self._start(ctx, path)
            watcher.users += 1
        try:
            watcher.refresh(ctx)
            yield watcher
        finally:
            with self._lock:
                watcher.users -= 1
                watcher.used = time.monotonic()

    def _start(self, ctx: Context, path: str) -> Watcher:
        settings, target = self._settings, ctx.files.stat(path)
        if existing := self._by_path.get(target.path):
            return existing
        unused = [each for each in self._by_path.values() if not each.users]
        is_full = len(self._by_path) >= settings.max_watchers
        if is_full and not unused:
            raise ToolError(
                f"{settings.max_watchers} other paths are being waited on. Try again later, "
                "or raise the setting plugins.ums-watch.maxWatchers."
            )
        watcher = Watcher(ctx, target, settings.max_files, settings.max_events)
        if is_full:
            self._end(min(unused, key=lambda each: each.used))
        self._by_path[watcher.path] = watcher
        threading.Thread(target=self._tend, args=[watcher], daemon=True).start()
        return watcher

    def _tend(self, watcher: Watcher) -> None:
        idle = self._settings.idle_seconds
        while not watcher.closed.wait(min(_TENDING_SECONDS, idle / 2)):
            watcher.listen()
            with self._lock:
                is_idle = not watcher.users and time.monotonic() - watcher.used > idle
                if is_idle and not watcher.closed.is_set():
                    self._end(watcher)

    def _end(self, watcher: Watcher) -> None:
        del self._by_path[watcher.path]
        watcher.close()
