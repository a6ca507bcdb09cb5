"""An analysis as a result that fits the caller's limit."""

from collections.abc import Iterable
from datetime import datetime
from itertools import islice
from typing import Any, TypeVar

import msgspec

from mcphub import Context
from ums_logs.analysis import Analysis, clip
from ums_logs.query import BUCKETS, STATUSES

_GROUPS, _TIME_BUCKETS = 20, 200
_ROOM_FOR_NOTES = 400
_Item = TypeVar("_Item")


def report(ctx: Context, analysis: Analysis, limit: int | None, offset: int) -> dict[str, Any]:
    result: dict[str, Any] = {"count": analysis.count}
    if statuses := {status: count for status, count in analysis.statuses.items() if status}:
        result["by_status"] = dict(sorted(statuses.items()))
        pattern = analysis.query.pattern.source if analysis.query.pattern else ""
        if pattern in STATUSES and (exact := statuses.get(pattern, 0)) != analysis.count:
            result["hint"] = (
                f"{exact} lines have the status {pattern}; the others hold {pattern} elsewhere. "
                f"Pass status={pattern} in place of the pattern to leave those out."
            )
    if analysis.first <= analysis.last:
        result["first_seen"], result["last_seen"] = _iso(analysis.first), _iso(analysis.last)
    result["format"] = ", ".join(sorted(analysis.formats)) or "empty"
    result["files"] = analysis.files
    result["unparsed"] = analysis.unparsed
    if analysis.first_unparsed:
        result["first_unparsed"] = analysis.first_unparsed
    if analysis.skipped:
        result["skipped"] = len(analysis.skipped)
        result["skipped_because"] = _fitting(analysis.skipped[:10], ctx.limit // 10)
    if unreadable := ctx.files.unreadable:
        ctx.left_out(f"{len(unreadable)} folders could not be read, such as {unreadable[0]}.")

    room = ctx.limit - _size(result) - len(ctx.note) - _ROOM_FOR_NOTES
    samples = _fitting(analysis.samples, room // 2)
    result |= _groups(ctx, analysis, limit, offset, room - _size(samples))
    if len(samples) < len(analysis.samples):
        ctx.left_out(f"Only {len(samples)} samples fit. Narrow the filters to see others.")
    return result | {"samples": samples}


def _groups(
    ctx: Context, analysis: Analysis, limit: int | None, offset: int, room: int
) -> dict[str, Any]:
    if not analysis.group_by:
        return {"groups": []}
    by_time = analysis.group_by in BUCKETS and analysis.group_by not in analysis.query.captures
    page = limit or (None if ctx.whole else _TIME_BUCKETS if by_time else _GROUPS)
    distinct, ranked = analysis.groups.ranked(offset)
    shown = (
        {"value": value if ctx.whole else value and clip(value), "count": count}
        for value, count in islice(ranked, page and min(page, distinct))
    )
    groups = _fitting(shown, room)
    end = offset + len(groups)
    # A program that asked for the top few has all that it wanted.
    if end < distinct and not (ctx.whole and len(groups) == limit):
        ctx.left_out(
            f"These are {len(groups)} of {distinct:,} groups, the largest first. "
            f"Pass offset={end} for the next, or a higher limit."
        )
    if by_time:
        groups.sort(key=lambda group: str(group["value"]))
    return {"group_by": analysis.group_by, "distinct": distinct, "groups": groups}


def _fitting(items: Iterable[_Item], room: int) -> list[_Item]:
    kept = []
    for item in items:
        room -= _size(item) + 1
        if room < 0:
            break
        kept.append(item)
    return kept


def _size(value: object) -> int:
    return len(msgspec.json.encode(value))


def _iso(seconds: float) -> str:
    return datetime.fromtimestamp(seconds).astimezone().isoformat(timespec="seconds")
