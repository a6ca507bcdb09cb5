"""Packing a file, a folder or what a glob matches into a zip archive."""

import os
from collections import Counter
from itertools import takewhile
from typing import Annotated

from mcphub import Context, Permission, Tool, ToolError, hookimpl, tool
from mcphub.files import Entry, expand, is_glob

_OTHER_ARCHIVES = (".tar", ".gz", ".tgz", ".bz2", ".xz", ".zst", ".7z", ".rar")


@tool(
    category="files",
    needs=[Permission.READ, Permission.WRITE],
    may_use=[Permission.SEARCH, Permission.CREATE_DIRS],
)
def compress_files(
    ctx: Context,
    path: Annotated[str, "File, folder or glob"],
    destination: Annotated[str | None, "Default: path.zip"] = None,
    overwrite: bool = False,
) -> dict[str, object]:
    """Make a zip archive."""
    from ums_compress.archive import write_zip  # zipfile takes longer to load than all else here.

    named = ctx.files.find(path)
    members = _members(ctx, path, named)
    destination = destination or _default_destination(named)
    if destination.lower().endswith(_OTHER_ARCHIVES):
        raise ToolError(f"This tool makes only zip archives. Call {destination} NAME.zip instead.")
    with ctx.changes.open(destination) as (file, shown):
        if not overwrite and ctx.files.find(destination, follow=False):
            raise ToolError(f"{destination} already exists. Choose another name, or set overwrite.")
        skipped = Counter(hidden=ctx.files.hidden, unreadable_folders=len(ctx.files.unreadable))
        kept = []
        for name, entry in members:
            if not (entry.is_file or entry.is_dir):
                skipped["links" if entry.is_link else "special_files"] += 1
            elif entry.path != shown:
                kept.append((name, entry))
        if not kept:
            raise ToolError(f"{path} holds nothing that can go into {shown}.")
        size = write_zip(ctx, kept, file)
    if unreadable := ctx.files.unreadable:
        ctx.left_out(f"The archive lacks what is in {unreadable[0]}, which could not be opened.")
    files = [entry for _, entry in kept if entry.is_file]
    return {
        "path": shown,
        "files": len(files),
        "bytes": size,
        "original_bytes": sum(entry.status.st_size for entry in files),
        **({"skipped": dict(+skipped)} if +skipped else {}),
    }


def _members(ctx: Context, path: str, named: Entry | None) -> list[tuple[str, Entry]]:
    """Everything that `path` stands for, with its name in the archive."""
    if named is None:
        entries = list(expand(ctx.files, path))
        plain = takewhile(lambda name: not is_glob(name) and "{" not in name, path.split("/"))
        start = ctx.files.stat("".join(name + "/" for name in plain) or ".")
        base = os.path.commonpath([start.real, entries[0].real])
    elif not named.is_dir:  # One that was named through a link keeps the link's name.
        return [(os.path.basename(ctx.files.stat(path, follow=False).real), named)]
    elif named.path == ".":
        entries, base = list(ctx.files.walk(path)), named.real
    else:
        entries, base = [named, *ctx.files.walk(path)], named.real.rpartition("/")[0]
    return [(entry.real[len(base) :].lstrip("/"), entry) for entry in entries]


def _default_destination(named: Entry | None) -> str:
    return "archive.zip" if named is None or named.path == "." else f"{named.path}.zip"


@hookimpl
def mcphub_tools() -> list[Tool]:
    return [compress_files]
