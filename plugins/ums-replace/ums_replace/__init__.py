"""Replacing text in one file or a whole tree, as one change."""

import re
from tempfile import SpooledTemporaryFile
from typing import Annotated, Any

from mcphub import Context, Permission, Tool, ToolError, hookimpl, tool
from mcphub.files import Pattern, Text, Tree
from ums_replace.rewrite import Rewrite
from ums_replace.substitution import Substitution

_HELD_IN_MEMORY = 1 << 20


@tool(category="files", needs=[Permission.READ, Permission.WRITE], may_use=[Permission.SEARCH])
def replace_text(
    ctx: Context,
    search: str,
    replace: Annotated[str, "With regex, $1 or ${name} is a group"],
    path: Annotated[str, "File or folder"] = ".",
    glob: Annotated[str | None, "Only these files, as in *.md"] = None,
    regex: bool = False,
    whole_word: bool = False,
    all: Annotated[bool, "Ignored files too"] = False,
    encoding: str | None = None,
) -> dict[str, Any]:
    """Replace every match in a file or a tree, as one undoable change. Case matters."""
    _refuse_line_ends(search, replace, regex)
    pattern = Pattern(search, regex=regex, whole_word=whole_word)
    substitution = Substitution(ctx, pattern, replace, regex)
    if encoding:
        Text.decode(b"", path, encoding)  # An unknown one is the call's fault, not each file's.
    with (
        Tree(ctx, path, glob, ignored=all) as tree,
        SpooledTemporaryFile(_HELD_IN_MEMORY, dir=ctx.temp) as held,
    ):
        if tree.only and not tree.start.is_file:
            raise ToolError(f"{path} is a special file (a pipe, socket or device), not text.")
        rewrite = Rewrite(tree, encoding, held, (search + replace).isascii())
        for text, outcome in substitution.apply(rewrite.read(pattern)):
            rewrite.skipped["already_replaced"] += outcome.already
            if outcome.replaced:
                rewrite.hold(text, outcome.text, outcome.replaced)
        return rewrite.propose()


def _refuse_line_ends(search: str, replace: str, regex: bool) -> None:
    """A line end matches in any form and keeps its form, so such a call would change nothing."""
    carriage_return = r"(?:\r|\\r)\??\$?" if regex else r"\r"
    old, new = (re.sub(carriage_return, "", each) for each in (search, replace))
    if regex:
        old, new = old.replace(r"\n", "\n"), new.replace(r"\n", "\n")
    if old == new and re.search(carriage_return, search + replace):
        raise ToolError(
            "replace_text keeps line ends as they are. To change them, use edit_file with "
            '{"old": "\\r\\n", "new": "\\n", "all": true}, or the other way round.'
        )


@hookimpl
def mcphub_tools() -> list[Tool]:
    return [replace_text]
