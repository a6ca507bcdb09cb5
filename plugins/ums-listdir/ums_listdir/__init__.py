"""Listing folders, a page at a time."""

import time
from contextlib import suppress
from typing import Annotated

from mcphub import Context, Permission, Tool, ToolError, hookimpl, tool
from mcphub.files import Entry

_PAGE = 200
_ROOM_FOR_NOTES = 600
_MOST_UNREADABLE_NAMED = 3


@tool(name="ums-listdir", category="files", needs=[Permission.SEARCH])
def list_folder(
    ctx: Context,
    path: str = ".",
    depth: Annotated[int, {"minimum": 1}] = 1,
    offset: Annotated[int, {"minimum": 0}, "Entries to skip"] = 0,
    limit: Annotated[int | None, {"minimum": 1}] = None,
) -> dict[str, object]:
    """List a folder by name, depth levels deep."""
    page = limit or (None if ctx.whole else _PAGE)
    entries: list[dict[str, object]] = []
    room, total = ctx.limit - _ROOM_FOR_NOTES, 0
    for total, entry in enumerate(ctx.files.walk(path, depth), 1):
        ctx.check()
        if total > offset and len(entries) != page and (room >= 0 or not entries):
            described = _describe(ctx, entry)
            # As JSON it is no longer than this, but for the quotes that need an escape.
            room -= len(repr(described)) + 2 * entry.path.count('"')
            if room >= 0 or not entries:
                entries.append(described)
    end = offset + len(entries)
    if offset and not entries:
        raise ToolError(f"{path} has {total} entries, so offset {offset} is too large.")
    if end < total and not (ctx.whole and len(entries) == limit):
        ctx.left_out(f"Entries {offset + 1}-{end} of {total}. Go on with offset={end}.")
    result: dict[str, object] = {"entries": entries, "total": total}
    if ctx.files.hidden:
        result["hidden"] = ctx.files.hidden
    if unreadable := ctx.files.unreadable:
        result["unreadable"] = len(unreadable)
        result["unreadable_paths"] = unreadable[:_MOST_UNREADABLE_NAMED]
    return result


def _describe(ctx: Context, entry: Entry) -> dict[str, object]:
    """A link is described as what it leads to, if tools may go there."""
    target = entry
    if entry.is_link:
        with suppress(ToolError):
            target = ctx.files.stat(entry.path)
    described: dict[str, object] = {
        "name": entry.name,
        "path": entry.path,
        "is_dir": target.is_dir,
        "is_file": target.is_file,
        "size": target.status.st_size if target.is_file else 0,
        "modified": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(target.status.st_mtime)),
    }
    return {**described, "is_link": True} if entry.is_link else described


@hookimpl
def mcphub_tools() -> list[Tool]:
    return [list_folder]
