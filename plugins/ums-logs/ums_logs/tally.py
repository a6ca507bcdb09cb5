"""Exact counts of any number of distinct values, in bounded memory."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TYPE_CHECKING

from mcphub import Context

if TYPE_CHECKING:
    import sqlite3

_MOST_BYTES = 16_000_000
_BYTES_PER_VALUE = 120
Group = tuple[str | None, int]


class Tally:
    """Counts in memory, and moves the counts to a temporary database whenever it is full."""

    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx
        self._counts: Counter[str | None] = Counter()
        self._bytes = 0
        self._database: sqlite3.Connection | None = None

    def add(self, values: Iterable[str | None]) -> None:
        before = len(self._counts)
        self._counts.update(values)
        for value in islice(reversed(self._counts), len(self._counts) - before):
            self._bytes += _BYTES_PER_VALUE + len(value or "")
        if self._bytes > _MOST_BYTES:
            self._spill()

    def ranked(self, offset: int) -> tuple[int, Iterator[Group]]:
        """The number of distinct values, and those from `offset` on, the most frequent first."""
        if self._database is None:
            groups = sorted(self._counts.items(), key=lambda group: (-group[1], group[0] or ""))
            return len(groups), iter(groups[offset:])
        self._spill()
        execute = self._database.execute
        execute("CREATE TABLE totals AS SELECT value, sum(n) AS n FROM counts GROUP BY value")
        (distinct,) = execute("SELECT count(*) FROM totals").fetchone()
        # No result has room for more groups than it has for tens of characters.
        page = (self._ctx.limit // 10, min(offset, distinct))
        return distinct, execute(
            "SELECT * FROM totals ORDER BY n DESC, value LIMIT ? OFFSET ?", page
        )

    def close(self) -> None:
        if self._database is not None:
            self._database.close()

    def _spill(self) -> None:
        if self._database is None:
            import sqlite3

            self._database = sqlite3.connect("")  # A file in TMPDIR that ends when it is closed.
            self._database.set_progress_handler(lambda: self._ctx.cancelled, 100_000)
            self._database.execute("CREATE TABLE counts (value, n)")
        self._database.executemany("INSERT INTO counts VALUES (?, ?)", self._counts.items())
        self._counts.clear()
        self._bytes = 0
