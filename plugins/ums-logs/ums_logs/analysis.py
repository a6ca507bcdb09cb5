"""One pass over the logs: ripgrep picks the lines, and they are parsed, filtered and counted."""

import difflib
import math
import os
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from itertools import islice
from typing import Any, Self

from mcphub import Context, ToolError
from mcphub.files import Entry, LineBatch, expand
from ums_logs import levels
from ums_logs.formats import Column, Format, convert
from ums_logs.logfile import LogFile, plain_lines
from ums_logs.query import BUCKETS, STATUSES, Query
from ums_logs.tally import Tally
from ums_logs.timestamps import extremes, seconds

_SAMPLE_CHARACTERS = 500
_LONGEST_PARSED = 8_000_000
_USUAL_GROUPS = ("status", "program", "level")


class Analysis:
    def __init__(self, ctx: Context, query: Query, samples: int) -> None:
        self.query = query
        self.group_by = query.group_by
        self.count = self.unparsed = self.files = 0
        self.first, self.last = math.inf, -math.inf
        self.groups = Tally(ctx)
        self.statuses: Counter[str | None] = Counter()
        self.formats: set[str] = set()
        self.samples: list[dict[str, Any]] = []
        self.first_unparsed: dict[str, Any] | None = None
        self.skipped: list[str] = []
        self._ctx = ctx
        self._most_samples = samples
        self._fields: set[str] = set()
        self._batch: LineBatch[LogFile] | None = None
        # ripgrep puts a capture's value into the line, between marks that no log holds.
        self._mark = os.urandom(8).hex() if self.group_by in query.captures else ""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.groups.close()

    def read(self, path: str, encoding: str | None) -> None:
        entries = list(expand(self._ctx.files, path))
        total, done = sum(entry.status.st_size for entry in entries), 0
        for entry in entries:
            for position in self._read(entry, encoding):
                self._ctx.progress(done + min(position, entry.status.st_size), total, entry.path)
            done += entry.status.st_size
        self._flush()
        self._ctx.progress(total, total)
        if not self.files:
            raise ToolError(" ".join(self.skipped[:3]) or f"{path} holds no files.")
        if self.formats and (missing := self.query.fields - self._fields):
            raise self._no_field(min(missing))

    def _read(self, entry: Entry, encoding: str | None) -> Iterator[int]:
        """Count a file's lines, or leave them in the batch. Yields how many bytes are read."""
        with ExitStack() as stack:
            try:
                file = stack.enter_context(self._ctx.files.open(entry.path))
                log = LogFile(file, entry, encoding)
            except ToolError as error:
                self.skipped.append(str(error))
                return
            self._meet(log.format, log.first_lines)
            arguments = [f"--max-columns={_LONGEST_PARSED}", *self._selection(log.format)]
            if log.suits_ripgrep and self.query.is_ascii:
                self._flush()
                for records in log.search_in_place(self._ctx, arguments):
                    self._add(log, 0, records)
                    yield file.tell()
                return
            if not self._batch or self._batch.arguments != arguments:
                self._flush()
                self._batch = LineBatch(self._ctx, arguments)
            for piece in log.pieces():
                self._add_all(self._batch.add(log, piece))
                yield file.tell()
        if log.damage:
            self._ctx.left_out(f"Only the start of {entry.path} was read: {log.damage}.")

    def _flush(self) -> None:
        if self._batch:
            self._add_all(self._batch.flush())
            self._batch = None

    def _add_all(self, found: list[tuple[LogFile, int, list[bytes]]]) -> None:
        for log, shift, records in found:
            self._add(log, shift, b"\n".join(records))

    def _meet(self, form: Format, lines: list[str]) -> None:
        self.files += 1
        if lines:
            self.formats.add(form.name)
            records = form.parse(lines)
            self._fields |= form.fields(records)
            if not self.group_by and not self.count:
                usual = (name for name in _USUAL_GROUPS if any(form.column(records, name)))
                self.group_by = next(usual, "")

    def _selection(self, form: Format) -> list[str]:
        """ripgrep's arguments. Without a pattern, it drops the lines that are sure to fail."""
        if pattern := self.query.pattern:
            marked = ["--replace", f"{self._mark}${{{self.group_by}}}{self._mark}${{0}}"]
            return [*(marked if self._mark else []), *pattern.arguments]
        wanted = self.query.wanted
        failing = [
            status
            for status in sorted(STATUSES)
            if status not in wanted.get("status", STATUSES)
            or levels.of_status(status) not in wanted.get("level", levels.LEVELS)
        ]
        unwanted = form.with_status(failing) if failing else None
        return ["--invert-match", "-e", unwanted] if unwanted else ["-e", ""]

    def _add(self, log: LogFile, shift: int, batch: bytes) -> None:
        form, entry, numbered = log.format, log.entry, plain_lines(batch)
        captured: Column = []
        if self._mark:
            captured = [_between(line, self._mark) for line in numbered]
            numbered = ["".join(line.split(self._mark)[::2]) for line in numbered]
        lines = [line.partition(":")[2] for line in numbered]
        records = form.parse(lines)
        written = entry.status.st_mtime

        def column(field: str) -> Column:
            values = form.column(records, field)
            if field not in self._fields and any(values):
                self._fields.add(field)
            return values

        def times() -> list[float | None]:
            return convert(column("time"), lambda stamp: seconds(stamp, written))

        kept, unparsed = self._judge(lines, records, times, column)
        self.count += len(kept)
        self.unparsed += len(unparsed)
        if unparsed and not self.first_unparsed:
            self.first_unparsed = _sample(entry, shift, numbered[unparsed[0]])
        room = self._most_samples - len(self.samples)
        self.samples += [_sample(entry, shift, numbered[at]) for at in islice(kept, room)]
        if len(kept) < len(lines):
            records = [records[at] for at in kept]
        if known := extremes(column("time"), written):
            self.first, self.last = min(self.first, *known), max(self.last, *known)
        if form.name == "access" and self.query.pattern:
            self.statuses.update(column("status"))

        if self._mark:
            self.groups.add(captured[at] for at in kept)
        elif layout := BUCKETS.get(self.group_by):
            minutes = [each and each // 60 * 60 for each in times()]
            self.groups.add(convert(minutes, lambda at: time.strftime(layout, time.localtime(at))))
        elif self.group_by == "file" and "file" not in self._fields:
            self.groups.add([entry.path] * len(kept))
        elif self.group_by:
            self.groups.add(column(self.group_by))

    def _judge(
        self,
        lines: list[str],
        records: list[Any],
        read_times: Callable[[], list[float | None]],
        column: Callable[[str], Column],
    ) -> tuple[Sequence[int], list[int]]:
        """Which lines pass the filters, and which are not in the format or lack such a field."""
        query, every = self.query, range(len(lines))
        kept: Sequence[int] = every
        unknown = {at for at in every if records[at] is None} if None in records else set()
        for field, wanted in query.wanted.items():
            values = column(field)
            if None in values:
                unknown.update(at for at in kept if values[at] is None)
            if not wanted.issuperset(values):
                kept = [at for at in kept if values[at] in wanted]
        if query.is_timed:
            times = read_times()
            unknown.update(at for at in kept if times[at] is None)
            start, end = query.start, query.end
            kept = [at for at in kept if (when := times[at]) is not None and start <= when < end]
        if blank := {at for at in unknown if not lines[at].strip()}:
            kept = [at for at in kept if at not in blank]
        return kept, sorted(unknown - blank)

    def _no_field(self, field: str) -> ToolError:
        choices = sorted({*self._fields, *self.query.captures, "file"})
        near = difflib.get_close_matches(field.lower(), [*choices, *BUCKETS], 1)
        return ToolError(
            f"No line has the field '{field}'."
            + (f" Did you mean '{near[0]}'?" if near else "")
            + f" This {' and '.join(sorted(self.formats))} log has {', '.join(choices)[:1000]}."
            " For anything else, use pattern, with a (?P<name>...) to group by."
        )


def clip(text: str) -> str:
    return text if len(text) <= _SAMPLE_CHARACTERS else text[:_SAMPLE_CHARACTERS] + "…"


def _sample(entry: Entry, shift: int, numbered: str) -> dict[str, Any]:
    number, _, text = numbered.partition(":")
    return {"path": entry.path, "line": int(number) + shift, "text": clip(text)}


def _between(line: str, mark: str) -> str | None:
    return line.partition(mark)[2].partition(mark)[0] or None
