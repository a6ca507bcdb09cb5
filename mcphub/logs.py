"""The log: readable lines on the terminal, JSON lines in a file that several hubs can share.

Logging an event only queues it. Threads render and write in batches, so a slow disk or an
unread terminal never holds up a call.
"""

import gzip
import os
import shutil
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import structlog
from structlog.typing import EventDict, FilteringBoundLogger

from mcphub.codec import Json, encode
from mcphub.config.settings import MEGABYTE, Logging
from mcphub.config.storage import locked, private_folder
from mcphub.terminal import printable

Log = FilteringBoundLogger

_LEVELS = {"debug": 0, "info": 1, "warning": 2, "error": 3, "critical": 3}
_COLOURS = {"debug": "2", "info": "32", "warning": "33", "error": "31", "critical": "31"}
_BATCH_SECONDS = 0.02
_MOST_QUEUED = 50_000


class Logs:
    """`terminal` is the least level that is also written to standard error; None for none."""

    def __init__(self, home: Path, settings: Logging, terminal: str | None = None) -> None:
        self.settings = settings
        self.path = private_folder(home / "log") / "mcpserver.log"
        self.recent: deque[Json] = deque(maxlen=2000)
        """The latest events. The last of them is event number `count`."""
        self.count = 0
        self._terminal_level = _LEVELS[terminal] if terminal else len(_LEVELS)
        self._colour = os.isatty(2) and not os.environ.get("NO_COLOR")
        self._file = _Writer(self._to_file)
        self._terminal = _Writer(self._to_terminal)
        self.log: Log = structlog.wrap_logger(
            _Sink(self._queue),
            processors=[self._stamp],
            wrapper_class=structlog.make_filtering_bound_logger(0),
            context_class=dict,
        ).bind()

    def close(self) -> None:
        """Write what is queued."""
        self._file.close(10)
        self._terminal.close(0.5)

    def _stamp(self, _: object, level: str, event: EventDict) -> Any:
        if _LEVELS[level] < _LEVELS[self.settings.level]:
            raise structlog.DropEvent
        second, millisecond = divmod(time.time_ns() // 1_000_000, 1000)
        stamp = f"{_utc(second)}.{millisecond:03}Z"
        return ({"timestamp": stamp, "level": level, "event": event.pop("event"), **event},), {}

    def _queue(self, event: Json) -> None:
        self.count += 1
        self.recent.append(event)
        self._file.add(event)
        if _LEVELS[event["level"]] >= self._terminal_level:
            self._terminal.add(event)

    def _to_terminal(self, events: list[Json]) -> None:
        now = time.strftime("%H:%M:%S")
        lines = []
        for event in events:
            _, level, name, *values = event.values()
            label = f"\x1b[{_COLOURS[level]}m{level:7}\x1b[0m" if self._colour else f"{level:7}"
            fields = " ".join(map("{}={}".format, list(event)[3:], values))
            if not fields.isprintable():
                fields = printable(fields).replace("\n", "\n    | ")
            lines.append(f"{now} {label} {name} {fields}\n")
        with open(2, "wb", closefd=False) as terminal:
            terminal.write("".join(lines).encode(errors="replace"))

    def _to_file(self, events: list[Json]) -> None:
        data = b"\n".join([*map(encode, events), b""])
        # Opening for each batch, under the lock, means no hub ever writes to a rotated file.
        with locked(private_folder(self.path.parent) / "lock"):
            with open(self.path, "ab", opener=_private) as file:
                file.write(data)
                if file.tell() < self.settings.max_size_mb * MEGABYTE:
                    return
            second, rest = divmod(time.time_ns(), 10**9)
            stamp = time.strftime("%Y%m%d-%H%M%S", time.gmtime(second))
            self.path.rename(f"{self.path}.{stamp}-{rest:09}")
            self._compress()

    def _compress(self) -> None:
        for full in self.path.parent.glob(f"{self.path.name}.*[0-9]"):
            with (
                full.open("rb") as source,
                open(f"{full}.gz", "wb", opener=_private) as file,
                gzip.open(file, "wb", compresslevel=1) as target,
            ):
                shutil.copyfileobj(source, target, MEGABYTE)
            full.unlink()
        newest_first = sorted(self.path.parent.glob(f"{self.path.name}.*.gz"), reverse=True)
        for old in newest_first[self.settings.keep :]:
            old.unlink()


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


@lru_cache(maxsize=1)
def _utc(second: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(second))


class _Sink:
    """The logger that structlog wraps."""

    def __init__(self, queue: Callable[[Json], None]) -> None:
        self.debug = self.info = self.warning = self.error = self.critical = queue


class _Writer:
    """A thread that passes queued events to `write`. If it falls far behind, the oldest go."""

    def __init__(self, write: Callable[[list[Json]], None]) -> None:
        self._write = write
        self._events: deque[Json] = deque(maxlen=_MOST_QUEUED)
        self._wanted = threading.Event()
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._run, name="mcphub-log", daemon=True)
        self._thread.start()

    def add(self, event: Json) -> None:
        self._events.append(event)
        if not self._wanted.is_set():
            self._wanted.set()

    def close(self, seconds: float) -> None:
        self._closing.set()
        self._wanted.set()
        self._thread.join(seconds)

    def _run(self) -> None:
        closing = False
        while not closing:
            if not self._closing.is_set():
                self._wanted.wait()
            closing = self._closing.wait(_BATCH_SECONDS)
            self._wanted.clear()
            if events := [self._events.popleft() for _ in range(len(self._events))]:
                with suppress(OSError):  # A full disk or a closed terminal must not stop calls.
                    self._write(events)
