"""The file operations that steps are made of. None of them ever follows a link."""

import errno
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Self

from mcphub.changes.steps import Conflict, Content, Node, measure, read_range
from mcphub.files.changeset import Stamp, stamp
from mcphub.files.reading import open_folder
from mcphub.files.sandbox import FOLDER, READ
from mcphub.linux.syscalls import get_xattrs, sync_file_system

ABSENT = (errno.ENOENT, errno.ENOTDIR, errno.ELOOP)
FEW = 8
"""Up to this many files are synced one by one. Past it, syncing the file system is quicker."""
_MOST_OPEN = 128


class Disk:
    """Reaches resolved paths from their roots, keeping recently used folders open."""

    def __init__(self) -> None:
        self._open: dict[str, int] = {}
        self._latest: str | None = None
        self._dirty: dict[str, tuple[str, int]] = {}
        """Each changed folder's root and device."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.forget()

    def forget(self) -> None:
        """Close every folder. Needed once one has been moved or removed."""
        self._latest = None
        while self._open:
            os.close(self._open.popitem()[1])

    def folder(self, root: str, path: str) -> int:
        """A descriptor that stays valid while at least two more are asked for."""
        if path == self._latest:
            return self._open[path]
        below: list[str] = []
        self._latest = None
        while (descriptor := self._open.pop(path, None)) is None and path != root:
            below.append(path)
            path = path.rpartition("/")[0]
        self._open[path] = descriptor = os.open(root, FOLDER) if descriptor is None else descriptor
        while below:
            path = below.pop()
            descriptor = os.open(path.rpartition("/")[2], FOLDER, dir_fd=descriptor)
            self._open[path] = descriptor
            while len(self._open) > _MOST_OPEN:
                os.close(self._open.pop(next(iter(self._open))))
        self._latest = path
        return descriptor

    def at(self, root: str, path: str) -> tuple[int, str]:
        """The folder that holds `path`, and its name there."""
        parent, _, name = path.rpartition("/")
        return self.folder(root, parent), name

    def changing(self, root: str, path: str) -> tuple[int, str]:
        """Like `at`, for an entry that is about to change: `sync` will cover its folder."""
        parent, _, name = path.rpartition("/")
        folder = self.folder(root, parent)
        if parent not in self._dirty:
            self._dirty[parent] = root, os.fstat(folder).st_dev
        return folder, name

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
        node = Node(status.st_mode, status.st_size, b"", owner, times, inode=status.st_ino)
        if stat.S_ISLNK(status.st_mode):
            folder, name = self.at(root, path)
            node.digest = os.readlink(os.fsencode(name), dir_fd=folder)
        else:
            with self.opened(root, path, stamp(status)) as descriptor:
                node.xattrs = {os.fsencode(k): v for k, v in get_xattrs(descriptor).items()}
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

    def can_rename(self, root: str, folder: str, to_root: str, to_folder: str) -> bool:
        """Whether a rename can take something from one folder to the other."""
        here, there = self.folder(root, folder), self.folder(to_root, to_folder)
        if here == there:
            return True
        try:  # This always fails, and on Linux says first if they are different mounts of a disk.
            os.rename(".", ".", src_dir_fd=here, dst_dir_fd=there)
        except OSError as error:
            if error.errno == errno.EXDEV:
                return False
        return os.fstat(here).st_dev == os.fstat(there).st_dev

    def sync(self, *, whole: bool = False) -> None:
        """Make the changed folders durable; with `whole`, all else on their file systems too."""
        whole = whole or len(self._dirty) > FEW
        synced: set[int] = set()
        for path, (root, device) in self._dirty.items():
            if device in synced:
                continue
            try:
                with open_folder(".", self.folder(root, path)) as folder:
                    if whole:
                        sync_file_system(folder)
                        synced.add(device)
                    else:
                        os.fsync(folder)
            except PermissionError:  # A folder can be writable without being readable.
                os.sync()
                break
            except OSError as error:
                if error.errno not in ABSENT:  # Its going has changed its own parent.
                    raise
        self._dirty.clear()


def check_version(path: str, status: os.stat_result, expect: Stamp | None) -> None:
    """Raise unless this is the version that planning saw.

    The ctime is left out: keeping a file by a link changes it, as does renaming.
    """
    found = stamp(status)
    if not found or not expect or found[:3] != expect[:3]:
        raise Conflict(path)
