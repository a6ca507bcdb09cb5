"""Reading the files that may match, and proposing their new contents."""

import os
import stat
from collections import Counter
from collections.abc import Iterator
from typing import IO, Any

from mcphub import ToolError
from mcphub.files import Pattern, Text, Tree, as_utf8, binary_type, in_order

_LARGEST_FILE = 256 << 20
_HEAD = 1 << 16
_LISTED = 50


class Rewrite:
    """In a folder, a file that cannot be changed is skipped; on its own, it is an error.

    Files are worked on while the search for more goes on, so they come in any order. Their new
    contents wait in `held`, to be proposed in order of path: the same call, the same plan.
    """

    def __init__(self, tree: Tree, encoding: str | None, held: IO[bytes], only_ascii: bool) -> None:
        self.skipped: Counter[str] = Counter()
        self._tree = tree
        self._ctx = tree.ctx
        self._encoding = encoding
        self._held = held
        self._only_ascii = only_ascii
        self._waiting: dict[str, tuple[int, int, int]] = {}
        self._read_only: set[str] = set()
        self._passed: dict[str, str] = {}

    def read(self, pattern: Pattern) -> Iterator[Text]:
        for done, path in enumerate(pattern.candidates(self._tree, encoding=self._encoding)):
            self._ctx.progress(done)
            if text := self._text(self._tree.show(path), self._tree.base + path):
                yield text

    def _text(self, path: str, real: str) -> Text | None:
        reason = "unreadable"
        try:
            with self._ctx.files.open(path) as file:
                status, data = os.fstat(file.fileno()), file.read(_HEAD)
                if len(data) == _HEAD and (self._encoding or not binary_type(data)):
                    if status.st_size > _LARGEST_FILE:
                        reason = "too_large"
                        raise ToolError(f"{path} has over {_LARGEST_FILE >> 20} MB. Split it.")
                    data += file.read()
            if _is_read_only(real, status):
                self._read_only.add(path)
            reason = "binary" if not self._encoding and binary_type(data) else "encoding"
            text = Text.decode(data, path, self._encoding)
            guessed = not self._encoding and text.encoding.codec == "cp1252"
            if guessed and not self._only_ascii and as_utf8(data) != text.text.encode():
                raise ToolError(
                    f"{path} has lines in UTF-8 and lines that are not, so only ASCII can be "
                    "replaced in it. Mend those lines first, or pass encoding=latin-1."
                )
            return text
        except ToolError as error:
            self._skip(path, reason, error)
        return None

    def hold(self, old: Text, new: str, replacements: int) -> None:
        if old.path in self._read_only:
            error = ToolError(f"{old.path} is read-only. Make it and its folder writable first.")
            self._skip(old.path, "read_only", error)
            return
        try:
            start = self._held.tell()
            self._waiting[old.path] = start, self._held.write(old.encode(new)), replacements
        except ToolError as error:
            self._skip(old.path, "encoding", error)

    def propose(self) -> dict[str, Any]:
        """Add the held files to the call's changes, and return the tool's result."""
        changed: list[dict[str, Any]] = []
        for path in sorted(self._waiting, key=in_order):
            start, size, replacements = self._waiting[path]
            self._held.seek(start)
            try:
                self._ctx.changes.write(path, self._held.read(size))
                changed.append({"path": path, "replacements": replacements})
            except ToolError as error:
                self._skip(path, "protected", error)
        skipped = self.skipped + self._tree.skipped
        result = {
            "files_changed": len(changed),
            "replacements": sum(file["replacements"] for file in changed),
            "skipped": skipped.total(),
            "files": self._listed(changed, "changed"),
        }
        if skipped:
            result["skipped_because"] = dict(sorted(skipped.items()))
        if paths := sorted(self._passed, key=in_order):
            passed = [{"path": path, "reason": self._passed[path]} for path in paths]
            result["skipped_files"] = self._listed(passed, "skipped")
        return result

    def _skip(self, path: str, reason: str, error: ToolError) -> None:
        if self._tree.only:
            raise error
        self.skipped[reason] += 1
        if reason != "binary":
            self._passed[path] = reason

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


def _is_read_only(real: str, status: os.stat_result) -> bool:
    """Root may write to anything, so for root only a file's own mode counts."""
    if not status.st_mode & (stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH):
        return True
    paths = (real, os.path.dirname(real))
    return os.geteuid() != 0 and not all(os.access(path, os.W_OK) for path in paths)
