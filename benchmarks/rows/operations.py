"""An operation of many small file changes, and the one undo that reverts it."""

from collections.abc import Iterator

from benchmarks.bench import Bench, timed
from benchmarks.results import AtMost, Result

_EDIT = {
    "tool": "edit_file",
    "for_each": "inputs.paths",
    "args": {"path": {"$from": "item"}, "edits": [{"old": "draft", "new": "final"}]},
}


def run(bench: Bench) -> Iterator[Result]:
    paths = [bench.root / f"{n // 100}/{n}.txt" for n in range(round(2000 * bench.scale))]
    for path in paths:
        path.parent.mkdir(exist_ok=True)
        path.write_text("draft\n")
    hub, inputs = bench.hub_stdio(), {"paths": list(map(str, paths))}

    def all_hold(text: str) -> bool:
        return all(path.read_text() == text for path in paths)

    times = bench.alternate(
        {
            "run": lambda: timed(
                lambda: hub.call("run_operation", name="finalise", steps=[_EDIT], inputs=inputs),
                lambda _: all_hold("final\n"),
            ),
            "undo": lambda: timed(lambda: hub.call("undo"), lambda _: all_hold("draft\n")),
        }
    )
    target = AtMost(10 * bench.scale)
    yield Result(f"An operation of {len(paths):,} small file changes", "s", target, times["run"])
    yield Result("One undo of that operation", "s", target, times["undo"])
