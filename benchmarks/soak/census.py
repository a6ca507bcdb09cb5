"""What the hubs hold while they are idle."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

_SLACK = 0.15
"""Of memory: an allocator keeps some of what was freed."""


class Census(NamedTuple):
    processes: int
    descriptors: int
    temp_files: int
    hub_mb: float
    children_mb: float
    """Pages that forked workers share count once for each of them."""

    @classmethod
    def take(cls, hubs: list[psutil.Process], temp: Path) -> "Census":
        processes, descriptors, memory = 0, 0, [0, 0]
        for hub in hubs:
            for each in (hub, *hub.children(recursive=True)):
                with suppress(psutil.NoSuchProcess):
                    info = each.memory_info()
                    memory[each is not hub] += info.rss - getattr(info, "shared", 0)
                    descriptors += each.num_fds()
                    processes += 1
        files = sum(1 for _ in temp.rglob("*"))
        return cls(processes, descriptors, files, *(round(each / 1e6, 1) for each in memory))

    def beyond(self, before: "Census") -> Iterator[str]:
        """Whatever has not returned to where it was."""
        for name, was, now in zip(self._fields, before, self, strict=True):
            slack = _SLACK if name.endswith("_mb") else 0
            if now > was * (1 + slack) or (name == "processes" and now < was):
                yield f"{name} went from {was} to {now}"
