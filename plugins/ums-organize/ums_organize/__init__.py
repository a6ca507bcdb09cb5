"""Moving files, and sorting a folder's files into subfolders."""

import time
from collections import Counter
from typing import Annotated, Literal

from mcphub import Context, Permission, Tool, ToolError, hookimpl, tool
from mcphub.files import Entry
from ums_organize.names import Shelves, extension

_PERIODS = {"year": "%Y", "month": "%Y-%m", "day": "%Y-%m-%d"}
_UNFINISHED = (".crdownload", ".part", ".partial", ".download")
_MOST_FOLDERS_NAMED = 50
_MOST_EXAMPLES = 5


@tool(category="files", needs=[Permission.RENAME], may_use=[Permission.CREATE_DIRS])
def move_file(ctx: Context, source: str, destination: str) -> dict[str, object]:
    """Move or rename a file or folder. A destination that is a folder receives it. Never
    overwrites."""
    origin, there = ctx.files.stat(source, follow=False), ctx.files.find(destination)
    if destination.endswith("/") if there is None else there.is_dir and there.real != origin.real:
        destination = f"{there.path if there else destination}/{origin.name}"
    return {"moved": 1, "path": ctx.changes.move(source, destination)}


@tool(category="files", needs=[Permission.SEARCH, Permission.RENAME, Permission.CREATE_DIRS])
def organize_files(
    ctx: Context,
    by: Annotated[Literal["extension", "date", "modified"], "date is the creation date"],
    path: str = ".",
    period: Literal["year", "month", "day"] = "month",
    recursive: Annotated[bool, "Also gather files from subfolders"] = False,
) -> dict[str, object]:
    """Sort a folder's files into subfolders such as pdf or 2027-01. Never overwrites."""
    folder = ctx.files.stat(path)
    entries = list(ctx.files.walk(path, None if recursive else 1))
    # One protected file is skipped below, but a folder where nothing may change is an error.
    ctx.changes.check(f"{folder.path}/subfolder")
    shelves = Shelves(ctx.files, folder, entries)
    moved: Counter[str] = Counter()
    skipped = Counter(hidden=ctx.files.hidden, unreadable_folders=len(ctx.files.unreadable))
    clocks: set[str] = set()
    renamed: list[str] = []
    refusals: list[str] = []
    for done, entry in enumerate(entries, 1):
        ctx.progress(done, len(entries))
        if entry.is_dir:
            continue
        names = entry.real[len(folder.real) + 1 :].split("/")
        if reason := _reason_to_leave(entry, names):
            skipped[reason] += 1
            continue
        label = (
            extension(entry.name) if by == "extension" else _date(ctx, entry, by, period, clocks)
        )
        if len(names) > 1 and shelves.is_for(label, names[0]):
            continue
        try:
            shelf, name = shelves.place(label, entry.name)
            destination = ctx.changes.move(entry.path, f"{folder.path}/{shelf}/{name}")
        except ToolError as error:
            refusals.append(str(error))
            continue
        moved[shelf] += 1
        if name != entry.name:
            renamed.append(f"{entry.path} -> {destination}")
    skipped["refused"] = len(refusals)
    details = {
        "folders": dict(moved.most_common(_MOST_FOLDERS_NAMED)),
        "more_folders": max(len(moved) - _MOST_FOLDERS_NAMED, 0),
        "dated_by": " and ".join(sorted(clocks)),
        "renamed": len(renamed),
        "renamed_examples": renamed[:_MOST_EXAMPLES],
        "skipped": dict(+skipped),
        "refused_examples": refusals[:_MOST_EXAMPLES],
    }
    return {"moved": moved.total(), **{key: value for key, value in details.items() if value}}


def _reason_to_leave(entry: Entry, names: list[str]) -> str | None:
    """Programs look for dotfiles and downloads where they left them, and a moved link may break."""
    if any(name.startswith(".") for name in names):
        return "dotfiles"
    if not entry.is_file:
        return "links" if entry.is_link else "special_files"
    return "unfinished_downloads" if entry.name.lower().endswith(_UNFINISHED) else None


def _date(ctx: Context, entry: Entry, by: str, period: str, clocks: set[str]) -> str:
    """The name of the entry's period, in local time. Adds the time that was used to `clocks`."""
    born = ctx.files.born(entry) if by == "date" else None
    clocks.add("modification time" if born is None else "creation time")
    when = entry.status.st_mtime if born is None else born
    return time.strftime(_PERIODS[period], time.localtime(when))


@hookimpl
def mcphub_tools() -> list[Tool]:
    return [organize_files, move_file]
