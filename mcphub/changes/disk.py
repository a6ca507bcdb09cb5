"""The file operations that steps are made of. None of them ever follows a link."""

import errno
import hashlib
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Self

from mcphub.changes.steps import Conflict, Content, Node, measure, read_range
from mcphub.files.changeset import Stamp, stamp
from mcphub.files.reading import open_folder
from mcphub.files.sandbox import FOLDER, READ
from mcphub.linux.syscalls import get_xattrs, set_xattrs, sync_file_system

ABSENT = (errno.ENOENT, errno.ENOTDIR, errno.ELOOP)
FEW = 8
"""Up to this many files are synced one by one. Past it, syncing the file system is quicker."""
_MOST_OPEN = 128
_CREATE = os.O_WRONLY | os.O_CREAT | os.O_EXCL | os.O_NOFOLLOW | os.O_CLOEXEC


class Disk:
    """Reaches resolved paths from their roots, keeping recently used folders open."""

    def __init__(self) -> None:
        self._open: dict[str, int] = {}
        self._dirty: dict[str, str] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.forget()

    def forget(self) -> None:
        """Close every folder. Needed once one has been moved or removed."""
        while self._open:
            os.close(self._open.popitem()[1])

    def folder(self, root: str, path: str) -> int:
        """A descriptor that stays valid while at least two more are asked for."""
        descriptor = self._open.pop(path, None)
        if descriptor is None:
            if path == root:
                descriptor = os.open(root, FOLDER)
            else:
                parent, _, name = path.rpartition("/")
                descriptor = os.open(name, FOLDER, dir_fd=self.folder(root, parent))
            if len(self._open) >= _MOST_OPEN:
                os.close(self._open.pop(next(iter(self._open))))
        self._open[path] = descriptor
        return descriptor

    def at(self, root: str, path: str) -> tuple[int, str]:
        """The folder that holds `path`, and its name there."""
        parent, _, name = path.rpartition("/")
        return self.folder(root, parent), name

    def changing(self, root: str, path: str) -> tuple[int, str]:
        """Like `at`, for an entry that is about to change: `sync` will cover its folder."""
        self._dirty[path.rpartition("/")[0]] = root
        return self.at(root, path)

    def status(self, root: str, path: str) -> os.stat_result | None:
        try:
            folder, name = self.at(root, path)
            return os.lstat(name, dir_fd=folder)
        except OSError as error:
            if error.errno in ABSENT:
                return None
            raise

    def names(self, root: str, path: str) -> list[str]:
        with open_folder(".", self.folder(root, path)) as folder:
            return sorted(os.listdir(folder))

    def tree(
        self, root: str, path: str, status: os.stat_result
    ) -> Iterator[tuple[str, os.stat_result]]:
        """`path` and all inside it, each folder before its contents."""
        todo = [(path, status)]
        while todo:
            path, status = todo.pop()
            yield path, status
            for name in self.names(root, path) if stat.S_ISDIR(status.st_mode) else ():
                if found := self.status(root, f"{path}/{name}"):
                    todo.append((f"{path}/{name}", found))

    @contextmanager
    def opened(self, root: str, path: str, expect: Stamp | None) -> Iterator[int]:
        """A descriptor for the file or folder at `path`, which must be the version `expect`."""
        folder, name = self.at(root, path)
        descriptor = os.open(name, READ, dir_fd=folder)
        try:
            check_version(path, os.fstat(descriptor), expect)
            yield descriptor
        finally:
            os.close(descriptor)

    def content(self, root: str, path: str, status: os.stat_result) -> Content:
        def chunks() -> Iterator[bytes]:
            with self.opened(root, path, stamp(status)) as descriptor:
                yield from read_range(descriptor, 0, status.st_size)

        return chunks

    def node(self, root: str, path: str, status: os.stat_result) -> Node:
        """All that it takes to make this entry again, but a file's content and digest."""
        owner, times = (status.st_uid, status.st_gid), (status.st_atime_ns, status.st_mtime_ns)
        node = Node(status.st_mode, status.st_size, b"", owner, times)
        if stat.S_ISLNK(status.st_mode):
            folder, name = self.at(root, path)
            node.digest = os.readlink(os.fsencode(name), dir_fd=folder)
        else:
            with self.opened(root, path, stamp(status)) as descriptor:
                node.xattrs = get_xattrs(descriptor)
        return node

    def holds(self, root: str, path: str, status: os.stat_result | None, node: Node | None) -> bool:
        """Whether the entry that has this `status` is of `node`'s kind and content."""
        if status is None or node is None:
            return status is None and node is None
        if stat.S_IFMT(status.st_mode) != stat.S_IFMT(node.mode):
            return False
        if node.is_dir:
            return True
        if not node.is_file:
            return self.node(root, path, status).digest == node.digest
        if status.st_size != node.size:
            return False
        return measure(self.content(root, path, status)())[1] == node.digest

    def sync(self, *, whole: bool = False) -> None:
        """Make the changed folders durable; with `whole`, all else on their file systems too."""
        whole = whole or len(self._dirty) > FEW
        synced: set[int] = set()
        for path, root in self._dirty.items():
            try:
                descriptor = self.folder(root, path)
            except OSError as error:
                if error.errno in ABSENT:  # It has gone since, which changed its own parent.
                    continue
                raise
            if whole and (device := os.fstat(descriptor).st_dev) in synced:
                continue
            with open_folder(".", descriptor) as folder:
                if whole:
                    sync_file_system(folder)
                    synced.add(device)
                else:
                    os.fsync(folder)
        self._dirty.clear()


def check_version(path: str, status: os.stat_result, expect: Stamp | None) -> None:
    """Raise unless this is the version that planning saw.

    The ctime is left out: keeping a file by a link changes it, as does renaming.
    """
    found = stamp(status)
    if not found or not expect or found[:3] != expect[:3]:
        raise Conflict(path)


def create(folder: int, name: str, node: Node, content: Content | None, *, sync: bool) -> None:
    """Make a file or link under a name that is free."""
    if not node.is_file:
        os.symlink(node.digest, os.fsencode(name), dir_fd=folder)
        if node.owner:
            with suppress(PermissionError):
                os.chown(name, *node.owner, dir_fd=folder, follow_symlinks=False)
        if node.times:
            os.utime(name, ns=node.times, dir_fd=folder, follow_symlinks=False)
        return
    descriptor = os.open(name, _CREATE, 0o666 if node.fresh else 0o600, dir_fd=folder)
    try:
        digest = hashlib.sha256()
        for chunk in content() if content else ():
            digest.update(chunk)
            while chunk:
                chunk = chunk[os.write(descriptor, chunk) :]
        if node.digest and digest.digest() != node.digest:
            raise OSError(errno.EIO, "its new content changed after it was proposed")
        describe(descriptor, node)
        if sync:
            os.fsync(descriptor)
    finally:
        os.close(descriptor)


def describe(descriptor: int, node: Node) -> None:
    """Give an open file or folder the owner, xattrs, mode and times of `node`."""
    if node.fresh:
        return
    status = os.fstat(descriptor)
    if node.owner and node.owner != (status.st_uid, status.st_gid):
        # Only root can give a file away. Anyone may be able to keep its group.
        for owner in ((-1, node.owner[1]), (node.owner[0], -1)):
            with suppress(PermissionError):
                os.fchown(descriptor, *owner)
    if node.xattrs:
        set_xattrs(descriptor, node.xattrs)
    if status.st_mode != node.mode:
        with suppress(PermissionError):  # FAT and its like have no modes.
            os.fchmod(descriptor, stat.S_IMODE(node.mode))
    if node.times:
        os.utime(descriptor, ns=node.times)
