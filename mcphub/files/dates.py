"""Dates as people write them. Each names a period: `2027-01` is all of that month."""

import re
from datetime import datetime, timedelta
from typing import NamedTuple

from mcphub.errors import ToolError

_MONTHS = "january february march april may june july august september october november december"
_WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday"
_UNITS = {"second": "s sec", "minute": "min", "hour": "h hr", "day": "d", "week": "w wk"} | {
    "month": "mo",
    "year": "y yr",
}
_AGO = r"(?:(?:the )?(?:last|past) |-)?(\d+|an?|one)? ?([a-z]+?)s?(?: ago)?"
_CLOCK = (
    r"(?:^|t|:| at |,? )(\d\d?)(?::(\d\d)(?::(\d\d)(?:[.,](\d+))?)?|(?= ?[ap]m)) ?([ap]m)?"
    r" ?(z|utc|gmt|[+-]\d\d(?::?\d\d)?)?$"
)
_EXAMPLES = "Write it like 2027-01, 2027-01-02, 2027-01-02 14:30 or 7 days ago."


class Period(NamedTuple):
    """Seconds since the epoch, from `start` up to but not including `end`."""

    start: float
    end: float


def parse_date(text: str, now: datetime | None = None) -> Period:
    """The period that `text` names, in local time unless it gives a zone.

    `7 days ago` and `now` are instants. Raises `ToolError` for a date that is ambiguous
    (`01/02/2027`) or not understood.
    """
    now = now or datetime.now()
    words = " ".join(text[:100].lower().split())
    try:
        start, end = _named(words, now) or _ago(words, now) or _written(words, now)
        return Period(start.timestamp(), end.timestamp())
    except (ValueError, OverflowError, OSError):
        raise ToolError(f"'{text[:100]}' is not a date. {_EXAMPLES}") from None


def _named(words: str, now: datetime) -> tuple[datetime, datetime] | None:
    today = now.replace(hour=0, minute=0, second=0, microsecond=0)
    if words == "now":
        return now, now
    starts = {
        "day": today,
        "week": today - timedelta(today.weekday()),
        "month": today.replace(day=1),
        "year": today.replace(month=1, day=1),
    }
    words = {"today": "this day", "yesterday": "last day"}.get(words, words)
    which, _, unit = words.rpartition(" ")
    if unit in _WEEKDAYS.split() and which in ("", "last"):
        back = (today.weekday() - _WEEKDAYS.split().index(unit)) % 7 or (7 if which else 0)
        return _whole(today - timedelta(back), "day")
    if unit in starts and which in ("this", "last"):
        return _whole(_shift(starts[unit], -(which == "last"), unit), unit)
    return None


def _ago(words: str, now: datetime) -> tuple[datetime, datetime] | None:
    if not (match := re.fullmatch(_AGO, words)):
        return None
    if match[2] == "m":
        raise ToolError(f"'{words}' is ambiguous. Write minutes or months.")
    for unit, short in _UNITS.items():
        if match[2] in (unit, *short.split()):
            count = int(match[1]) if (match[1] or "").isdigit() else 1
            # Hours are counted as they pass, also across a change to summer time.
            exact = unit in ("second", "minute", "hour")
            then = _shift(now.astimezone() if exact else now, -count, unit)
            return then, then
    return None


def _written(words: str, now: datetime) -> tuple[datetime, datetime]:
    clock = re.search(_CLOCK, words) if not re.fullmatch(r"[\d/.-]*", words) else None
    if not clock:
        return _day(words)
    date = words[: clock.start()] or "today"
    day, end = _named(date, now) or _day(date)
    hour, minute, second, fraction, half, zone = clock.groups()
    if end - day != timedelta(1) or (half and not 1 <= int(hour) <= 12):
        raise ValueError
    hours = int(hour) % 12 + 12 * (half == "pm") if half else int(hour)
    offset = "Z" if zone in ("z", "utc", "gmt") else zone or ""
    time = f"{hours:02}:{minute or '00'}:{second or '00'}.{fraction or 0}{offset}"
    start = datetime.fromisoformat(f"{day.date()}T{time}")
    unit = "microsecond" if fraction else "second" if second else "minute" if minute else "hour"
    return _whole(start, unit)


def _day(words: str) -> tuple[datetime, datetime]:
    words = re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3", words)
    parts = re.split(r"[ ,./-]+", re.sub(r"(?<=\d)(st|nd|rd|th)\b|\bof ", "", words).strip("."))
    parts = [part for part in parts if not _place(part, _WEEKDAYS)]
    months = [month for part in parts if (month := _place(part, _MONTHS))]
    years = [int(part) for part in parts if len(part) == 4 and part.isdigit()]
    rest = [int(part) for part in parts if len(part) <= 2]
    if len(months) + len(years) + len(rest) != len(parts) or len(years) > 1 or len(months) > 1:
        raise ValueError
    if not years:
        raise ToolError(f"'{words}' is ambiguous without a four-digit year. {_EXAMPLES}")
    if len(rest) == 2 and not months and len(parts[0]) != 4:
        first, second = rest
        if first != second and max(rest) <= 12 and min(rest) >= 1:
            raise ToolError(
                f"'{words}' is ambiguous. Write {years[0]}-{first:02}-{second:02} "
                f"or {years[0]}-{second:02}-{first:02}."
            )
        rest.sort()
    numbers = months + rest
    if len(numbers) > 2:
        raise ValueError
    month, day = [*numbers, 1, 1][:2]
    return _whole(datetime(years[0], month, day), ("year", "month", "day")[len(numbers)])


def _place(word: str, names: str) -> int:
    """Which of the names `word` abbreviates, counting from 1, or 0."""
    found = [at for at, name in enumerate(names.split(), 1) if name.startswith(word)]
    return found[0] if found and len(word) >= 3 else 0


def _whole(start: datetime, unit: str) -> tuple[datetime, datetime]:
    return start, _shift(start, 1, unit)


def _shift(moment: datetime, count: int, unit: str) -> datetime:
    if unit not in ("month", "year"):
        return moment + timedelta(**{f"{unit}s": count})
    year, month = divmod(moment.month - 1 + count * (12 if unit == "year" else 1), 12)
    first = moment.replace(year=moment.year + year, month=month + 1, day=1)
    last = (first + timedelta(31)).replace(day=1) - timedelta(1)
    return first.replace(day=min(moment.day, last.day))
