"""Steps: the two things that ever happen on disk, each of which can be reversed.

A step either moves something, or turns one path from the node `before` into the node `after`,
where None means that nothing is there.
"""

import hashlib
import os
import stat
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple, Self

import msgspec

from mcphub.errors import ToolError
from mcphub.files.changeset import Stamp, stamp

SMALL = 256 * 1024
"""Contents up to this size have a diff, and may be kept in the journal's database."""
_CHUNK = 1024 * 1024

Content = Callable[[], Iterable[bytes]]
"""Yields a file's bytes, afresh on each call."""


class Conflict(ToolError):
    """A path is not in the state that a step expects."""

    def __init__(self, path: str, what: str = "has changed") -> None:
        super().__init__(f"{path} {what}")
        self.path = path
        self.what = what


class Node(msgspec.Struct, array_like=True):
    """A file, folder or link. The journal stores these: add fields at the end only."""

    mode: int
    """The type, and the permissions unless `fresh`."""
    size: int = 0
    digest: bytes = b""
    """Of a file's content; a link's target."""
    owner: tuple[int, int] | None = None
    times: tuple[int, int] | None = None
    xattrs: dict[bytes, bytes] = {}
    fresh: bool = False
    """Made with the permissions that any new file or folder gets here."""
    inode: int = 0

    @property
    def is_file(self) -> bool:
        return stat.S_ISREG(self.mode)

    @property
    def is_dir(self) -> bool:
        return stat.S_ISDIR(self.mode)

    @property
    def kind(self) -> str:
        return "file" if self.is_file else "folder" if self.is_dir else "link"


class Step(msgspec.Struct):
    root: str
    """The root from which `path` is reached."""
    path: str
    before: Node | None = None
    after: Node | None = None
    source: str = ""
    """For a move: where the node `after` comes from, reached from `source_root`."""
    source_root: str = ""
    staging: str = ""
    """The folder, already there, in which the new node is made before it takes its place."""
    temporary: str = ""
    """Its name until then."""
    number: int = 0
    """The step's place in the journal."""
    found: Stamp | None = None
    """What planning saw at `source`, or else at `path`."""
    content: Content | None = None
    held: bytes | None = None
    """The content, where planning could keep it in memory."""
    sole_link_on: int | None = None
    """The old file's device, if it has no other name through which it could still change."""
    kept_as_file: bool = False
    done: bool = False

    @property
    def is_staged(self) -> bool:
        return self.after is not None and not self.source

    @property
    def temporary_path(self) -> str:
        return f"{self.staging or self.path.rpartition('/')[0]}/{self.temporary}"

    def chunks(self) -> Iterable[bytes]:
        """The new content, exactly as it was planned."""
        if self.held is not None:
            return (self.held,)
        return _verified(self.content(), self.after.digest) if self.content and self.after else ()

    def saw(self, status: os.stat_result) -> Self:
        """Note the version of the old node that the step must find."""
        self.found = stamp(status)
        self.sole_link_on = status.st_dev if status.st_nlink == 1 else None
        return self

    @property
    def action(self) -> str:
        if self.source:
            return "move"
        if self.after is None:
            return "delete"
        return "mkdir" if self.after.is_dir else "modify" if self.before else "create"


class Version(NamedTuple):
    """A step with the small contents that a diff can show."""

    step: Step
    old: bytes | None
    new: bytes | None


def measure(chunks: Iterable[bytes]) -> tuple[int, bytes]:
    """The size and digest of a content."""
    size, digest = 0, hashlib.sha256()
    for chunk in chunks:
        size += len(chunk)
        digest.update(chunk)
    return size, digest.digest()


def _verified(chunks: Iterable[bytes], expected: bytes) -> Iterator[bytes]:
    """A content that must have this digest, if one is given: a plugin can still write to it."""
    digest = hashlib.sha256()
    for chunk in chunks:
        digest.update(chunk)
        yield chunk
    if expected and digest.digest() != expected:
        raise ToolError("A new content changed after it was proposed. Nothing was changed.")


def read_range(descriptor: int, offset: int, size: int) -> Iterator[bytes]:
    """Up to `size` bytes, in pieces."""
    while size and (chunk := os.pread(descriptor, min(size, _CHUNK), offset)):
        offset, size = offset + len(chunk), size - len(chunk)
        yield chunk


def rounds(steps: Iterable[Step]) -> Iterator[list[Step]]:
    """Split steps, in order, into runs that touch each path once."""
    run: list[Step] = []
    touched: set[str] = set()
    for step in steps:
        paths = {step.path, step.source or step.path}
        # Moving a folder changes what every path inside it means.
        alone = bool(step.source and step.after and step.after.is_dir)
        if run and (alone or paths & touched):
            yield run
            run, touched = [], set()
        run.append(step)
        touched |= paths
        if alone:
            yield run
            run, touched = [], set()
    if run:
        yield run
