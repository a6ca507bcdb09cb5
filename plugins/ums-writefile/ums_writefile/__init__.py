"""Writing, appending to and editing text files."""

from typing import Annotated

from mcphub import Context, Permission, Tool, hookimpl, tool
from mcphub.files import Encoding, Text, unified_diff
from ums_writefile.appending import sample_of
from ums_writefile.edits import Edit, apply

_LONGEST_DIFF = 8000


@tool(
    name="ums-writefile",
    category="files",
    needs=[Permission.WRITE],
    may_use=[Permission.CREATE_DIRS, Permission.READ],
)
def write_file(
    ctx: Context, path: str, data: str, append: bool = False, encoding: str | None = None
) -> dict[str, object]:
    """Create or replace a text file, or append to it. Makes missing folders."""
    existing = ctx.files.find(path)
    adding = append and existing is not None and existing.status.st_size > 0
    if adding and Permission.READ in ctx.granted:
        sample = sample_of(ctx, path, data, encoding)
        content = sample.encode(sample.with_line_ends(data))[len(sample.encoding.mark) :]
    else:
        content = _new_text(path, encoding, marked=not adding).encode(data)
    return {"path": ctx.changes.write(path, content, append=append), "bytes": len(content)}


def _new_text(path: str, encoding: str | None, *, marked: bool) -> Text:
    found = Encoding.declared(b"", encoding) or Encoding("utf-8")
    # utf-16 and utf-8-sig start with a byte-order mark, and that is all they make of "".
    mark = "".encode(encoding) if encoding and marked else b""
    return Text("", Encoding(found.codec, mark), path)


@tool(category="files", needs=[Permission.READ, Permission.WRITE])
def edit_file(
    ctx: Context,
    path: str,
    edits: Annotated[list[Edit], {"minItems": 1}],
    encoding: str | None = None,
) -> dict[str, object]:
    """Replace exact text in a file, edit by edit, and return the diff. Each old must occur once,
    unless all is set."""
    source = edited = ctx.files.read_text(path, encoding)
    replacements = 0
    for number, edit in enumerate(edits, 1):
        ctx.check()
        edited, count = apply(edit, edited, f"Edit {number}" if len(edits) > 1 else "The edit")
        replacements += count
    if edited.text == source.text:
        return {"path": ctx.files.stat(path).path, "replacements": 0, "diff": ""}
    shown = ctx.changes.write(path, source.encode(edited.text))
    # JSON may double a diff's length.
    limit = ctx.limit // 2 if ctx.whole else min(ctx.limit // 2, _LONGEST_DIFF)
    diff = unified_diff(source.text, edited.text, shown, limit)
    return {"path": shown, "replacements": replacements, "diff": diff}


@hookimpl
def mcphub_tools() -> list[Tool]:
    return [write_file, edit_file]
