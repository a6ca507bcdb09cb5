"""The kinds of log, and their fields. Lines are handled in batches, one column at a time."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Sequence
from typing import Any, TypeVar

import msgspec

from ums_logs import levels, timestamps

Column = Sequence[str | None]
_Given = TypeVar("_Given")
_Made = TypeVar("_Made")


def convert(
    column: Sequence[_Given | None], function: Callable[[_Given], _Made]
) -> list[_Made | None]:
    """`function` of each value that is there. Values repeat, so it is called once for each."""
    made = {value: None if value is None else function(value) for value in set(column)}
    return list(map(made.__getitem__, column))


class Format(ABC):
    name: str

    @abstractmethod
    def parse(self, lines: Sequence[str]) -> list[Any]:
        """A record for each line, or None where the line is not in this format."""

    @abstractmethod
    def column(self, records: Sequence[Any], field: str) -> Column:
        """Each record's value for a field, or None."""

    @abstractmethod
    def fields(self, records: Sequence[Any]) -> set[str]:
        """The fields that records like these have."""

    def with_status(self, statuses: Collection[str]) -> str | None:
        """A regex for ripgrep that matches only lines which parse and have such a status."""
        return None


class Lines(Format):
    """A format whose fields are the named groups of a regex."""

    def __init__(self, name: str, pattern: str) -> None:
        self.name = name
        self._regex = re.compile(pattern, re.ASCII)

    def parse(self, lines: Sequence[str]) -> list[Any]:
        return list(map(self._regex.match, lines))

    def column(self, records: Sequence[Any], field: str) -> Column:
        if not (group := self._regex.groupindex.get(field)):
            return [None] * len(records)
        column = [record and record[group] for record in records]
        return convert(column, levels.of_name) if field == "level" else column

    def fields(self, records: Sequence[Any]) -> set[str]:
        return set(self._regex.groupindex)


class Access(Lines):
    """The common and combined formats of Apache and nginx, with or without a virtual host."""

    def __init__(self) -> None:
        quoted = r'[^"\\]*+(?:\\.[^"\\]*+)*+'
        # These are half of each line and seldom wanted, so they are parsed on demand.
        self._tail = Lines("", rf' "(?P<referer>{quoted})" "(?P<agent>{quoted})')
        super().__init__(
            "access",
            r"(?:(?P<host>[\w.-]++):\d++ (?=[^ ]++ [^ ]++ [^\[]))?"
            r"(?P<ip>[^ ,]++)(?:, [^ ,]++)*+ [^ ]++ (?P<user>[^\[]+) \[(?P<time>[^\]]++)\] "
            r'"(?:(?P<method>[A-Z]++) (?P<url>(?P<path>[^ ?"\\]*+(?:\\.[^ ?"\\]*+)*+)'
            rf'[^ "\\]*+(?:\\.[^ "\\]*+)*+))?{quoted}" (?P<status>\d\d\d) (?P<size>[^ ]*+)',
        )

    def column(self, records: Sequence[Any], field: str) -> Column:
        if field == "level":
            return convert(self.column(records, "status"), levels.of_status)
        if field in self._tail.fields(records):
            tails = [record.string[record.end() :] if record else "" for record in records]
            return self._tail.column(self._tail.parse(tails), field)
        return super().column(records, field)

    def fields(self, records: Sequence[Any]) -> set[str]:
        return super().fields(records) | self._tail.fields(records) | {"level"}

    def with_status(self, statuses: Collection[str]) -> str:
        # With \A ripgrep tries each line once; with ^ it searches, then scans back to the start.
        start = r'\A[^ ,]+ [^ ]+ [^\[]+ \[[^\]]+\] "(?:[^"\\]|\\.)*"'
        return rf"(?-u){start} (?:{'|'.join(statuses)}) "


_WORD = f"(?:{'|'.join(levels.WORDS)})"
_GAP = "]:| \t-"
# In running text, "error" is no level. It is one where it comes first, in capitals, before a
# colon or bracket, or after "level=".
_LEVEL = (
    rf"(?=(?:[{_GAP}]*+|.{{0,100}}?\b(?:(?=\w++(?:(?<=[A-Z])|[:\]]))|level=\"?))"
    rf"(?P<level>(?i:{_WORD}))\b|)"
)
_NO_LEVEL = rf"(?!\W?(?i:{_WORD})\W)"


class Syslog(Lines):
    """As daemons write it to files, and the two forms that go over the network."""

    def __init__(self) -> None:
        self._message = Lines("", _LEVEL)
        super().__init__(
            "syslog",
            r"(?:<(?P<priority>\d{1,3})>(1 )?)?"
            rf"(?P<time>{timestamps.NAMED_MONTH}|{timestamps.ISO}) "
            rf"{_NO_LEVEL}(?P<host>[\w.:-]++) {_NO_LEVEL}(?P<program>[^ :\[]++)"
            r"[ \[]?(?P<pid>(?<=[ \[])[^ \]]++)?"
            r"(?(2) [^ ]++ (?:-|(?:\[(?:[^\]\\]|\\.)*+\])++)|\]?:) ?(?P<message>.*)",
        )

    def column(self, records: Sequence[Any], field: str) -> Column:
        if field != "level":
            return super().column(records, field)
        messages = [message or "" for message in self.column(records, "message")]
        worded = self._message.column(self._message.parse(messages), "level")
        stated = convert(self.column(records, "priority"), levels.of_priority)
        return [first or second for first, second in zip(stated, worded, strict=True)]

    def fields(self, records: Sequence[Any]) -> set[str]:
        return super().fields(records) | {"level"}


class TimeAndLevel(Lines):
    """Lines that start with a time, a level, or both in either order."""

    def __init__(self) -> None:
        stamp = f"{timestamps.ISO}|{timestamps.NAMED_MONTH}|{timestamps.ACCESS}"
        lead = rf"\[?{_WORD.upper()}\b"
        super().__init__(
            "text",
            rf"(?=(?:(?:{lead}|level=\w++)[{_GAP}]*+)??(?:\w{{1,9}}=)??[\[\"]?"
            rf"(?:[A-Z][a-z][a-z] )??(?P<time>{stamp})|{lead}|\[?{timestamps.UNREADABLE})"
            rf"(?:\[?(?P=time))?{_LEVEL}",
        )

    def column(self, records: Sequence[Any], field: str) -> Column:
        if field != "message":
            return super().column(records, field)
        return [
            record and record.string[max(record.end("time"), record.end("level")) :].lstrip(_GAP)
            for record in records
        ]

    def fields(self, records: Sequence[Any]) -> set[str]:
        return {"message", *(name for name in ("time", "level") if any(self.column(records, name)))}


class JsonLines(Format):
    name = "json"
    _ALIASES = {
        "time": ("time", "timestamp", "@timestamp", "ts", "@t", "datetime", "asctime", "date"),
        "level": ("level", "severity", "levelname", "lvl", "log.level", "@l"),
        "status": ("status", "status_code", "statusCode", "res.statusCode", "response.status"),
        "message": ("message", "msg", "event"),
    }

    def parse(self, lines: Sequence[str]) -> list[Any]:
        return list(map(_object, lines))

    def column(self, records: Sequence[Any], field: str) -> Column:
        column: list[Any] = [None] * len(records)
        for key in self._ALIASES.get(field, (field,)):
            look_up = _nested if "." in key else dict.get
            column = [
                look_up(record, key) if value is None and record else value
                for value, record in zip(column, records, strict=True)
            ]
            if None not in column:
                break
        texts = [each if each is None or type(each) is str else _json(each) for each in column]
        return convert(texts, levels.of_name) if field == "level" else texts

    def fields(self, records: Sequence[Any]) -> set[str]:
        known = {field for field in self._ALIASES if any(self.column(records, field))}
        return known.union(*filter(None, records))


_decode = msgspec.json.Decoder(dict).decode


def _object(line: str) -> dict[str, Any] | None:
    try:
        return _decode(line)
    except (msgspec.DecodeError, RecursionError):
        return None


def _json(value: object) -> str:
    whole = isinstance(value, float) and value.is_integer()
    return msgspec.json.encode(value).decode().removesuffix(".0" * whole)


def _nested(record: Any, key: str) -> Any:
    if key in record:
        return record[key]
    for name in key.split("."):
        record = record.get(name) if isinstance(record, dict) else None
    return record


_FORMATS = (Access(), JsonLines(), Syslog(), TimeAndLevel())


def recognise(lines: Sequence[str]) -> Format:
    """The most particular format that fits about as many of the lines as any does."""
    fitting = [len(lines) - each.parse(lines).count(None) for each in _FORMATS]
    enough = max(1, 0.8 * max(fitting))
    return next((_FORMATS[at] for at, fit in enumerate(fitting) if fit >= enough), _FORMATS[-1])
