"""A third-party server behind the hub: calls relayed to it, and listing and searching its tools."""

import sys
from collections.abc import Callable, Iterator
from functools import partial

from benchmarks import peers
from benchmarks.bench import HUB, Bench, stop, timed
from benchmarks.clients import HttpClient, Json
from benchmarks.results import AtMost, Faster, Result
from benchmarks.servers import many_tools

_SECONDS = 1.0
_WARM_UPS = 4  # Node.js takes some 10,000 calls to reach its full speed.
_QUERY = "create a new invoice for department 16"


def run(bench: Bench) -> Iterator[Result]:
    yield _calls(bench)
    yield from _many(bench, max(20, int(1000 * bench.scale)))


def _calls(bench: Bench) -> Result:
    server = [sys.executable, many_tools.__file__, "1"]
    address = ["--host", "127.0.0.1", "--port", "{port}"]
    npm = peers.npm("mcp-proxy", "mcp-proxy@6.11.8") / "node_modules/.bin/mcp-proxy"
    pypi = peers.pypi("mcp-proxy-pypi", "mcp-proxy==0.13.0", *peers.FAST_HTTP) / "mcp-proxy"
    node = bench.http(["node", npm, *address, "--no-eventStore", "--", *server])
    python = [str(pypi), *address, "--log-level", "ERROR"]
    # A peer is measured in whichever of its ways is faster, once it is warm.
    ways = {
        "npm mcp-proxy 6.11": [node, node.another(session=True)],
        "PyPI mcp-proxy 0.13": [
            bench.http([*python, mode, "--", *server], session=True)
            for mode in ("--stateless", "--no-stateless")
        ],
    }
    hub = bench.hub_http(_settings(1))
    sides: dict[str, Callable[[], float]] = {HUB: partial(_rate, hub)}
    for name, clients in ways.items():
        for client in clients * _WARM_UPS:
            _rate(client)
        sides[name] = partial(_rate, max(clients, key=_rate))
    rates = bench.alternate(sides)
    stop(hub.process)
    work = "Calls relayed to a stdio server, 32 connections"
    return Result(work, "calls/s", Faster(3), rates.pop(HUB), rates)


def _many(bench: Bench, count: int) -> Iterator[Result]:
    def is_whole(listing: Json) -> bool:
        return {each["name"] for each in listing["tools"]} >= names

    def is_best(found: Json) -> bool:
        return bool(found["tools"][0]["name"] == "create_invoice_16")

    names = {each["name"] for each in many_tools.tools(count)}
    # One client that searches makes find_tools available to all.
    hub = bench.hub_http(_settings(count) | {"clients": {"searching": {"discovery": "search"}}})
    hub.call("get_invoice_0", id="ready")
    times = bench.alternate(
        {
            "List": partial(timed, partial(hub.request, "tools/list", {}), is_whole, 20),
            "Search": partial(timed, partial(hub.call, "find_tools", query=_QUERY), is_best, 20),
        }
    )
    for verb, seconds in times.items():
        yield Result(f"{verb} {count:,} tools of a server", "s", AtMost(0.020), seconds)


def _settings(count: int) -> Json:
    entry = {"command": sys.executable, "args": [many_tools.__file__, str(count)], "prefix": ""}
    return {"mcpServers": {"many": entry}}


def _rate(client: HttpClient) -> float:
    calls = client.load("get_invoice_0", {"id": "A-1234"}, b'"text":"A-1234"', 32, _SECONDS)
    return len(calls) / _SECONDS
