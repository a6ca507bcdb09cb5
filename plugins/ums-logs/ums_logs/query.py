"""The arguments of a call, checked and in the form that the analysis uses."""

import math
import re

from mcphub import ToolError
from mcphub.files import Pattern, parse_date
from ums_logs import levels

STATUSES = frozenset(map(str, range(100, 600)))
BUCKETS = {"minute": "%Y-%m-%d %H:%M", "hour": "%Y-%m-%d %H:00", "day": "%Y-%m-%d"} | {
    "month": "%Y-%m",
    "year": "%Y",
}


class Query:
    def __init__(
        self, pattern: str, status: str, level: str, since: str, until: str, group_by: str
    ) -> None:
        self.pattern = Pattern(pattern, regex=True, smart_case=True) if pattern else None
        if self.pattern and self.pattern.multiline:
            raise ToolError("A pattern matches within one line. Leave out its line break.")
        self.is_ascii = not self.pattern or bool(self.pattern.literal and pattern.isascii())
        """Whether the lines that it selects are the same in UTF-8 and Latin-1."""
        self.wanted: dict[str, set[str]] = {}
        """For each field that is filtered by value, the values that pass."""
        if status.strip():
            self.wanted["status"] = set().union(*map(_statuses, _items(status)))
        if level.strip():
            self.wanted["level"] = set().union(*map(_levels, _items(level)))
        self.is_timed = bool(since or until)
        self.start = parse_date(since).start if since else -math.inf
        self.end = parse_date(until).end if until else math.inf
        if self.start >= self.end:
            raise ToolError(f"since ({since}) is not before until ({until}). Swap them.")
        self.captures: list[str] = re.findall(r"(?<!\\)(?:\\\\)*\(\?P?<(\w+)>", pattern)
        self.group_by = group_by.strip() or next(iter(self.captures), "")

    @property
    def fields(self) -> set[str]:
        """The fields that a log must have for this query to make sense."""
        fields = {*self.wanted, *["time"] * self.is_timed}
        if self.group_by not in ("", "file", *self.captures):
            fields.add("time" if self.group_by in BUCKETS else self.group_by)
        return fields


def _items(text: str) -> list[str]:
    return re.split(r"\s*[,|]\s*", text.strip().lower())


def _statuses(item: str) -> set[str]:
    if found := re.fullmatch(r"([1-9][0-9][0-9])(?:\.0| ?- ?([1-9][0-9][0-9]))?", item):
        first, last = sorted([int(found[1]), int(found[2] or found[1])])
        return set(map(str, range(first, last + 1)))
    if re.fullmatch(r"[1-9](xx|[0-9]x)", item):
        return _statuses(f"{item.replace('x', '0')}-{item.replace('x', '9')}")
    raise ToolError(f"'{item[:50]}' is not a status. Write it like 404, 5xx, 400-499 or 401,403.")


def _levels(item: str) -> set[str]:
    if not (level := levels.WORDS.get(item.removesuffix("+"))):
        raise ToolError(
            f"'{item[:50]}' is not a level. Choose from {', '.join(levels.LEVELS)}, "
            "and add + for all worse ones too. For a program's own level, use pattern."
        )
    return set(levels.LEVELS[levels.LEVELS.index(level) :]) if item.endswith("+") else {level}
