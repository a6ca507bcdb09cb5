"""Building a change set: the changes that a tool proposes and the hub applies."""

import io
import math
import os
import stat
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import IO, Annotated, Literal

import msgspec

from mcphub.codec import portable
from mcphub.errors import ToolError
from mcphub.files.reading import Files
from mcphub.files.sandbox import Location, is_within
from mcphub.permissions import Permission

Stamp = tuple[int, int, int, int]
Action = Literal["write", "append", "mkdir", "move", "delete"]
_Count = Annotated[int, msgspec.Meta(ge=0, lt=2**62)]
_MOST_IN_MESSAGE = 32 * 1024

NEEDS: dict[Action, Permission] = {
    "write": Permission.WRITE,
    "append": Permission.WRITE,
    "mkdir": Permission.CREATE_DIRS,
    "move": Permission.RENAME,
    "delete": Permission.DELETE,
}


def stamp(status: os.stat_result | None) -> Stamp | None:
    """What tells one version of a file from the next."""
    if status is None:
        return None
    if stat.S_ISDIR(status.st_mode):
        return status.st_ino, 0, 0, 0
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


class Edit(msgspec.Struct, array_like=True):
    """One proposed change to a resolved path, and the state that the path must still be in."""

    action: Action
    path: str
    expect: Stamp | None = None
    offset: _Count = 0
    size: _Count = 0
    destination: str = ""


class Proposal(msgspec.Struct):
    """A whole change set. New contents lie end to end: in `data` if they are small, or else in
    the file `spool` in the worker's folder."""

    edits: list[Edit]
    spool: str = ""
    data: bytes = b""


class ChangeSet:
    """Nothing changes on disk until the tool returns, so reads do not see these changes.

    Each method returns the path as results should show it. A path can be changed once per
    set. Missing parent folders are added where the tool may create folders.
    """

    def __init__(self, files: Files, temp: str) -> None:
        self._files = files
        self._sandbox = files.sandbox
        self._temp = temp
        self._edits: list[Edit] = []
        self._folders: set[str] = set()
        self._spool: IO[bytes] = io.BytesIO()

    def write(self, path: str, data: bytes, *, append: bool = False) -> str:
        """Create or replace a file, or add to its end."""
        with self._writing(path, append, len(data)) as (file, shown):
            file.write(data)
        return shown

    def open(
        self, path: str, *, append: bool = False
    ) -> AbstractContextManager[tuple[IO[bytes], str]]:
        """Like `write`, for content that is streamed: yields a file, and the path to show.

        Write to the file in order, one `open` at a time. It does not start at position 0.
        """
        return self._writing(path, append, math.inf)

    @contextmanager
    def _writing(self, path: str, append: bool, most: float) -> Iterator[tuple[IO[bytes], str]]:
        self._files.require(Permission.WRITE, "Writing a file")
        with self._sandbox.locate(path) as found:
            if path.endswith("/") or (found.status and not stat.S_ISREG(found.status.st_mode)):
                raise ToolError(
                    f"{path or '.'} is a folder or special file. Give the path of a file."
                )
            self._check(found)
        if isinstance(held := self._spool, io.BytesIO) and held.tell() + most > _MOST_IN_MESSAGE:
            self._spool = open(f"{self._temp}/{os.urandom(8).hex()}", "xb")  # noqa: SIM115
            self._spool.write(held.getvalue())
        start = self._spool.tell()
        yield self._spool, self._sandbox.display(found.path)
        self._make_folders(found.missing)
        size = self._spool.tell() - start
        action: Action = "append" if append else "write"
        self._edits.append(Edit(action, portable(found.path), self._expect(found), start, size))

    def mkdir(self, path: str) -> str:
        """Make a folder, unless it is there already."""
        self._files.require(Permission.CREATE_DIRS, "Making a folder")
        with self._sandbox.locate(path) as found:
            if found.status is None:
                self._check(found)
                self._make_folders([*found.missing, found.path])
            elif not stat.S_ISDIR(found.status.st_mode):
                raise ToolError(f"{path} exists and is not a folder. Choose another name.")
        return self._sandbox.display(found.path)

    def move(self, source: str, destination: str) -> str:
        """Move or rename a file, folder or link. Nothing is ever replaced."""
        self._files.require(Permission.RENAME, "Moving")
        origin = self._existing(source)
        with self._sandbox.locate(destination, follow=False) as found:
            if found.status is not None:
                raise ToolError(f"{destination} already exists. Choose a name that is free.")
            if is_within(found.path, origin.path):
                raise ToolError(f"{source} cannot move into itself.")
            self._check(found)
        self._make_folders(found.missing)
        self._edits.append(
            Edit("move", portable(origin.path), self._expect(origin), 0, 0, portable(found.path))
        )
        return self._sandbox.display(found.path)

    def delete(self, path: str) -> str:
        """Delete a file, a link, or a folder with all that it holds."""
        self._files.require(Permission.DELETE, "Deleting")
        found = self._existing(path)
        self._edits.append(Edit("delete", portable(found.path), self._expect(found)))
        return self._sandbox.display(found.path)

    def check(self, path: str) -> None:
        """Raise unless `path` is one that may be changed. Adds nothing to the set."""
        with self._sandbox.locate(path, follow=False) as found:
            self._check(found)

    def finish(self) -> Proposal:
        """Hand the set over. From here the hub removes the spool."""
        if isinstance(self._spool, io.BytesIO):
            return Proposal(self._edits, data=self._spool.getvalue())
        self._spool.close()
        return Proposal(self._edits, os.path.basename(self._spool.name))

    def discard(self) -> None:
        if not isinstance(self._spool, io.BytesIO):
            os.unlink(self._spool.name)
            self._spool.close()

    def _existing(self, path: str) -> Location:
        with self._sandbox.locate(path, follow=False) as found:
            if found.status is None:
                raise self._sandbox.not_found(found, path)
            self._check(found)
            if path.rstrip("/").rpartition("/")[2] in (".", ".."):  # link/. is the link's target.
                raise ToolError(f"{path} ends in a dot. Give the folder or link by its own name.")
            return found

    def _check(self, found: Location) -> None:
        """The hub checks again. Doing it here lets a tool skip one path and go on."""
        self._sandbox.check_writable(found.path)
        for link in found.links:
            self._sandbox.check_unprotected(link)

    def _expect(self, found: Location) -> Stamp | None:
        return stamp(self._files.read.get(found.path, found.status))

    def _make_folders(self, paths: list[str]) -> None:
        for path in paths:
            if path not in self._folders:
                doing = f"The folder {self._sandbox.display(path)} is missing, and making it"
                self._files.require(Permission.CREATE_DIRS, doing)
                self._folders.add(path)
                self._edits.append(Edit("mkdir", portable(path)))
