"""Reading files and folders through the sandbox, for one call."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO, NamedTuple

from mcphub.codec import portable
from mcphub.errors import ToolError
from mcphub.files.sandbox import READ, Location, Sandbox, explain
from mcphub.files.text import Text
from mcphub.linux.birth import birth_time
from mcphub.permissions import Permission, how_to_grant

LARGEST_WHOLE_FILE = 256 * 1024 * 1024
DEEPEST = 500
"""How many folders deep a walk goes. Each level holds a descriptor, and costs every path."""


class Entry(NamedTuple):
    """Something in the sandbox. `path` is as results show it; `real` is for the system."""

    path: str
    real: str
    status: os.stat_result

    @property
    def name(self) -> str:
        return portable(self.real.rpartition("/")[2])

    @property
    def is_dir(self) -> bool:
        return stat.S_ISDIR(self.status.st_mode)

    @property
    def is_file(self) -> bool:
        return stat.S_ISREG(self.status.st_mode)

    @property
    def is_link(self) -> bool:
        return stat.S_ISLNK(self.status.st_mode)


class Files:
    """Every method takes a path as a caller gave it, and raises `ToolError` if it is unusable."""

    def __init__(self, sandbox: Sandbox, granted: frozenset[Permission]) -> None:
        self.sandbox = sandbox
        self.granted = granted
        self.hidden = 0
        """How many hidden entries `walk` has passed over."""
        self.unreadable: list[str] = []
        """The folders that `walk` could not open, or that lie too deep for it."""
        self.read: dict[str, os.stat_result] = {}
        """Each file as it was when first opened: a change to it expects to find it so."""

    def require(self, permission: Permission, doing: str) -> None:
        if permission not in self.granted:
            raise ToolError(
                f"{doing} {how_to_grant([permission])}; the tool must declare it as well."
            )

    def find(self, path: str, *, follow: bool = True) -> Entry | None:
        """What is at `path`, or None. With `follow` false, a link is described itself."""
        with self.sandbox.locate(path, follow=follow) as found:
            return found.status and self._entry(found.path, found.status)

    def stat(self, path: str, *, follow: bool = True) -> Entry:
        """Like `find`, where a missing path is an error."""
        with self.sandbox.locate(path, follow=follow) as found:
            return self._entry(found.path, self._status(found, path))

    def born(self, entry: Entry) -> float | None:
        """When the entry was created, or None if its file system does not record that."""
        return birth_time(entry.real)

    def open(self, path: str) -> BinaryIO:
        """Open a regular file for reading, unbuffered."""
        self.require(Permission.READ, "Reading a file")
        with self.sandbox.locate(path) as found:
            _check_regular(self._status(found, path), path)
            try:
                descriptor = os.open(found.name, READ, dir_fd=found.folder)
            except OSError as error:
                raise explain(error, path) from None
        status = os.fstat(descriptor)
        if not stat.S_ISREG(status.st_mode):
            os.close(descriptor)
            _check_regular(status, path)
        self.read.setdefault(found.path, status)
        return open(descriptor, "rb", buffering=0)

    def read_bytes(self, path: str, most: int = LARGEST_WHOLE_FILE) -> bytes:
        """A whole file, which may have at most `most` bytes."""
        with self.open(path) as file:
            size = os.fstat(file.fileno()).st_size
            if size > most:
                raise ToolError(
                    f"{path} has {size:,} bytes, and this takes at most {most:,}. Split it first."
                )
            return file.read()

    def read_text(self, path: str, encoding: str | None = None) -> Text:
        """A whole text file, with what it takes to write it back as it was."""
        return Text.decode(self.read_bytes(path), path, encoding)

    def walk(self, path: str, depth: int | None = None) -> Iterator[Entry]:
        """What a folder holds, by name, each folder before its contents, `depth` levels deep.

        Links are listed and never followed.
        """
        self.require(Permission.SEARCH, "Listing a folder")
        with self.sandbox.locate(path) as found:
            if not stat.S_ISDIR(self._status(found, path).st_mode):
                raise ToolError(f"{path} is not a folder. Give the folder that holds it.")
            try:
                with open_folder(found.name, found.folder) as folder:
                    yield from self._walk(folder, found.path, depth, 1)
            except OSError as error:
                raise explain(error, path) from None

    def _walk(self, folder: int, path: str, depth: int | None, level: int) -> Iterator[Entry]:
        for name in sorted(os.listdir(folder)):
            child = f"{path}/{name}"
            if self.sandbox.is_hidden(child):
                self.hidden += 1
                continue
            try:
                entry = self._entry(child, os.lstat(name, dir_fd=folder))
                yield entry
                if level == depth or not entry.is_dir:
                    continue
                if level > DEEPEST:
                    self.unreadable.append(entry.path)
                    continue
                with open_folder(name, folder) as inner:
                    yield from self._walk(inner, child, depth, level + 1)
            except FileNotFoundError:
                continue
            except OSError:
                self.unreadable.append(self.sandbox.display(child))

    def _entry(self, real: str, status: os.stat_result) -> Entry:
        return Entry(self.sandbox.display(real), real, status)

    def _status(self, found: Location, given: str) -> os.stat_result:
        if found.status is None:
            raise self.sandbox.not_found(found, given)
        return found.status


@contextmanager
def open_folder(name: str, parent: int) -> Iterator[int]:
    """A descriptor through which a folder can be listed or synced. Refuses a link."""
    folder = os.open(name, READ | os.O_DIRECTORY, dir_fd=parent)
    try:
        yield folder
    finally:
        os.close(folder)


def _check_regular(status: os.stat_result, path: str) -> None:
    if stat.S_ISDIR(status.st_mode):
        raise ToolError(f"{path} is a folder. List it, then choose a file in it.")
    if not stat.S_ISREG(status.st_mode):
        raise ToolError(f"{path} is a special file (a pipe, socket or device), which tools refuse.")
