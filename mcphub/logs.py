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
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import starmap
from pathlib import Path
from typing import Generic, TypeVar, cast

import structlog
from structlog.typing import EventDict

from mcphub.codec import Json, encode
from mcphub.config.settings import MEGABYTE, Logging
from mcphub.config.storage import locked, private_folder
from mcphub.terminal import printable

_T = TypeVar("_T")
_Queued = tuple[float, str, str, Json]
"""An event's time, level, name and fields."""

_LEVELS = {"debug": 0, "info": 1, "warning": 2, "error": 3}
_COLOURS = {"debug": "2", "info": "32", "warning": "33", "error": "31"}
_BATCH_SECONDS = 0.02
_MOST_QUEUED = 50_000
_MOST_UNSHOWN_BATCHES = 500
_MOST_RECENT = 2000


class Log(structlog.BoundLoggerBase):
    """Takes a fixed event name, and fields that nothing changes afterwards.

    Its processors run later, on the writer's thread: a batch costs half of what its events would
    cost one by one.
    """

    _logger: "_Writer[_Queued]"

    def debug(self, event: str, **fields: object) -> None:
        self._logger.add((time.time(), "debug", event, fields))

    def info(self, event: str, **fields: object) -> None:
        self._logger.add((time.time(), "info", event, fields))

    def warning(self, event: str, **fields: object) -> None:
        self._logger.add((time.time(), "warning", event, fields))

    def error(self, event: str, **fields: object) -> None:
        self._logger.add((time.time(), "error", event, fields))

    def as_json(self, moment: float, level: str, event: str, fields: Json) -> bytes:
        head = {"timestamp": moment, "level": level, "event": event}
        (line,), _ = self._process_event(level, None, head | fields)
        return cast(bytes, line)


class Logs:
    """`terminal` is the least level that is also written to standard error; None for none."""

    def __init__(self, home: Path, settings: Logging, terminal: str | None = None) -> None:
        self.settings = settings
        self.path = private_folder(home / "log") / "mcpserver.log"
        self.recent: tuple[int, list[bytes]] = 0, []
        """How many events there have been, and the latest of them as JSON."""
        self._labels = {
            level: f"\x1b[{_COLOURS[level]}m{level:7}\x1b[0m" if _has_colour() else f"{level:7}"
            for level, rank in _LEVELS.items()
            if terminal and rank >= _LEVELS[terminal]
        }
        self._terminal = _Writer(_to_terminal, _MOST_UNSHOWN_BATCHES)
        self._file = _Writer(self._write, _MOST_QUEUED)
        self.log = Log(self._file, [_render], {})

    def close(self) -> None:
        """Write what is queued."""
        self._file.close(10)
        self._terminal.close(0.5)

    def _write(self, events: list[_Queued]) -> None:
        least = _LEVELS[self.settings.level]
        if not (events := [event for event in events if _LEVELS[event[1]] >= least]):
            return
        lines = list(starmap(self.log.as_json, events))
        count, recent = self.recent
        self.recent = count + len(lines), (recent + lines)[-_MOST_RECENT:]
        if text := "".join(self._readable(events)):
            self._terminal.add(text)
        self._to_file(lines)

    def _readable(self, events: list[_Queued]) -> Iterator[str]:
        now = time.strftime("%H:%M:%S")
        for _, level, name, fields in events:
            if label := self._labels.get(level):
                text = " ".join([f"{key}={value}" for key, value in fields.items()])
                if not text.isprintable():
                    text = printable(text).replace("\n", "\n    | ")
                yield f"{now} {label} {name} {text}\n"

    def _to_file(self, lines: list[bytes]) -> None:
        data = b"\n".join([*lines, b""])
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


def _has_colour() -> bool:
    return os.isatty(2) and not os.environ.get("NO_COLOR")


def _to_terminal(texts: list[str]) -> None:
    with open(2, "wb", closefd=False) as terminal:
        terminal.write("".join(texts).encode(errors="replace"))


def _render(_: object, __: str, event: EventDict) -> bytes:
    event["timestamp"] = _utc(int(event["timestamp"] * 1000))
    return encode(event)


@lru_cache(maxsize=1)
def _utc(milliseconds: int) -> str:
    second, rest = divmod(milliseconds, 1000)
    return time.strftime(f"%Y-%m-%dT%H:%M:%S.{rest:03}Z", time.gmtime(second))


class _Writer(Generic[_T]):
    """A thread that passes queued events to `write`. Past `most` waiting, the oldest go."""

    def __init__(self, write: Callable[[list[_T]], None], most: int) -> None:
        self._write = write
        self._events: deque[_T] = deque(maxlen=most)
        self._wanted = threading.Event()
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._run, name="mcphub-log", daemon=True)
        self._thread.start()

    def add(self, event: _T) -> None:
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
