"""Showing a change, planned or past, to a person or a model."""

import hashlib
from collections.abc import Callable
from typing import NamedTuple

from mcphub.changes.steps import Node, Step, Version
from mcphub.codec import Json, encode
from mcphub.errors import ToolError
from mcphub.files.diff import unified_diff
from mcphub.files.text import Text

Display = Callable[[str], str]


class Preview(NamedTuple):
    plan: list[Json]
    """The first steps, each an `action` and a `path`, and `from` for a move."""
    steps: int
    diff: str
    fingerprint: str
    """The same for two plans only if they do the same to the same versions of the same files."""

    def as_json(self) -> Json:
        return {"plan": self.plan, "steps": self.steps, "diff": self.diff}

    def as_text(self) -> str:
        lines = [describe(entry) for entry in self.plan]
        if self.steps > len(lines):
            lines.append(f"and {self.steps - len(lines)} more")
        return "\n".join([*lines, "", self.diff]).rstrip()


def plan_entry(step: Step, display: Display) -> Json:
    entry = {"action": step.action, "path": display(step.path)}
    return {**entry, "from": display(step.source)} if step.source else entry


def describe(entry: Json) -> str:
    origin = f"{entry['from']} -> " if "from" in entry else ""
    return f"{entry['action']} {origin}{entry['path']}"


def preview(
    steps: list[Step], version: Callable[[Step], Version] | None, display: Display, limit: int
) -> Preview:
    """About `limit` characters on `steps`. With no `version`, no file's content is shown."""
    plan: list[Json] = []
    room = limit // 3
    for step in steps:
        entry = plan_entry(step, display)
        if (room := room - len(encode(entry))) < 0 and plan:
            break
        plan.append(entry)
    files = [s for s in steps if not s.source and any(n and n.is_file for n in (s.before, s.after))]
    diffs: list[str] = []
    room = limit // 2
    for shown, step in enumerate(files if version else ()):
        if room <= 0:
            diffs.append(f"[The diffs of {len(files) - shown} more files are left out.]\n")
            break
        assert version
        diffs.append(_diff(version(step), display(step.path), room))
        room -= len(diffs[-1])
    facts = [(s.path, s.source, s.found, s.after and s.after.digest) for s in steps]
    return Preview(
        plan, len(steps), "".join(diffs), hashlib.sha256(repr(facts).encode()).hexdigest()
    )


def _diff(version: Version, path: str, limit: int) -> str:
    step, old, new = version
    try:
        before, after = _text(step.before, old, path), _text(step.after, new, path)
    except ToolError:
        sizes = [
            f"{node.size:,} bytes" if node else "nothing" for node in (step.before, step.after)
        ]
        return f"{path} is binary or large: {sizes[0]} -> {sizes[1]}\n"
    return unified_diff(before, after, path, limit)


def _text(node: Node | None, data: bytes | None, path: str) -> str | None:
    if node is None:
        return None
    if data is None:
        raise ToolError(f"{path} is too large to compare.")
    return Text.decode(data, path).text
