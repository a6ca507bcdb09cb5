"""Reading the journal: past changes, and which of them an undo means."""

import time
from collections.abc import Callable, Iterator
from itertools import islice

from mcphub.changes.journal import Change, Journal
from mcphub.changes.preview import Display, plan_entry, preview
from mcphub.codec import Json
from mcphub.errors import ToolError

Filter = Callable[[Change], bool]
STEPS_LISTED = 5


def change_id(number: int | None) -> str | None:
    return None if number is None else f"c{number}"


def change_number(given: str) -> int:
    digits = given.strip().lower().removeprefix("c")
    if not (digits.isascii() and digits.isdigit() and len(digits) < 10):
        raise ToolError(f"'{given[:40]}' is not a change's id, which looks like c12.")
    return int(digits)


def find(journal: Journal, given: str) -> Change:
    if change := journal.change(change_number(given)):
        return change
    raise ToolError(f"There is no change {given.strip()}; old ones are pruned. List the changes.")


def to_undo(journal: Journal, given: str | None, mine: Filter) -> Change:
    """The named change, or else the latest of `mine` whose work still stands."""
    if not given:
        for change in journal.changes():
            about = change.about
            if not (change.undone_by or about.reverts or about.remnant) and mine(change):
                return change
        raise ToolError("There is no change of yours to undo. List the changes, and name one.")
    named = last = find(journal, given)
    while last.undone_by and (later := journal.change(last.undone_by)):
        last = later
    if last.about.reverts != named.about.reverts or last.undone_by:
        raise ToolError(
            f"c{named.number} is undone already, by c{last.number}. Undo that one to redo it."
        )
    return last


def recent(journal: Journal, most: int, before: str | None, shown: Filter) -> Iterator[Change]:
    return islice(filter(shown, journal.changes(change_number(before) if before else None)), most)


def summary(journal: Journal, change: Change, display: Display) -> Json:
    """A change in brief: who made it, when, and its first steps."""
    about = change.about
    entry = {
        "change": change_id(change.number),
        "time": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(change.time)),
        "client": about.client,
        "tool": about.tool,
        "title": about.title,
        "undoes": change_id(about.undoes),
        "left_by_rollback": about.remnant,
        "undone_by": change_id(change.undone_by),
    } | first_steps(journal, change.number, display)
    return {key: value for key, value in entry.items() if value}


def first_steps(journal: Journal, change: int, display: Display) -> Json:
    plan = [plan_entry(step, display) for step in journal.steps(change, STEPS_LISTED)]
    return {"steps": journal.count_steps(change), "plan": plan}


def detail(journal: Journal, change: Change, display: Display, limit: int) -> Json:
    """A change with its steps and diff, in about `limit` characters."""
    shown = preview(journal.steps(change.number), journal.version, display, limit)
    return summary(journal, change, display) | shown.as_json()
