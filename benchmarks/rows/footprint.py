"""What it costs to have the hub at all: start-up time, memory, and room in a model's context."""

import time
from collections.abc import Callable, Iterator
from functools import partial

from msgspec.json import encode

from benchmarks import peers
from benchmarks.bench import HUB, MCPHUB, Bench, megabytes, stop, timed
from benchmarks.clients import Client
from benchmarks.results import AtMost, Result, Within

# Without these, ums-delete, ums-fetch and ums-writing list no tools. None of them is called.
_EVERY_PLUGIN = {
    "permissions": {"allowDeleteFiles": True, "allowNetworkAccess": True},
    "llm": {"provider": "ollama", "model": "unused"},
}
_ONE_TOOL_OF_EACH = {
    *("ums-calc", "ums-readfile", "ums-listdir", "ums-createdir", "ums-writefile", "search_files"),
    *("analyze_logs", "replace_text", "organize_files", "delete_file", "compress_files"),
    *("fetch_external_data", "watch_files", "generate_template"),
}


def run(bench: Bench) -> Iterator[Result]:
    usage = partial(timed, lambda: bench.output([MCPHUB, "--help"]), lambda text: "serve" in text)
    yield Result("`mcphub --help`", "s", AtMost(0.1), bench.alternate({HUB: usage})[HUB])

    ours = _size(bench.hub_stdio())
    theirs = {"filesystem server": _size(bench.stdio(peers.filesystem_server(bench.root)))}
    yield Result("`tools/list` with the default tools", "bytes", AtMost(13_000), ours, theirs)

    sdk = peers.python_sdk()
    starts: dict[str, tuple[Callable[[], Client], Callable[[], Client]]] = {
        "stdio": (lambda: bench.hub_stdio(_EVERY_PLUGIN), lambda: bench.stdio(sdk)),
        "HTTP": (lambda: bench.hub_http(_EVERY_PLUGIN), lambda: bench.http([*sdk, "{port}"])),
    }
    for transport, (start_hub, start_sdk) in starts.items():
        times = bench.alternate(
            {
                HUB: partial(_start_time, start_hub, _ONE_TOOL_OF_EACH),
                "Python SDK with one tool": partial(_start_time, start_sdk, {"add"}),
            }
        )
        work = f"Start until every bundled plugin is listed, {transport}"
        yield Result(work, "s", Within(0.7), times.pop(HUB), times)

    ours = _memory(bench.hub_http(_EVERY_PLUGIN), _ONE_TOOL_OF_EACH)
    proxy = bench.http([*peers.fastmcp(), "{port}", *sdk])
    theirs = {"FastMCP proxying one server": _memory(proxy, {"add"})}
    yield Result("Memory with every bundled plugin (PSS)", "MB", AtMost(130), ours, theirs)


def _listed(client: Client, expected: set[str]) -> Client:
    names = {tool["name"] for tool in client.request("tools/list", {})["tools"]}
    if missing := expected - names:
        raise RuntimeError(f"Not listed: {', '.join(sorted(missing))}")
    return client


def _start_time(start: Callable[[], Client], expected: set[str]) -> float:
    started = time.perf_counter()
    client = _listed(start(), expected)
    seconds = time.perf_counter() - started
    stop(client.process)
    return seconds


# Each server is stopped once measured: while it ran, it would share pages with the next one.
def _size(client: Client) -> float:
    size = len(encode(client.request("tools/list", {})))
    stop(client.process)
    return size


def _memory(client: Client, expected: set[str]) -> float:
    size = megabytes(_listed(client, expected).process.pid)
    stop(client.process)
    return size
