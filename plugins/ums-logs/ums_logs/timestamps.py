"""Logs' timestamps as seconds since the epoch. One without a zone is in local time."""

import re
from collections.abc import Iterable
from datetime import datetime

_NAMES = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec"
_MONTHS = {name: f"{number:02}" for number, name in enumerate(_NAMES.split(), 1)}
_CLOCK = r"\d\d:\d\d:\d\d(?:[.,]\d{1,9})?"
_ZONE = r"(?:Z| ?[+-]\d\d:?\d\d| UTC| GMT)?"

ISO = rf"\d{{4}}[-/]\d\d[-/]\d\d[T ]\d\d:\d\d(?::\d\d(?:[.,]\d{{1,9}})?)?{_ZONE}"
NAMED_MONTH = rf"(?:{'|'.join(_MONTHS)}) [ \d]?\d {_CLOCK}(?: 20\d\d\b)?"
ACCESS = rf"\d\d[/-][A-Z][a-z][a-z][/-]\d{{4}}[: ]\d\d:\d\d:\d\d{_ZONE}"
# A clock alone, or after a date whose day and month may be in either order, names no time.
UNREADABLE = rf"(?:\d\d?[./-]\d\d?[./-]\d{{2,4}},? )?\d?{_CLOCK[2:]}(?: [AP]M)?"

_number = re.compile(r"\d{9,19}(?:\.\d+)?").fullmatch
_DAY = 86_400
_LATEST = 1e11  # A larger number counts thousandths, millionths or billionths of a second.


def seconds(stamp: str, written: float) -> float | None:
    """The time of a stamp in a file last changed at `written`, or None if it names none."""
    try:
        if month := _MONTHS.get(stamp[3:6]):
            stamp = f"{stamp[7:11]}-{month}-{stamp[:2]}T{stamp[12:]}"
        elif month := _MONTHS.get(stamp[:3]):
            return _named_month(month, stamp, written)
        elif _number(stamp):
            number = float(stamp)
            while number >= _LATEST:
                number /= 1000
            return number
        else:
            stamp = stamp.replace("/", "-").replace(" UTC", "Z").replace(" GMT", "Z")
        moment = datetime.fromisoformat(stamp.replace(" +", "+").replace(" -", "-"))
        # Programs write the year 1 for "no time", and local time cannot show it.
        return moment.timestamp() if 1900 < moment.year < 9999 else None
    except (ValueError, OverflowError):
        return None


def extremes(column: Iterable[str | None], written: float) -> list[float]:
    """Some of the stamps' times, with the earliest and the latest among them."""
    stamps = set(filter(None, column))
    if len({stamp[-6:] for stamp in stamps}) == 1:
        first, last = min(stamps), max(stamps)
        # Within one day and one zone, the order of the text is the order of time.
        if ":" in first and last.startswith(first[: first.index(":")]):
            start, end = seconds(first, written), seconds(last, written)
            if start is not None and end is not None:
                return [start, end]
    return [each for stamp in stamps if (each := seconds(stamp, written)) is not None]


def _named_month(month: str, stamp: str, written: float) -> float | None:
    """Syslog leaves the year out: it is the last in which that day came before `written`."""
    _, day, clock, *given = stamp.split()
    latest = datetime.fromtimestamp(written + _DAY).year
    for year in given or range(latest, latest - 5, -1):
        found = seconds(f"{year}-{month}-{day:0>2}T{clock}", written)
        if found is not None and (given or found <= written + _DAY):
            return found
    return None
