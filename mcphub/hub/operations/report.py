"""An operation's result: what each step did, within the size that its reader can take."""

from dataclasses import dataclass, field
from typing import Literal

from mcphub.codec import Json, encode
from mcphub.hub.operations.checking import Step

_ROOM_FOR_A_NOTE = 80


@dataclass
class Outcome:
    step: Step
    status: Literal["not run", "done", "estimated", "failed", "rolled back"] = "not run"
    results: list[Json] = field(default_factory=list)
    items: int | None = None
    """How many `for_each` gave."""
    error: str = ""
    called: bool = False
    changed: bool = False

    def as_json(self) -> Json:
        brief: Json = {"id": self.step.id, "tool": self.step.entry.name, "status": self.status}
        if self.items is not None:
            brief["items"] = self.items
        return brief | {"error": self.error} if self.error else brief


def report(head: Json, outcomes: list[Outcome], limit: int | None) -> Json:
    """Past `limit` characters, results give way first, then the lines of later steps."""
    lines = [outcome.as_json() for outcome in outcomes]
    room = float("inf") if limit is None else limit - len(encode(head))
    shown = len(_fitting(lines, room))
    if shown < len(lines):
        left_out = f"The last {len(lines) - shown:,} of {len(lines):,} steps are not listed."
        return head | {"steps": lines[:shown], "left_out": left_out}
    room -= len(encode(lines))
    # Small results first: what they leave of an equal share goes to the larger ones.
    sizes = sorted((len(encode(o.results)), at) for at, o in enumerate(outcomes) if o.results)
    for placed, (_, at) in enumerate(sizes):
        results = _results(outcomes[at], room / (len(sizes) - placed) - _ROOM_FOR_A_NOTE)
        if (size := len(encode(results))) > room:
            head = head | {"left_out": "The results of some steps are not shown."}
            continue
        lines[at] |= results
        room -= size
    return head | {"steps": lines}


def _results(outcome: Outcome, room: float) -> Json:
    fitting = _fitting(outcome.results, room)
    missing = len(outcome.results) - len(fitting)
    if outcome.items is not None:
        note = {"left_out": f"{missing:,} more results are not shown."} if missing else {}
        return {"results": fitting, **note}
    if fitting:
        return {"result": fitting[0]}
    # Quoting JSON as a string can double its length.
    start = encode(outcome.results[0]).decode()[: max(0, int(room / 2))]
    return {"left_out": "The result is too long to show.", "result_start": start}


def _fitting(values: list[Json], room: float) -> list[Json]:
    for count, value in enumerate(values):
        if (room := room - len(encode(value)) - 1) < 0:
            return values[:count]
    return values
