"""A small tool call over HTTP: how many a second, and how long one takes."""

import statistics
from collections.abc import Callable, Iterator
from functools import partial

from benchmarks import peers
from benchmarks.bench import HUB, Bench
from benchmarks.results import Faster, Result, Within

_NUMBERS = {"a": 1200.25, "b": 34.25}
_SUM = b'"result":1234.5'
_SECONDS = 1.0
_Load = Callable[[int, float], list[float]]


def run(bench: Bench) -> Iterator[Result]:
    commands = {
        "Python SDK 2.4.1": peers.python_sdk(),
        "TypeScript SDK 2.6": peers.typescript_sdk(),
        "FastMCP 4.2": peers.fastmcp(),
    }
    hub = bench.hub_http()
    # The stateless revision, and the older ones in which a peer can keep its server for a session.
    stateless = {name: bench.http([*command, "{port}"]) for name, command in commands.items()}
    in_session = {name: client.another(session=True) for name, client in stateless.items()}
    for way, ours, theirs in (
        ("stateless", hub, stateless),
        ("in a session", hub.another(session=True), in_session),
    ):
        loads: dict[str, _Load] = {
            HUB: partial(ours.load, "ums-calc", {**_NUMBERS, "operation": "add"}, _SUM),
            **{name: partial(each.load, "add", _NUMBERS, _SUM) for name, each in theirs.items()},
        }
        rates = bench.alternate({name: partial(_rate, load) for name, load in loads.items()})
        work = f"Tool calls over HTTP, 32 connections, {way}"
        yield Result(work, "calls/s", Faster(4), rates.pop(HUB), rates)
        times = bench.alternate({name: partial(_median, load) for name, load in loads.items()})
        work = f"Median call time, one connection, {way}"
        yield Result(work, "s", Within(0.5), times.pop(HUB), times)


def _rate(load: _Load) -> float:
    return len(load(32, _SECONDS)) / _SECONDS


def _median(load: _Load) -> float:
    return statistics.median(load(1, _SECONDS / 3))
