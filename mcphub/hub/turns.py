"""Whose turn it is to change a file, so that calls which collide all succeed in the end."""

import asyncio
import fcntl
import os
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO
from weakref import WeakValueDictionary

from mcphub.changes.editor import Overtaken
from mcphub.codec import Json

_PLANS_AMONG_OTHERS = 3
_PLANS_ALONE = 50
_POLL_SECONDS = 0.002
_MOST_POLLS = 1000


class Turns:
    """Calls on one path take turns, so that each builds on the last one's result.

    Where two still collide, by another spelling or from another hub, the loser plans again. One
    that keeps losing locks a file, and until it has won, no hub on this home begins a change.
    """

    def __init__(self, journal: Path) -> None:
        self._queues: WeakValueDictionary[tuple[str, ...], asyncio.Lock] = WeakValueDictionary()
        self._path = journal / "turn.lock"
        self._gate = self._open()

    def close(self) -> None:
        self._gate.close()

    async def take(
        self, key: tuple[str, ...], attempt: Callable[[], Awaitable[Json]], *, repeatable: bool
    ) -> Json:
        """The result of `attempt`, which plans and applies a change."""
        async with self._queues.setdefault(key, asyncio.Lock()):
            await _lock(self._gate, fcntl.LOCK_SH)
            fcntl.flock(self._gate, fcntl.LOCK_UN)
            if not repeatable:
                return await attempt()
            for _ in range(_PLANS_AMONG_OTHERS):
                with suppress(Overtaken):
                    return await attempt()
            with self._open() as claim:
                await _lock(claim, fcntl.LOCK_EX)
                for _ in range(_PLANS_ALONE):  # Calls that had begun can still come first.
                    with suppress(Overtaken):
                        return await attempt()
                return await attempt()

    def _open(self) -> BinaryIO:
        return open(os.open(self._path, os.O_RDWR | os.O_CREAT, 0o600), "rb", buffering=0)


async def _lock(file: BinaryIO, kind: int) -> None:
    """Wait for the lock, but not for long: its holder's plugin may hang, and no file needs it."""
    for _ in range(_MOST_POLLS):
        with suppress(BlockingIOError):
            fcntl.flock(file, kind | fcntl.LOCK_NB)
            return
        await asyncio.sleep(_POLL_SECONDS)
