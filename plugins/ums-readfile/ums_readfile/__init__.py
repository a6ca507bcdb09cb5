"""Reading part or all of a text file of any size, or an image."""

from typing import Annotated

from mcphub import Context, Image, Permission, Tool, ToolError, hookimpl, tool
from mcphub.files import binary_type
from ums_readfile.lines import Lines

_LARGEST_IMAGE = 5_000_000
_ROOM_FOR_NOTE = 250
_MOST_BYTES_COUNTED = 16_000_000
_Count = Annotated[int | None, {"minimum": 1}]


@tool(name="ums-readfile", category="files", needs=[Permission.READ])
def read_file(
    ctx: Context,
    path: str,
    offset: Annotated[_Count, "First line, from 1"] = None,
    limit: Annotated[_Count, "Most lines"] = None,
    tail: Annotated[_Count, "Last N lines"] = None,
    byte: Annotated[int | None, {"minimum": 0}, "Where to go on, if a result says so"] = None,
    encoding: str | None = None,
) -> str | Image:
    """Read a text file of any size, or an image. UTF-8, UTF-16 and Latin-1 need no encoding."""
    if tail and (limit or byte or (offset or 1) > 1):
        raise ToolError("tail counts from the end. Give it without offset, limit and byte.")
    if byte and (offset or 1) > 1:
        raise ToolError("offset and byte both say where to start. Give one of them.")
    with ctx.files.open(path) as file:
        lines = Lines(file.fileno(), path, encoding, ctx.check)
        kind = None if encoding else binary_type(lines.head)
        if kind and kind.startswith("image/"):
            if lines.size > _LARGEST_IMAGE:
                raise ToolError(
                    f"{path} is an image ({kind}) of {lines.size:,} bytes, and models take at "
                    f"most {_LARGEST_IMAGE:,}. Read a smaller copy."
                )
            return Image(file.read(), kind)
        if kind:
            lines.decode(lines.head)  # Raises the error that names the type.
        room = max(ctx.limit - _ROOM_FOR_NOTE, ctx.limit // 2, 2)
        first = None if tail or byte else offset or 1
        if tail:
            start, complete = lines.start_of_last(tail, room)
        else:
            start, complete = lines.at_byte(byte) if byte else lines.start_of(offset or 1), True
        text, end, fitted = lines.read(start, limit, room)
        partial = start > lines.start or end < lines.size
        # A program that asked for a part, and got it, has the whole of its result.
        if partial and not (ctx.whole and complete and fitted):
            ctx.left_out(_note(lines, text, first, start, end))
        return text


def _note(lines: Lines, text: str, first: int | None, start: int, end: int) -> str:
    """What `text`, which runs from `start` to `end`, is of the file, and how to read on."""
    ended = text.count(lines.newline)
    inside_line = not text.endswith(lines.newline)
    total = ""
    if lines.size <= _MOST_BYTES_COUNTED:
        first = first or lines.count(start) + 1
        total = f" of {lines.total()}"
    if first:
        shown = f"Lines {first}-{first + ended + inside_line - 1}{total}."
    else:
        shown = f"{ended + inside_line} line(s) from byte {start} of {lines.size}."
    if end >= lines.size:
        return f"{shown} That is the end. Use offset and limit for earlier lines."
    left = f"{lines.size - end:,} more bytes follow"
    if inside_line:
        return f"{shown} The line is cut, and {left}: go on with byte={end}."
    return f"{shown} {left}: go on with {f'offset={first + ended}' if first else f'byte={end}'}."


@hookimpl
def mcphub_tools() -> list[Tool]:
    return [read_file]
