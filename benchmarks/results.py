"""Figures, their targets, and the table that shows them."""

import os
import platform
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import psutil

Unit = Literal["s", "calls/s", "MB", "bytes"]
"""Times are given in seconds, and shown in a unit that suits them."""
PEAK_MEMORY = "The plugin's peak memory for that (PSS, with ripgrep)"


@dataclass(frozen=True)
class Faster:
    """At least this many times as fast as the fastest peer."""

    times: float


@dataclass(frozen=True)
class Within:
    """At most this many times the best peer's time or size."""

    times: float


@dataclass(frozen=True)
class AtMost:
    """At most this figure, whatever the peers do."""

    figure: float


@dataclass(frozen=True)
class Result:
    work: str
    unit: Unit
    target: Faster | Within | AtMost
    ours: float
    peers: Mapping[str, float] = field(default_factory=dict)

    def cells(self) -> list[str]:
        rate = self.unit == "calls/s"
        ranked = sorted(self.peers.items(), key=lambda peer: peer[1], reverse=rate)
        cost = 0.0
        if ranked:
            cost = ranked[0][1] / self.ours if rate else self.ours / ranked[0][1]
        ratio = f"{cost:.2f}x as much" if ranked else ""
        match self.target:
            case Faster(times):
                ratio, target = f"{1 / cost:.2f}x as fast", f"{times:g}x as fast"
                hit = 1 / cost >= times
            case Within(times):
                target, hit = f"at most {times:g}x", cost <= times
            case AtMost(figure):
                target, hit = f"at most {show(figure, self.unit)}", self.ours <= figure
        peers = "; ".join(f"{name}: {show(figure, self.unit)}" for name, figure in ranked)
        return [
            self.work,
            show(self.ours, self.unit),
            peers,
            ratio,
            target,
            "hit" if hit else "miss",
        ]


def show(figure: float, unit: Unit) -> str:
    if unit != "s":
        return f"{figure:,.0f} {unit}"
    return f"{figure:.2f} s" if figure >= 0.9995 else f"{figure * 1000:.3g} ms"


def table(results: Iterable[Result]) -> str:
    rows = [["Work", "mcphub", "Peers", "Ratio", "Target", "Result"], ["---"] * 6]
    rows += [result.cells() for result in results]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def hardware(scratch: Path) -> str:
    """The machine, and the file system on which the inputs lay."""
    details = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", details.read_text() if details.exists() else "")
    disks = [each for each in psutil.disk_partitions(True) if scratch.is_relative_to(each[1])]
    disk = max(disks, key=lambda each: len(each.mountpoint))
    return (
        f"{model[1] if model else platform.machine()}, {os.cpu_count()} cores, "
        f"{psutil.virtual_memory().total / 2**30:.0f} GiB, {disk.fstype}, "
        f"{platform.system()} {platform.release()}, Python {platform.python_version()}."
    )
