"""The console in Chromium on a crowded hub: what it costs the calls, and how fast it answers."""

import json
import shutil
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import cast

from playwright.sync_api import Page, sync_playwright

from benchmarks.bench import HUB, Bench, timed
from benchmarks.clients import HttpClient
from benchmarks.results import AtMost, Result, Within
from benchmarks.servers import many_tools

_SECONDS = 3.0
_FLAGS = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]
_FLAGS += ["--disable-background-networking", "--disable-component-update"]
_DRAWN = {
    "tools": "li.tool",
    "servers": "li.server",
    "permissions": "li.permission",
    "sandbox": ".adder",
    "changes": "li.change",
    "chat": ".composer",
    "logs": ".lines time",
    "configuration": ".fields",
    "overview": "tbody tr",
}
"""What a page has once it is drawn."""
_LIVE = ("overview", "changes", "logs")
"""The pages that keep working while they are open."""
_UNTIL_PAINTED = """async ([name, drawn]) => {
    location.hash = `#/${name}`;
    do await new Promise(requestAnimationFrame); while (!document.querySelector(drawn));
    await new Promise(requestAnimationFrame);
    return true;
}"""


def run(bench: Bench) -> Iterator[Result]:
    if not (chromium := shutil.which("chromium")):
        raise RuntimeError("This row needs chromium on PATH.")
    tools, changes = max(1, int(1000 * bench.scale)), max(1, int(10_000 * bench.scale))
    server = {"command": sys.executable, "args": [many_tools.__file__, str(tools)]}
    hub = bench.hub_http({"mcpServers": {"many": server}})
    for number in range(changes):
        hub.call("ums-writefile", path=f"{number % 100}.txt", data=f"Version {number}\n")
    if len(hub.request("tools/list", {})["tools"]) < tools:
        raise RuntimeError("The server's tools are not listed.")
    secrets = json.loads(Path(bench.environment["MCPHUB_HOME"], "secrets.json").read_text())
    link = f"http://127.0.0.1:{cast(list[str], hub.process.args)[-1]}/#token={secrets['admin']}"

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium, args=_FLAGS).new_page()

        def rate(name: str | None) -> float:
            page.goto("about:blank")
            if name:
                page.goto(link)
                page.wait_for_selector(_DRAWN["overview"])
                _open(page, name)
            page.wait_for_timeout(500)  # The cost is that of staying open, not of loading.
            return _rate(hub, _SECONDS)

        sides: dict[str, Callable[[], float]] = {"no console": partial(rate, None)}
        rates = bench.alternate(sides | {name: partial(rate, name) for name in _LIVE})
        for name in _LIVE:
            work = f"Tool calls over HTTP with the console's {name} page open"
            alone = {"no console": rates["no console"]}
            yield Result(work, "calls/s", Within(1.05), rates[name], alone)

        slowest = bench.alternate({HUB: partial(_slowest_page, page, hub)})[HUB]
        work = f"Slowest console page under that load, with {tools:,} tools and {changes:,} changes"
        yield Result(work, "s", AtMost(0.5), slowest)


def _rate(hub: HttpClient, seconds: float) -> float:
    numbers = {"a": 1200.25, "b": 34.25, "operation": "add"}
    return len(hub.load("ums-calc", numbers, b'"result":1234.5', 32, seconds)) / seconds


def _open(page: Page, name: str) -> object:
    return page.evaluate(_UNTIL_PAINTED, [name, _DRAWN[name]])


def _slowest_page(page: Page, hub: HttpClient) -> float:
    done = threading.Event()

    def keep_busy() -> None:
        while not done.is_set():
            _rate(hub, 0.5)

    with ThreadPoolExecutor() as pool:
        load = pool.submit(keep_busy)
        try:
            return max(timed(partial(_open, page, name), bool) for name in _DRAWN)
        finally:
            done.set()
            load.result()
