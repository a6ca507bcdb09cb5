"""Counts of calls, errors and latency, and their Prometheus text."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import accumulate

from mcphub.sources.source import Source

BUCKETS = (0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1, 5, 15, 60)
"""Upper bounds in seconds. One more bucket takes the rest."""


class ToolCounts:
    __slots__ = ("buckets", "calls", "errors", "seconds")

    def __init__(self) -> None:
        self.calls = self.errors = 0
        self.seconds = 0.0
        self.buckets = [0] * (len(BUCKETS) + 1)


class Metrics:
    def __init__(self) -> None:
        self.tools: dict[str, ToolCounts] = defaultdict(ToolCounts)

    def count(self, tool: str, seconds: float, failed: bool) -> None:
        counts = self.tools[tool]
        counts.calls += 1
        counts.errors += failed
        counts.seconds += seconds
        counts.buckets[bisect_left(BUCKETS, seconds)] += 1

    def exposition(self, sources: Iterable[Source], in_flight: int) -> str:
        return "".join(f"{line}\n" for line in self._lines(list(sources), in_flight))

    def _lines(self, sources: list[Source], in_flight: int) -> Iterator[str]:
        tools = [(_label("tool", name), counts) for name, counts in sorted(self.tools.items())]
        yield "# TYPE mcphub_calls_total counter"
        yield from (f"mcphub_calls_total{{{tool}}} {counts.calls}" for tool, counts in tools)
        yield "# TYPE mcphub_call_errors_total counter"
        yield from (f"mcphub_call_errors_total{{{tool}}} {counts.errors}" for tool, counts in tools)
        yield "# TYPE mcphub_call_seconds histogram"
        for tool, counts in tools:
            for bound, count in zip((*BUCKETS, "+Inf"), accumulate(counts.buckets), strict=True):
                yield f'mcphub_call_seconds_bucket{{{tool},le="{bound}"}} {count}'
            yield f"mcphub_call_seconds_sum{{{tool}}} {counts.seconds}"
            yield f"mcphub_call_seconds_count{{{tool}}} {counts.calls}"
        yield "# TYPE mcphub_calls_in_flight gauge"
        yield f"mcphub_calls_in_flight {in_flight}"
        labelled = [(_label("source", each.name), each) for each in sources]
        yield "# TYPE mcphub_process_restarts_total counter"
        yield from (f"mcphub_process_restarts_total{{{key}}} {s.restarts}" for key, s in labelled)
        yield "# TYPE mcphub_source_up gauge"
        yield from (f"mcphub_source_up{{{key}}} {s.state == 'ready':d}" for key, s in labelled)


def _label(name: str, value: str) -> str:
    escaped = value.replace("\\", r"\\").replace('"', r"\"").replace("\n", r"\n")
    return f'{name}="{escaped}"'
