"""What a row works with: a scratch folder, the hub, peers' processes, and taking turns."""

import json
import os
import signal
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, Self

import psutil

from benchmarks.clients import Client, HttpClient, Json, StdioClient
from benchmarks.peers import search_path

HUB = "mcphub"
"""The name of our side in `Bench.alternate`."""
MCPHUB = Path(sys.executable).with_name("mcphub")
TOKEN = "a-token-for-the-benchmarks-on-loopback"
Command = Sequence[str | Path]


class Bench:
    """Leaving the `with` block stops every process and removes every file that it made."""

    def __init__(self, rounds: int, scale: float) -> None:
        self.rounds = rounds
        self.scale = scale
        self._stack = ExitStack()
        scratch = self._stack.enter_context(tempfile.TemporaryDirectory(prefix="mcphub-bench-"))
        self.scratch = Path(scratch).resolve()
        self.root = self.scratch / "root"
        """The hub's one root."""
        self.root.mkdir()
        self._home = self.scratch / "home"
        self._home.mkdir(mode=0o700)
        self._errors = self.scratch / "stderr.txt"
        self.environment = {
            "PATH": search_path(),
            "HOME": str(self.scratch),
            "LANG": "C.UTF-8",
            "MCPHUB_HOME": str(self._home),
            "MCP_SERVER_AUTH_TOKEN": TOKEN,
            "FASTMCP_CHECK_FOR_UPDATES": "off",
        }

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        if failure and self._errors.exists():
            print(self._errors.read_text(errors="replace")[-2000:], file=sys.stderr)
        self._stack.close()

    def alternate(self, sides: Mapping[str, Callable[[], float]]) -> dict[str, float]:
        """Each side's median figure, over rounds in which they take turns, after one to warm up.

        A side does the work once, checks the answer, and returns what it measured.
        """
        figures: dict[str, list[float]] = {name: [] for name in sides}
        for _ in range(1 + self.rounds):
            for name, side in sides.items():
                figures[name].append(side())
        return {name: statistics.median(each[1:]) for name, each in figures.items()}

    def hub_stdio(self, settings: Json | None = None) -> StdioClient:
        """`mcphub stdio` with every installed plugin, and the defaults apart from `settings`."""
        return self.stdio(self._hub("stdio", settings))

    def hub_http(self, settings: Json | None = None) -> HttpClient:
        """The same for `mcphub serve`."""
        return self.http([*self._hub("serve", settings), "--port", "{port}"])

    def stdio(self, command: Command) -> StdioClient:
        """Start an MCP server on stdio."""
        return StdioClient(self._start(command, subprocess.PIPE))

    def http(self, command: Command, *, session: bool = False) -> HttpClient:
        """Start an MCP server at /mcp on loopback. `{port}` in the command becomes its port."""
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        process = self._start([str(part).replace("{port}", str(port)) for part in command])
        deadline = time.monotonic() + 60
        while process.poll() is None and time.monotonic() < deadline:
            with suppress(ConnectionRefusedError):
                return HttpClient(process, port, TOKEN, session=session)
            time.sleep(0.002)
        raise RuntimeError(f"{command} did not start listening.")

    def shell(self, script: str) -> str:
        """Run a script in the root, and return its output. `rg` is the one that the hub uses."""
        return self.output(["sh", "-ec", script])

    def output(self, command: Command) -> str:
        """Run a program in the root, and return its output."""
        return subprocess.check_output(
            command, cwd=self.root, env=self.environment, stdin=subprocess.DEVNULL, text=True
        )

    def _hub(self, command: str, settings: Json | None) -> Command:
        (self._home / "config.json").write_text(json.dumps(settings or {}))
        return [MCPHUB, command, "--root", self.root]

    def _start(self, command: Command, pipe: int = subprocess.DEVNULL) -> "subprocess.Popen[bytes]":
        with self._errors.open("ab") as errors:
            process = subprocess.Popen(
                command,
                cwd=self.scratch,
                env=self.environment,
                stdin=pipe,
                stdout=pipe,
                stderr=errors,
                start_new_session=True,
            )
        self._stack.callback(stop, process)
        return process


def stop(process: "subprocess.Popen[bytes]") -> None:
    """End a process that a `Bench` started, with those that it started."""
    if process.poll() is None:
        os.killpg(process.pid, signal.SIGTERM)
        try:
            process.wait(5)
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()


def timed(work: Callable[[], Any], right: Callable[[Any], object], repeat: int = 1) -> float:
    """The median seconds that `work` takes. Off the clock, `right` must accept each answer."""
    seconds = []
    for _ in range(repeat):
        started = time.perf_counter()
        answer = work()
        seconds.append(time.perf_counter() - started)
        if not right(answer):
            raise RuntimeError(f"Wrong answer: {str(answer)[:500]}")
    return statistics.median(seconds)


def megabytes(pid: int) -> float:
    """The proportional set size of a process and its descendants."""
    top, total = psutil.Process(pid), 0
    for process in [top, *top.children(recursive=True)]:
        with suppress(psutil.NoSuchProcess):
            total += process.memory_full_info().pss
    return total / 1e6


def peak_megabytes(hub: Client, plugin: str, work: Callable[[], object]) -> float:
    """The most that a plugin's processes hold while `work` runs."""
    workers = psutil.Process(hub.process.pid).children(recursive=True)
    worker = next(each for each in workers if each.name() == plugin)
    with ThreadPoolExecutor() as pool:
        call, peak = pool.submit(work), megabytes(worker.pid)
        while wait([call], timeout=0.005).not_done:
            peak = max(peak, megabytes(worker.pid))
        call.result()
    return peak
