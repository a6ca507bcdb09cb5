"""The files that one search covers: a file, or what a folder holds and does not ignore."""

import os
import stat
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, BinaryIO, Self

from mcphub.errors import ToolError
from mcphub.files.globs import Glob, split_glob
from mcphub.files.ignores import IGNORE_FILES, Ignores
from mcphub.files.reading import DEEPEST, Entry
from mcphub.files.sandbox import READ, ancestors, explain, is_within
from mcphub.files.text import Text
from mcphub.permissions import Permission

if TYPE_CHECKING:
    from mcphub.context import Context

_LARGEST_IGNORE_FILE = 1 << 20
_MOST_OPEN_FOLDERS = 16
Select = Callable[[str, list[str]], Iterable[str]]
"""Given a folder (`""` or `a/b/`) and the names in it, the names that are wanted."""


class Tree:
    """Use it in a `with` block. Its paths are relative to `base`, the folder it starts from.

    `path` is a file, a folder or a glob. Everything is reached through descriptors from the root
    down, and links in the tree are never followed. Hidden paths are neither given nor counted.
    """

    def __init__(
        self, ctx: "Context", path: str, glob: str | None = None, *, ignored: bool = False
    ) -> None:
        self.ctx = ctx
        self._sandbox = ctx.files.sandbox
        self.start, inner = split_glob(ctx.files, path)
        self.globs = [Glob(each) for each in (inner, glob) if each]
        self.with_ignored = ignored
        self.skipped: Counter[str] = Counter()
        """How many files and folders were passed over, by reason."""
        self._folders: dict[str, int] = {}
        self._rules: dict[str, Ignores | None] = {}
        self.base, self.only = self.start.real + "/", ""
        """`only` is the file's name, if the tree is one file."""
        if self.start.is_dir:
            ctx.files.require(Permission.SEARCH, "Searching a folder")
        else:
            self.only = os.path.basename(self.start.real)
            self.base = self.start.real.removesuffix(self.only)
        with self._sandbox.locate(self.start.path) as found:
            if found.path != self.start.real:
                raise ToolError(f"{path} was replaced by a link. Try again.")
            try:
                flags = READ | os.O_DIRECTORY
                self._top = (
                    os.dup(found.folder)
                    if self.only
                    else os.open(found.name, flags, dir_fd=found.folder)
                )
            except OSError as error:
                raise explain(error, path) from None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for descriptor in (self._top, *self._folders.values()):
            os.close(descriptor)

    def show(self, path: str) -> str:
        """A path of this tree as results show it."""
        return self._sandbox.display(self.base + path)

    def entry(self, path: str) -> Entry | None:
        """What is at a path that the tree gave, unless it has gone since."""
        folder, name = _split(path)
        try:
            status = os.lstat(name, dir_fd=self._enter(folder))
        except OSError:
            return None
        return Entry(self.show(path), self.base + path, status)

    def open(self, path: str) -> BinaryIO:
        """Open a file that the tree gave, unbuffered. Raises `OSError`."""
        folder, name = _split(path)
        return open(os.open(name, READ, dir_fd=self._enter(folder)), "rb", buffering=0)

    def walk(self, select: Select | None = None, under: str = "") -> Iterator[tuple[str, str]]:
        """Each path and its kind (file, folder, link or special), in no set order."""
        if self.only:
            if self._fits(self.only) and (not select or list(select("", [self.only]))):
                yield self.only, "file" if self.start.is_file else "special"
            return
        todo, seen = [under], 0
        while todo:
            folder = todo.pop()
            if (rules := self.rules(folder)) is None:
                continue
            try:
                with os.scandir(self._enter(folder)) as listing:
                    entries = {entry.name: entry for entry in listing}
                inner = {
                    name for name, each in entries.items() if each.is_dir(follow_symlinks=False)
                }
            except OSError as error:
                self.skipped["unreadable"] += isinstance(error, PermissionError)
                continue
            self.ctx.progress(seen := seen + len(entries))
            todo += [f"{folder}{name}/" for name in inner]
            found = []
            for name in select(folder, list(entries)) if select else entries:
                path = folder + name
                if name in inner:
                    if self._fits(path) and self.rules(path + "/") is not None:
                        found.append((path, "folder"))
                elif self._admits(path, rules):
                    each = entries[name]
                    kind = "link" if each.is_symlink() else "file" if each.is_file() else "special"
                    found.append((path, kind))
            yield from found  # Only now, as the caller may have this folder's descriptor closed.

    def files(self, under: str = "") -> Iterator[str]:
        """The regular files, in no set order."""
        return (path for path, kind in self.walk(under=under) if kind == "file")

    def confirm(self, paths: Iterable[str]) -> Iterator[str]:
        """The files of this tree that are at or under `paths`, which need not be trusted."""
        for path in paths:
            folder, name = _split(path)
            if (rules := self.rules(folder)) is None or name in ("", ".", ".."):
                continue
            try:
                mode = os.lstat(name, dir_fd=self._enter(folder)).st_mode
            except OSError:
                continue
            if stat.S_ISDIR(mode):
                yield from self.files(path + "/")
            elif stat.S_ISREG(mode) and self._admits(path, rules):
                yield path

    def rules(self, folder: str) -> Ignores | None:
        """The ignore rules inside a folder (`""` or `a/b/`), or None if it is not in the tree."""
        if folder in self._rules:
            return self._rules[folder]
        if not folder:
            rules: Ignores | None = self._inherited()
        else:
            # From the top down, so that a deep folder takes no deep recursion.
            parent, name = _split(folder[:-1])
            if parent not in self._rules:
                for at in [0, *(at + 1 for at, each in enumerate(parent) if each == "/")]:
                    self.rules(parent[:at])
            rules, real = self._rules[parent], self.base + folder[:-1]
            if rules is None or name in ("", ".", "..") or self._sandbox.is_hidden(real):
                rules = None
            elif (too_deep := folder.count("/") > DEEPEST) or (
                not self.with_ignored and rules.covers(real, True)
            ):
                with suppress(OSError):
                    os.lstat(name, dir_fd=self._enter(parent))
                    self.skipped["too_deep" if too_deep else "ignored"] += 1
                rules = None
        if rules is not None and not self.with_ignored:
            with suppress(OSError):
                inside = self._enter(folder)
                for name in IGNORE_FILES:
                    if os.access(name, os.F_OK, dir_fd=inside, follow_symlinks=False):
                        rules = self._with_file(rules, self.base + folder, name)
        self._rules[folder] = rules
        return rules

    def _inherited(self) -> Ignores:
        """Ignore files count from the root down. Those above it are outside the sandbox."""
        rules, top = Ignores(), self._sandbox.top(self.start.real)
        for folder in [] if self.with_ignored else reversed(ancestors(self.start.real)):
            for name in IGNORE_FILES if is_within(folder, top) else ():
                rules = self._with_file(rules, folder + "/", name)
        return rules

    def _with_file(self, rules: Ignores, folder: str, name: str) -> Ignores:
        path = self._sandbox.display(folder + name)
        with suppress(ToolError):
            if (entry := self.ctx.files.find(path, follow=False)) and entry.is_file:
                data = self.ctx.files.read_bytes(path, _LARGEST_IGNORE_FILE)
                return rules.with_file(folder, Text.decode(data, path).text)
        return rules

    def _fits(self, path: str) -> bool:
        return not self.globs or all(glob.matches(path) for glob in self.globs)

    def _admits(self, path: str, rules: Ignores) -> bool:
        if not self._fits(path) or self._sandbox.is_hidden(self.base + path):
            return False
        if self.with_ignored or not rules.covers(self.base + path, False):
            return True
        self.skipped["ignored"] += 1
        return False

    def _enter(self, folder: str) -> int:
        """A folder's descriptor, which is valid until the next call."""
        if not folder:
            return self._top
        if (descriptor := self._folders.get(folder)) is not None:
            return descriptor
        above = folder
        while above and above not in self._folders:
            above = _split(above[:-1])[0]
        descriptor = self._folders.get(above, self._top)
        for name in folder[len(above) : -1].split("/"):
            descriptor = os.open(name, READ | os.O_DIRECTORY, dir_fd=descriptor)
            self._folders[above := f"{above}{name}/"] = descriptor
            if len(self._folders) > _MOST_OPEN_FOLDERS:
                os.close(self._folders.pop(next(iter(self._folders))))
        return descriptor


def _split(path: str) -> tuple[str, str]:
    folder, slash, name = path.rpartition("/")
    return folder + slash, name


def in_order(path: str) -> str:
    """The key that sorts paths by name, each folder before what it holds."""
    return path.replace("/", "\0")
