"""As much of a JSON document as a result has room for."""

from bisect import bisect_right
from itertools import accumulate
from typing import Any

import msgspec

from mcphub import Context, ToolError

_ROOM_FOR_NOTES = 300
_THE_REST = "Pass save_to to keep all of it in a file, or ask the API for less."


def count(data: Any) -> int:
    """How many items a list has. Anything else is one item, and null is none."""
    return len(data) if isinstance(data, list) else int(data is not None)


def excerpt(ctx: Context, data: Any) -> dict[str, Any]:
    """The document, or the first items of its longest list. `count` is that of the whole."""
    result = {"data": data, "count": count(data)}
    excess = _size(result) - ctx.limit
    if excess <= 0:
        return result
    holder, key = result, "data"
    while isinstance(inner := holder[key], dict) and inner:
        holder, key = inner, max(inner, key=lambda name: _size(inner[name]))
    items = holder[key]
    room = _size(items) - excess - _ROOM_FOR_NOTES
    fit = 0
    if isinstance(items, list):
        fit = bisect_right(list(accumulate(_size(item) + 1 for item in items[: ctx.limit])), room)
    if not fit:
        raise ToolError(f"The answer has {_size(data):,} bytes, too many to return. {_THE_REST}")
    holder[key] = items[:fit]
    ctx.left_out(f"'{key[:50]}' shows the first {fit:,} of {len(items):,} items. {_THE_REST}")
    return result


def _size(value: Any) -> int:
    return len(msgspec.json.encode(value))
