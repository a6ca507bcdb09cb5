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
    loads: dict[str, _Load] = {
        HUB: partial(hub.load, "ums-calc", {**_NUMBERS, "operation": "add"}, _SUM)
    }
    for name, command in commands.items():
        stateless = bench.http([*command, "{port}"])
        clients = [stateless, stateless.another(session=True)]
        # A peer is measured in whichever revision of the protocol it is faster, once it is warm.
        ways = [partial(client.load, "add", _NUMBERS, _SUM) for client in clients]
        for way in ways:
            _rate(way)
        loads[name] = max(ways, key=_rate)

    rates = bench.alternate({name: partial(_rate, load) for name, load in loads.items()})
    yield Result(
        "Tool calls over HTTP, 32 connections", "calls/s", Faster(4), rates.pop(HUB), rates
    )
    times = bench.alternate({name: partial(_median, load) for name, load in loads.items()})
    yield Result("Median call time, one connection", "s", Within(0.5), times.pop(HUB), times)


def _rate(load: _Load) -> float:
    return len(load(32, _SECONDS)) / _SECONDS


def _median(load: _Load) -> float:
    return statistics.median(load(1, _SECONDS / 3))
