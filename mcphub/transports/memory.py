"""Giving memory back once a burst of work is over."""

import asyncio
import gc
from collections.abc import Callable

from mcphub.hub.hub import Hub
from mcphub.linux.heap import trim_heap

_QUIET_SECONDS = 2.0


async def release_when_idle(hub: Hub, traffic: Callable[[], object] = lambda: None) -> None:
    """Runs until cancelled. `traffic` gives another value whenever a transport has been active.

    Python collects cycles by their number, not their size, and only while it allocates: an idle
    hub would keep the buffers of its last connections for good.
    """
    released = seen = None
    while True:
        await asyncio.sleep(_QUIET_SECONDS)
        calls = sum(each.calls for each in hub.calls.metrics.tools.values())
        before, seen = seen, (calls, traffic())
        if before == seen != released:
            released = seen
            gc.collect()
            trim_heap()
