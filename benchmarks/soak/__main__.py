"""`python -m benchmarks.soak`: exits with 1 unless every answer, write and resource is right."""

import asyncio
import gzip
import json
import socket
import sys
import time
from collections import Counter
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path

import click
import psutil
import uvloop

from benchmarks.bench import MCPHUB, Bench
from benchmarks.soak import links
from benchmarks.soak.census import Census
from benchmarks.soak.crowd import Crowd
from benchmarks.soak.trouble import CALL_SECONDS, Trouble, write_settings
from benchmarks.soak.work import Work

_LEAST_WARM_UP_SECONDS = 20
_QUIET_SECONDS = CALL_SECONDS + 10
"""Time for a hub to drop stalled readers and give memory back."""
_SETTLE_SECONDS = 60
_LOGGED_FAULTS = ("internal_error", "tool_crashed", "http_error", "recovery_failed")


@click.command()
@click.option("--seconds", default=600, show_default=True, help="How long, after a warm-up.")
@click.option("--clients", default=200, show_default=True, type=click.IntRange(6))
@click.option("--rate", default=150, show_default=True, help="Calls a second, in all.")
def main(seconds: int, clients: int, rate: int) -> None:
    """Call over every transport while killing processes, stalling and rewriting the settings."""
    warm_up = max(_LEAST_WARM_UP_SECONDS, seconds // 10)
    whole = warm_up + seconds + 2 * _QUIET_SECONDS
    print(f"{clients} clients for {seconds} s; about {whole} s with the warm-up.", flush=True)
    with Bench(rounds=0, scale=1) as bench:
        problems = uvloop.run(_soak(bench, warm_up, seconds, clients, rate))
    for problem in problems[:50]:
        print(f"FAILED: {problem}")
    print(f"{len(problems)} problems." if problems else "Passed.")
    sys.exit(bool(problems))


async def _soak(bench: Bench, warm_up: int, seconds: int, clients: int, rate: int) -> list[str]:
    home, temp = Path(bench.environment["MCPHUB_HOME"]), bench.scratch / "temp"
    temp.mkdir()
    bench.environment["TMPDIR"] = str(temp)
    write_settings(home)
    work = Work(bench.root)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    async with AsyncExitStack() as stack:
        serving = await stack.enter_async_context(_hub(bench, "serve", f"--port={port}"))
        piped = await stack.enter_async_context(_hub(bench, "stdio"))
        stdio = await stack.enter_async_context(links.stdio(piped))
        hubs = [psutil.Process(each.pid) for each in (serving, piped)]
        await _until_listening(serving)
        crowd = Crowd(work, f"http://127.0.0.1:{port}", stdio, clients, rate)
        trouble = Trouble(hubs, home, port)
        stack.callback(trouble.close)

        # Modules load on first use and allocators grow to fit, so the baseline follows a round.
        await asyncio.gather(crowd.run(warm_up), trouble.run(warm_up))
        await asyncio.sleep(_QUIET_SECONDS)
        before = Census.take(hubs, temp)
        print(f"Before: {before}", flush=True)
        await asyncio.gather(crowd.run(seconds), trouble.run(seconds))
        await asyncio.sleep(_QUIET_SECONDS)
        deadline = time.monotonic() + _SETTLE_SECONDS
        while any((after := Census.take(hubs, temp)).beyond(before)):
            if time.monotonic() > deadline:
                break
            await asyncio.sleep(1)
        print(f"After:  {after}")
    _report(crowd, trouble, work)
    return [
        *crowd.problems(),
        *work.audit(),
        *after.beyond(before),
        *(f"{name} never took place" for name, times in trouble.done.items() if not times),
        *(f"a hub exited with {each.returncode}" for each in (serving, piped) if each.returncode),
        *(f"{each.name} was left in the temp folder" for each in temp.iterdir()),
        *(f"{times} x {fault}" for fault, times in Counter(_logged_faults(bench, home)).items()),
    ]


@asynccontextmanager
async def _hub(bench: Bench, *arguments: str) -> AsyncIterator[asyncio.subprocess.Process]:
    with (bench.scratch / "terminal.txt").open("ab") as terminal:
        process = await asyncio.create_subprocess_exec(
            MCPHUB,
            *arguments,
            f"--root={bench.root}",
            cwd=bench.scratch,
            env=bench.environment,
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            stderr=terminal,
            limit=2**24,
        )
    try:
        yield process
    finally:
        with suppress(ProcessLookupError):
            process.terminate()
            try:
                await asyncio.wait_for(process.wait(), 30)
            except TimeoutError:
                process.kill()
        await process.wait()


async def _until_listening(hub: asyncio.subprocess.Process) -> None:
    assert hub.stdout
    await asyncio.wait_for(hub.stdout.readuntil(b"is running"), 60)


def _logged_faults(bench: Bench, home: Path) -> Iterator[str]:
    for path in (home / "log").glob("mcpserver.log*"):
        data = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        for event in map(json.loads, data.splitlines()):
            if event["event"] in _LOGGED_FAULTS:
                yield f"logged: {json.dumps(event | {'timestamp': ''})[-1500:]}"
    # The event loop prints what escapes a callback or a task.
    terminal = (bench.scratch / "terminal.txt").read_text(errors="replace")
    for printed in terminal.split("\nTraceback")[1:]:
        yield f"printed: Traceback{printed[:1500]}"


def _report(crowd: Crowd, trouble: Trouble, work: Work) -> None:
    calls, right = crowd.calls.total() // 2, crowd.right.total() // 2
    seconds, job = crowd.slowest
    print(f"{calls:,} calls, {right:,} right answers; the slowest ({job}) took {seconds:.1f} s.")
    print(f"{work.acknowledged:,} acknowledged writes; {crowd.vanished:,} clients vanished.")
    print(", ".join(f"{times} x {name}" for name, times in trouble.done.items()))
    for error, times in crowd.errors.most_common():
        print(f"{times:6} x {error}")


main()
