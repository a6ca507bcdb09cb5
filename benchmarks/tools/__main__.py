"""Print each case's median time over HTTP, stdio, the WebSocket and `mcphub call`."""

import argparse
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

from msgspec.json import decode, encode
from websockets.sync.client import connect

from benchmarks.bench import MCPHUB, TOKEN, Bench
from benchmarks.clients import Json
from benchmarks.results import hardware, show
from benchmarks.tools.cases import Case, cases
from benchmarks.tools.service import service

Call = Callable[..., Json]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.tools")
    parser.add_argument("tools", nargs="*", metavar="TOOL", help="time only these")
    parser.add_argument("--rounds", type=int, default=3, help="calls to time (default 3)")
    options = parser.parse_args()
    with Bench(options.rounds, 1) as bench, service() as url, ExitStack() as stack:
        settings = {
            "permissions": {"allowDeleteFiles": True, "allowNetworkAccess": True},
            "plugins": {"ums-fetch": {"baseUrl": url}},
            "llm": {"provider": "openai-compatible", "model": "instant", "baseUrl": url},
        }
        http = bench.hub_http(settings)
        interfaces = {
            "HTTP": http.call,
            "stdio": bench.hub_stdio(settings).call,
            "WebSocket": _over_websocket(http.port, stack),
            "`mcphub call`": _by_command(bench),
        }
        print(f"| Tool | Input | {' | '.join(interfaces)} |\n|{' --- |' * 6}")
        for case in cases(bench.root):
            if not options.tools or case.tool in options.tools:
                times = [_median(case, each, http.call, bench) for each in interfaces.values()]
                cells = [f"`{case.tool}`", case.input, *(show(each, "s") for each in times)]
                print(f"| {' | '.join(cells)} |", flush=True)
        print(f"\n{hardware(bench.scratch)}")


def _median(case: Case, call: Call, aside: Call, bench: Bench) -> float:
    """Off the clock, each change is undone, so that every call finds the same files."""
    seconds = []
    for _ in range(1 + bench.rounds):
        if case.first:
            aside(case.first.tool, **case.first.arguments)
        started = time.perf_counter()
        answer = call(case.tool, **case.arguments)
        seconds.append(time.perf_counter() - started)
        if not case.right(answer):
            sys.exit(f"Wrong answer from {case.tool} for {case.input}: {str(answer)[:500]}")
        if answer.get("change") and not case.first:
            aside("undo", change=answer["change"])
    return statistics.median(seconds[1:])


def _over_websocket(port: int, stack: ExitStack) -> Call:
    address = f"ws://127.0.0.1:{port}/?token={TOKEN}"
    socket = stack.enter_context(connect(address, proxy=None, compression=None, max_size=None))

    def call(tool: str, /, **arguments: Any) -> Json:
        socket.send(encode({"type": "tool_call", "tool": tool, "args": arguments}), text=True)
        while (reply := decode(socket.recv()))["type"] == "manifest":
            pass
        result: Json = reply.get("result", reply)
        return result

    return call


def _by_command(bench: Bench) -> Call:
    def call(tool: str, /, **arguments: Any) -> Json:
        command = [str(MCPHUB), "call", "--root", str(bench.root), tool, "-"]
        done = subprocess.run(
            command, input=encode(arguments), env=bench.environment, capture_output=True
        )
        if done.returncode:
            sys.exit(f"{tool} failed: {done.stderr.decode()}")
        return {"text": done.stdout.decode()} if tool == "ums-readfile" else decode(done.stdout)

    return call


if __name__ == "__main__":
    main()
