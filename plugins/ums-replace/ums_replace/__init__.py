"""Replacing text in one file or a whole tree, as one change."""

import os
import stat
from collections import Counter
from collections.abc import Iterator
from typing import Annotated, Any

from mcphub import Context, Permission, Tool, ToolError, hookimpl, tool
from mcphub.files import Entry, Pattern, Text, Tree, binary_type, in_order
from ums_replace.substitution import Substitution

_LARGEST_FILE = 256 << 20
_HEAD = 1 << 16
_LISTED = 50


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
    pattern = Pattern(search, regex=regex, whole_word=whole_word)
    substitution = Substitution(ctx, pattern, replace, regex)
    if encoding:
        Text.decode(b"", path, encoding)  # An unknown one is the call's fault, not each file's.
    with Tree(ctx, path, glob, ignored=all) as tree:
        if tree.only and not tree.start.is_file:
            raise ToolError(f"{path} is a special file (a pipe, socket or device), not text.")
        job = _Job(tree, encoding)
        for text, outcome in substitution.apply(job.read(pattern)):
            if outcome.already:
                job.skipped["already_replaced"] += outcome.already
            if outcome.replaced:
                job.write(text, outcome.text, outcome.replaced)
        return job.result()


class _Job:
    """Reads and writes the files. In a folder, one that cannot be changed is skipped."""

    def __init__(self, tree: Tree, encoding: str | None) -> None:
        self._tree = tree
        self._ctx = tree.ctx
        self._encoding = encoding
        self._changed: dict[str, int] = {}
        self._passed: dict[str, str] = {}
        self.skipped: Counter[str] = Counter()

    def read(self, pattern: Pattern) -> Iterator[Text]:
        paths = sorted(pattern.candidates(self._tree, encoding=self._encoding), key=in_order)
        for done, path in enumerate(map(self._tree.show, paths)):
            self._ctx.progress(done, len(paths))
            if text := self._text(path):
                yield text

    def _text(self, path: str) -> Text | None:
        reason = "unreadable"
        try:
            with self._ctx.files.open(path) as file:
                data = file.read(_HEAD)
                if len(data) == _HEAD and (self._encoding or not binary_type(data)):
                    if os.fstat(file.fileno()).st_size > _LARGEST_FILE:
                        reason = "too_large"
                        raise ToolError(
                            f"{path} has over {_LARGEST_FILE >> 20} MB. Split it first."
                        )
                    data += file.read()
            reason = "binary" if binary_type(data) else "encoding"
            return Text.decode(data, path, self._encoding)
        except ToolError as error:
            self._skip(path, reason, error)
        return None

    def write(self, old: Text, new: str, count: int) -> None:
        reason = "encoding"
        try:
            data = old.encode(new)
            reason = "read_only"
            if _is_read_only(self._ctx.files.stat(old.path)):
                raise ToolError(f"{old.path} is read-only. Make it and its folder writable first.")
            reason = "protected"
            self._changed[self._ctx.changes.write(old.path, data)] = count
        except ToolError as error:
            self._skip(old.path, reason, error)

    def _skip(self, path: str, reason: str, error: ToolError) -> None:
        if self._tree.only:
            raise error
        self.skipped[reason] += 1
        if reason != "binary":
            self._passed[path] = reason

    def result(self) -> dict[str, Any]:
        skipped = self.skipped + self._tree.skipped
        changed = [{"path": path, "replacements": n} for path, n in self._changed.items()]
        passed = [
            {"path": path, "reason": self._passed[path]}
            for path in sorted(self._passed, key=in_order)
        ]
        result = {
            "files_changed": len(changed),
            "replacements": sum(self._changed.values()),
            "skipped": skipped.total(),
            "files": self._listed(changed, "changed"),
        }
        if skipped:
            result["skipped_because"] = dict(sorted(skipped.items()))
        if passed:
            result["skipped_files"] = self._listed(passed, "skipped")
        return result

    def _listed(self, files: list[dict[str, Any]], what: str) -> list[dict[str, Any]]:
        room = self._ctx.limit // 4
        for count, file in enumerate(files):
            room -= len(str(file))
            if room < 0 or (count == _LISTED and not self._ctx.whole):
                self._ctx.left_out(
                    f"The first {count} of {len(files)} {what} files are listed; the totals "
                    "cover all. search_files by content lists them."
                )
                return files[:count]
        return files


def _is_read_only(entry: Entry) -> bool:
    """Root may write to anything, so for root only a file's own mode counts."""
    if not entry.status.st_mode & (stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH):
        return True
    folder = os.path.dirname(entry.real)
    return os.geteuid() != 0 and not (os.access(entry.real, os.W_OK) and os.access(folder, os.W_OK))


@hookimpl
def mcphub_tools() -> list[Tool]:
    return [replace_text]
