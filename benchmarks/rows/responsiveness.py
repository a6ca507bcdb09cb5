"""How long small calls wait while another client has the hub do something large."""

import itertools
import statistics
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from benchmarks.bench import HUB, Bench, timed
from benchmarks.clients import Client
from benchmarks.inputs import NEEDLE, access_log, source_tree
from benchmarks.results import AtMost, Result

_SECONDS = 2.0
_INTERVAL = 0.005


def run(bench: Bench) -> Iterator[Result]:
    count = len(source_tree(bench.root / "tree", bench.scale).with_needle)
    log = bench.root / "access.log"
    access_log(log, bench.scale)
    with log.open() as lines:
        number, last = max(enumerate(lines, 1))
    (bench.root / "note.txt").write_text("A note")
    hub = bench.hub_http()
    busy = hub.another()
    words = (f"{NEEDLE}_{version}" for version in itertools.count())
    replacements = itertools.pairwise(itertools.chain([NEEDLE], words))

    def search() -> bool:
        found = busy.call("search_files", query=NEEDLE, by="content", path="tree")
        return bool(found["total"] == count)

    def replace() -> bool:
        old, new = next(replacements)
        done = busy.call("replace_text", search=old, replace=new, path="tree")
        return bool(done["files_changed"] == count)

    def read() -> bool:
        return bool(busy.call("ums-readfile", path=log.name, offset=number)["text"] == last)

    for large in (search, replace, read):
        figure = bench.alternate({HUB: partial(_percentile, hub, large)})[HUB]
        work = f"99th percentile of small calls during a large {large.__name__}"
        yield Result(work, "s", AtMost(0.01), figure)


def _percentile(hub: Client, large: Callable[[], bool]) -> float:
    """Small reads fall due at a steady rate, and each is timed from then.

    Timed from when it is sent, a long stall would count as one slow call among many.
    """
    due = time.perf_counter()
    end, waits = due + _SECONDS, []

    def keep_busy() -> None:
        while time.perf_counter() < end:
            timed(large, bool)

    with ThreadPoolExecutor() as pool:
        work = pool.submit(keep_busy)
        while not work.done():
            time.sleep(max(0, due - time.perf_counter()))
            timed(lambda: hub.call("ums-readfile", path="note.txt")["text"], "A note".__eq__)
            waits.append(time.perf_counter() - due)
            due += _INTERVAL
        work.result()
    return statistics.quantiles(waits, n=100, method="inclusive")[-1]
