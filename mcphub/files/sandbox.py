"""Which paths tools may reach, and the walk that resolves a path without leaving the roots.

A path is resolved one name at a time from a root's descriptor, never letting the kernel follow
a link, and the caller then uses the descriptor that was checked. So swapping a folder with a
link between check and use gains nothing.
"""

import errno
import os
import stat
import unicodedata
from typing import Self

import msgspec

from mcphub.codec import native, portable
from mcphub.errors import ToolError
from mcphub.files.patterns import PathPatterns
from mcphub.linux.syscalls import PASS_THROUGH

FOLDER = PASS_THROUGH | os.O_DIRECTORY | os.O_NOFOLLOW | os.O_CLOEXEC
READ = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY | os.O_CLOEXEC
_MOST_LINKS = 40
_LONGEST_PATH = 4096


class Root(msgspec.Struct, frozen=True):
    path: str
    """Absolute, with no links in it."""
    read_only: bool = False
    alias: str = ""
    """The absolute path as the user gave it, where that went through a link."""
    inode: int = 0
    """The kernel's rules hold for a folder, not a name: a new folder here needs new workers."""


class Rules(msgspec.Struct, frozen=True):
    """The sandbox as plain data, with every path in its `portable` form."""

    roots: tuple[Root, ...]
    hidden: tuple[str, ...] = ()
    protected: tuple[str, ...] = ()
    user_home: str = ""


class Location:
    """A resolved path. `folder` is an open descriptor in which `name` is the thing itself.

    `status` is None if nothing is there. If folders on the way are missing too, `missing`
    lists their paths and `folder` is the deepest one that exists.
    """

    __slots__ = ("folder", "links", "missing", "name", "path", "status")

    def __init__(self) -> None:
        self.path = ""
        self.folder = -1
        self.name = "."
        self.status: os.stat_result | None = None
        self.missing: list[str] = []
        self.links: list[str] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        os.close(self.folder)


def is_within(path: str, folder: str) -> bool:
    """Whether `path` is `folder` or lies inside it. Both are absolute and normalised."""
    return path == folder or path.startswith(folder.rstrip("/") + "/")


def ancestors(path: str) -> list[str]:
    """The folders that hold an absolute path, innermost first, without `/`."""
    found = []
    while path := path.rpartition("/")[0]:
        found.append(path)
    return found


class Sandbox:
    """The roots, and what is hidden and protected in them. Safe to share between threads."""

    def __init__(self, rules: Rules) -> None:
        self.rules = rules
        self.roots = [native(root.path) for root in rules.roots]
        self._innermost_first = sorted(
            ((native(root.path), root.read_only) for root in rules.roots),
            key=lambda root: (-len(root[0]), not root[1]),
        )
        self._aliases = {
            native(root.alias): native(root.path) for root in rules.roots if root.alias
        }
        self._above = {up for path in (*self.roots, *self._aliases) for up in ancestors(path)}
        self._outermost = {
            path for path in self.roots if not any(up in self.roots for up in ancestors(path))
        }
        self._first = self.roots[0] + "/" if self.roots else "\0"
        self._hidden = PathPatterns(map(native, rules.hidden))
        self._protected = PathPatterns(map(native, rules.protected))
        self.is_hidden = self._hidden.matches

    def display(self, path: str) -> str:
        """A resolved path as results show it, which a caller can pass back."""
        if path.startswith(self._first):
            path = path[len(self._first) :]
            return portable("./" + path if path.startswith("~") else path)
        return "." if path + "/" == self._first else portable(path)

    def top(self, path: str) -> str:
        """The outermost root that holds a resolved path."""
        for root in self._outermost:
            if is_within(path, root):
                return root
        raise self._outside(portable(path))

    def check_visible(self, path: str) -> None:
        if self.is_hidden(path):
            raise ToolError(
                f"{self.display(path)} is hidden from tools, as it may hold secrets. "
                "The setting hiddenPaths lists what is hidden."
            )

    def check_writable(self, path: str, *, is_link: bool = False) -> None:
        """Raise unless a change may create, replace or remove this resolved path."""
        for root, read_only in self._innermost_first:
            if is_within(path, root):
                if path == root:
                    raise ToolError(f"{portable(path)} is a root, which cannot itself be changed.")
                if read_only:
                    raise ToolError(
                        f"{self.display(path)} is in the read-only root {portable(root)}. "
                        "The setting sandboxRoots says which roots are read-only."
                    )
                break
        else:
            raise self._outside(portable(path))
        self.check_visible(path)
        self.check_unprotected(path, is_link=is_link)

    def check_unprotected(self, path: str, *, is_link: bool = False) -> None:
        # A link named like the folder of a protected file would stand in for that folder.
        if self._protected.matches(path) or (is_link and self._protected.could_hold(path)):
            raise ToolError(
                f"{self.display(path)} is protected, as other programs run or obey it. "
                "The setting protectedPaths lists what is protected; the hub's own code always is."
            )

    def locate(self, given: str, *, follow: bool = True) -> Location:
        """Resolve a caller's path. With `follow` false, a link at its end is the thing itself."""
        if not self.roots:
            raise ToolError("No folder is open to tools. Add one to the setting sandboxRoots.")
        if "\0" in given or len(given) > _LONGEST_PATH:
            raise ToolError(f"A path has at most {_LONGEST_PATH} characters, and no NUL.")
        if "://" in given:
            raise ToolError(f"{given} is a URL. Give a plain path, such as notes/todo.txt.")
        path = native(given)
        if path == "~" or path.startswith("~/"):
            path = native(self.rules.user_home) + path[1:]
        elif not path.startswith("/"):
            path = self._first + path
        folders: list[int] = []
        try:
            location = self._walk(path, follow, folders, given)
            self.check_visible(location.path)
            location.folder = folders.pop()
        except OSError as error:
            raise explain(error, given) from None
        finally:
            for folder in folders:
                os.close(folder)
        return location

    def _walk(self, path: str, follow: bool, folders: list[int], given: str) -> Location:
        """`folders` holds the descriptors from a root down to `here`; outside, it is empty."""
        found, here = Location(), ""
        todo = self._names(path, folders)
        if folders:
            here = self.roots[0]
        while todo:
            name = todo.pop()
            child, target = f"{here}/{name}", None
            if name == ".":
                continue
            if name == "..":
                here = here.rpartition("/")[0]
                if folders:
                    os.close(folders.pop())
                continue
            if not folders:
                if child in self._outermost:
                    folders.append(os.open(child, FOLDER))
                elif child in self._aliases:
                    target = self._aliases[child]
                elif child not in self._above:
                    raise self._outside(given)
            else:
                try:
                    if todo:
                        folders.append(os.open(name, FOLDER, dir_fd=folders[-1]))
                    else:
                        status = os.lstat(name, dir_fd=folders[-1])
                        if not (follow and stat.S_ISLNK(status.st_mode)):
                            found.path, found.name, found.status = child, name, status
                            return found
                        target = self._read_link(name, child, folders[-1], found)
                except FileNotFoundError:
                    return _absent(found, child, name, todo)
                except OSError as error:
                    if error.errno not in (errno.ENOTDIR, errno.ELOOP) or not todo:
                        raise
                    target = self._read_link(name, child, folders[-1], found)
            if target is None:
                here = child
                continue
            if target.startswith("/"):
                here = ""
                while folders:
                    os.close(folders.pop())
            todo += _reversed_names(target)
        if not folders:
            raise self._outside(given)
        found.path, found.status = here, os.fstat(folders[-1])
        if here not in self._outermost:
            os.close(folders.pop())
            found.name = here.rpartition("/")[2]
        return found

    def _names(self, path: str, folders: list[int]) -> list[str]:
        """The names left to walk. Most paths lie in the first root, so start there if possible."""
        if path.startswith(self._first) and self.roots[0] in self._outermost:
            folders.append(os.open(self.roots[0], FOLDER))
            path = path[len(self._first) :]
        return _reversed_names(path)

    def _read_link(self, name: str, path: str, folder: int, found: Location) -> str:
        self.check_visible(path)
        if len(found.links) >= _MOST_LINKS:
            raise OSError(errno.ELOOP, "")
        found.links.append(path)
        try:
            return os.readlink(name, dir_fd=folder)
        except OSError:
            raise OSError(errno.ENOTDIR, "") from None

    def _outside(self, given: str) -> ToolError:
        roots = ", ".join(root.path for root in self.rules.roots)
        return ToolError(
            f"{given} is outside the sandbox. Tools can reach only {roots} (setting sandboxRoots)."
        )

    def not_found(self, location: Location, given: str) -> ToolError:
        """The error for a missing path, with a name that differs only in case or Unicode form."""
        absent = location.missing[0] if location.missing else location.path
        parent = absent.rpartition("/")[0]
        try:
            folder = os.open(".", os.O_RDONLY | os.O_DIRECTORY, dir_fd=location.folder)
            try:
                names = os.listdir(folder)
            finally:
                os.close(folder)
        except OSError:
            names = []
        wanted = _loosely(location.name)
        for name in names:
            if _loosely(name) == wanted and not self.is_hidden(f"{parent}/{name}"):
                near = self.display(f"{parent}/{name}{location.path[len(absent) :]}")
                return ToolError(f'{given} does not exist. Did you mean "{near}"? Copy it exactly.')
        plain = ", and a * in it is no wildcard here" * ("*" in given)
        return ToolError(
            f"{given} does not exist{plain}. List {self.display(parent)} to see what does."
        )


def _reversed_names(path: str) -> list[str]:
    return [name for name in reversed(path.split("/")) if name]


def _absent(found: Location, path: str, name: str, todo: list[str]) -> Location:
    if ".." in todo:
        raise OSError(errno.ENOENT, "")
    for later in reversed(todo):
        if later != ".":
            found.missing.append(path)
            path = f"{path}/{later}"
    found.path, found.name = path, name
    return found


def _loosely(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold().strip()


def explain(error: OSError, path: str) -> ToolError:
    """An operating system error about a path, in words that a caller can act on."""
    reasons: dict[int | None, str] = {
        errno.ENOENT: "does not exist",
        errno.ENOTDIR: "goes through a file as if it were a folder",
        errno.ELOOP: "goes through too many links, or was replaced by one",
        errno.ENAMETOOLONG: "has a name that is too long",
        errno.EACCES: "is not accessible to the hub's user. Check its owner and mode",
    }
    return ToolError(f"{path} {reasons.get(error.errno, f'cannot be used: {error.strerror}')}.")
