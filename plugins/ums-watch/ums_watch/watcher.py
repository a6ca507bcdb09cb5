"""The events below one path.

They come from comparing listings, so nothing that lasts can be missed, whatever the system's
notifications drop. Those only end a wait early, and tell of files that came and went in between.
"""

import os
import threading
import time
from collections import deque
from collections.abc import Iterator
from itertools import chain, islice
from typing import NamedTuple

from mcphub import Context, ToolError
from mcphub.files import Entry, Files, Glob
from ums_watch.cursors import Cursor, Event
from ums_watch.notifications import Notifications

_HUBS_OWN = "/.mcphub-"
_FOLDER = None
_GAP = "gap"
_POLL_SECONDS = 1.0
_REST_PER_LISTING = 4
"""While files keep changing, a waiting call rests this many times as long as a listing takes."""
_CLOCK_TICK = 0.02
_Listing = dict[str, int | None]
"""For each path, a hash of what tells one version of the file from the next, or `_FOLDER`."""


class News(NamedTuple):
    events: list[Event]
    end: Cursor
    lost: str


class Watcher:
    """Any number of calls may use one at once, each with a cursor of its own."""

    def __init__(self, ctx: Context, target: Entry, most_files: int, most_events: int) -> None:
        self.id = os.urandom(4).hex()
        self.path = target.path
        self.users = 0
        self.used = time.monotonic()
        self.closed = threading.Event()
        self._target = target
        self._most_files = most_files
        self._lock = threading.Lock()
        self._events: deque[Event] = deque(maxlen=most_events)
        self._position = 0
        self._is_stale = False
        self._listing = self._list(ctx)
        self._notifications = Notifications(target, most_events)

    @property
    def end(self) -> Cursor:
        return Cursor(self.id, self._position, self.path)

    @property
    def is_notified(self) -> bool:
        return self._notifications.are_on

    def refresh(self, ctx: Context) -> None:
        """Record all that has happened until now."""
        with self._lock:
            self._notifications.collect()
            old, new = self._listing, self._list(ctx)
            self._is_stale = False
            added, is_complete = self._notifications.take()
            if not is_complete:
                self._record(_GAP, "", False)
            for path in sorted(set(self._short_lived(ctx.files, added, old, new))):
                self._record("created", path, False)
                self._record("deleted", path, False)
            for path in sorted({path for path, _ in old.items() ^ new.items()}):
                before, after = old.get(path, 0), new.get(path, 0)
                if before and after:
                    self._record("changed", path, False)
                    continue
                if path in old:
                    self._record("deleted", path, before is _FOLDER)
                if path in new:
                    self._record("created", path, after is _FOLDER)
            self._listing = new

    def since(self, cursor: Cursor, glob: Glob) -> News:
        with self._lock:
            first, lost = self._position - len(self._events), ""
            if cursor.watcher != self.id or cursor.position > self._position:
                lost = "The cursor's watcher has ended: it was idle, or the plugin restarted."
                return News([], self.end, lost)
            if cursor.position < first:
                lost = "More happened since the cursor than could be kept."
            events = []
            for event in islice(self._events, max(0, cursor.position - first), None):
                if event.type == _GAP:
                    lost = lost or "Some files that came and went between calls are not listed."
                elif glob.matches(self._below(event.path)):
                    events.append(event)
            return News(events, self.end, lost)

    def wait(self, ctx: Context, seen: Cursor, until: float) -> None:
        """Return when there may be events after `seen`, and at the latest at `until`."""
        now = time.monotonic()
        earliest = now + _REST_PER_LISTING * self._listing_seconds
        latest = min(until, earliest + _POLL_SECONDS)
        while self.end == seen:
            ctx.wait(_CLOCK_TICK)
            self.listen()
            now = time.monotonic()
            if now >= latest or (self._is_stale and now >= earliest):
                self.refresh(ctx)
                return

    def listen(self) -> None:
        """Take in the system's notifications, which would otherwise pile up."""
        with self._lock:
            self._is_stale |= self._notifications.collect()

    def close(self) -> None:
        with self._lock:
            self._notifications.close()
        self.closed.set()

    def _record(self, kind: str, path: str, is_dir: bool) -> None:
        self._events.append(Event(self._position, kind, path, is_dir))
        self._position += 1

    def _below(self, path: str) -> str:
        if path == self.path:
            return path.rpartition("/")[2]
        return path.removeprefix(self.path + "/").removeprefix("./")

    def _list(self, ctx: Context) -> _Listing:
        started, newest = time.monotonic(), 0.0
        listing: _Listing = {}
        top = ctx.files.find(self.path)
        inside = ctx.files.walk(self.path) if top and top.is_dir else ()
        for entry in chain([top] if top else [], inside):
            ctx.check()
            if _HUBS_OWN in "/" + entry.path:
                continue
            status = entry.status
            version = (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
            listing[entry.path] = _FOLDER if entry.is_dir else hash(version) | 1
            newest = max(newest, status.st_ctime)
            if len(listing) > self._most_files + 1:
                raise ToolError(
                    f"{self.path} holds more than {self._most_files:,} files and folders. Watch a "
                    "folder inside it, or raise the setting plugins.ums-watch.maxFiles."
                )
        self._listing_seconds = time.monotonic() - started
        # A second write within one tick of the file system's clock can leave no trace in the
        # listing. Letting the tick pass puts any such write before this call's answer.
        time.sleep(min(_CLOCK_TICK, max(0, newest + _CLOCK_TICK - time.time())))
        return listing

    def _short_lived(
        self, files: Files, added: set[str], old: _Listing, new: _Listing
    ) -> Iterator[str]:
        """The paths of the notifications that are in neither listing, and may be shown."""
        for real in added:
            folder, _, name = real.rpartition("/")
            try:
                # Notifications follow links, so only a folder that was really listed will do.
                found, below = files.find(folder), folder[len(self._target.real) + 1 :]
                parent = found.path if found else _join(self.path, below)
                path = _join(parent, name)
                is_ours = _FOLDER in (old.get(parent, 0), new.get(parent, 0)) or path == self.path
                if is_ours and _HUBS_OWN not in "/" + path and path not in old and path not in new:
                    files.find(real, follow=False)  # Raises if it is hidden.
                    yield path
            except ToolError:
                continue


def _join(folder: str, name: str) -> str:
    """As results show paths, in which a leading `~` would mean the user's home."""
    return name if folder == "." and not name.startswith("~") else f"{folder}/{name}"
