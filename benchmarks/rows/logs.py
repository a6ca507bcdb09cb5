"""Counting and grouping the 404s of a large access log."""

from collections.abc import Iterator

from benchmarks.bench import HUB, Bench, peak_megabytes, timed
from benchmarks.clients import Json
from benchmarks.inputs import access_log
from benchmarks.results import PEAK_MEMORY, AtMost, Faster, Result

_AWK = "LC_ALL=C awk '$9 == 404 { n[$7]++ } END { for (p in n) print p, n[p] }' access.log"


def run(bench: Bench) -> Iterator[Result]:
    missing = access_log(bench.root / "access.log", bench.scale)
    hub = bench.hub_stdio()

    def analyze() -> Json:
        return hub.call("analyze_logs", path="access.log", status="404", group_by="path")

    def hub_is_right(answer: Json) -> bool:
        groups = answer["groups"]
        return (
            answer["count"] == missing.total()
            and groups[0]["count"] == max(missing.values())
            and all(missing[group["value"]] == group["count"] for group in groups)
        )

    def awk_is_right(output: str) -> bool:
        return {path: int(count) for path, count in map(str.split, output.splitlines())} == missing

    times = bench.alternate(
        {
            HUB: lambda: timed(analyze, hub_is_right),
            "awk": lambda: timed(lambda: bench.shell(_AWK), awk_is_right),
        }
    )
    work = f"Count and group the 404s of a {190 * bench.scale:,.0f} MB access log"
    yield Result(work, "s", Faster(2), times.pop(HUB), times)

    peak = peak_megabytes(hub, "ums-logs", lambda: timed(analyze, hub_is_right))
    yield Result(PEAK_MEMORY, "MB", AtMost(100), peak)
