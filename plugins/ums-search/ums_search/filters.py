"""Filtering by modification time and size."""

import math
import re

from mcphub import ToolError
from mcphub.files import Tree, parse_date

_SIZE = r"(?i)\s*(\d{1,20}(?:\.\d+)?)\s*(?:([kmgt])(i?))?(?:b|bytes?)?\s*"


class Filters:
    def __init__(
        self, after: str | None, before: str | None, least: int | str | None, most: int | str | None
    ) -> None:
        self._start = parse_date(after).start if after else -math.inf
        self._end = parse_date(before).start if before else math.inf
        self._least = 0 if least in (None, "") else _bytes(str(least))
        self._most = math.inf if most in (None, "") else _bytes(str(most))
        self._sized = (self._least, self._most) != (0, math.inf)
        self._dated = bool(after or before)
        if self._start >= self._end:
            raise ToolError("modified_after must be earlier than modified_before.")
        if self._least > self._most:
            raise ToolError("min_size must not be larger than max_size.")

    def add_date(self, query: str) -> None:
        """A period means within it; an instant, such as `7 days ago`, means since then."""
        if query:
            start, end = parse_date(query)
            self._start = max(self._start, start)
            self._end = min(self._end, end if end > start else math.inf)
            self._dated = True
        elif not self._dated:
            raise ToolError("Give a date as query, or modified_after or modified_before.")

    def accept(self, tree: Tree, path: str) -> bool:
        if not (self._sized or self._dated):
            return True
        entry = tree.entry(path)
        return (
            entry is not None
            and self._start <= entry.status.st_mtime < self._end
            and (
                not self._sized
                or (entry.is_file and self._least <= entry.status.st_size <= self._most)
            )
        )


def _bytes(size: str) -> float:
    if not (match := re.fullmatch(_SIZE, size)):
        raise ToolError(f"'{size[:50]}' is not a size. Write it like 2048, 500KB or 1.5GiB.")
    power = " kmgt".index((match[2] or " ").lower())
    return round(float(match[1]) * math.pow(1024 if match[3] else 1000, power))
