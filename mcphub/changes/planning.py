"""From a proposal, which is not trusted, to steps that are allowed and fit the disk as it is."""

import os
import stat
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain

from mcphub.changes.disk import Disk
from mcphub.changes.steps import SMALL, Conflict, Content, Node, Step, measure, read_range
from mcphub.codec import native
from mcphub.errors import ToolError
from mcphub.files.changeset import NEEDS, Edit, Proposal, stamp
from mcphub.files.sandbox import READ, Sandbox, ancestors
from mcphub.permissions import Permission, how_to_grant

MOST_PATHS = 250_000
_LONGEST_PATH = 8192
_MOST_HELD = 8 * 1024 * 1024
_Tree = list[tuple[str, os.stat_result]]
_KEPT_BY_AN_EDIT = ~(stat.S_ISUID | stat.S_ISGID)


class Proposed:
    """A proposal, with what the hub knows of the call that made it.

    The spool is opened and unlinked at once, so it outlives the worker and ends with this object.
    """

    _spool: int | None = None

    def __init__(
        self, proposal: Proposal, temp: str, granted: frozenset[Permission], started: float
    ) -> None:
        self.edits = proposal.edits
        self.granted = granted
        self.started = started
        self._data = proposal.data
        self.size = len(proposal.data)
        """Of all its new contents."""
        if not proposal.spool or "/" in proposal.spool:
            return
        with suppress(OSError, ValueError):
            path = f"{temp}/{proposal.spool}"
            self._spool, self.size = os.open(path, READ), 0
            status = os.fstat(self._spool)
            os.unlink(path)
            # The hub can read more than a worker may: accept only a plain file of the worker's.
            if stat.S_ISREG(status.st_mode) and status.st_nlink == 1:
                self.size = status.st_size

    def __del__(self) -> None:
        if self._spool is not None:
            os.close(self._spool)

    def content(self, edit: Edit) -> Iterator[bytes]:
        if self._spool is None:
            return iter([self._data[edit.offset : edit.offset + edit.size]])
        return read_range(self._spool, edit.offset, edit.size)


class Planner:
    """Plans one proposal. Each path is touched once, so every check is against the real disk."""

    def __init__(self, disk: Disk, sandbox: Sandbox, proposed: Proposed) -> None:
        self.steps: list[Step] = []
        self._disk = disk
        self._sandbox = sandbox
        self._proposed = proposed
        self._touched: set[str] = set()
        self._holders: set[str] = set()
        self._made: set[str] = set()
        self._paths = 0
        self._room = _MOST_HELD

    def add(self, edit: Edit) -> None:
        if NEEDS[edit.action] not in self._proposed.granted:
            raise ToolError(f"This change {how_to_grant([NEEDS[edit.action]])}.")
        root, path = self._checked(edit.path)
        if edit.action == "mkdir":
            self._mkdir(root, path)
            return
        status = self._claim(root, path)
        if stamp(status) != edit.expect:
            raise Conflict(path)
        if edit.action in ("write", "append"):
            self._write(root, path, status, edit)
        elif status is None:
            raise Conflict(path, "is gone")
        elif edit.action == "delete":
            self._remove(root, self._tree(root, path, status))
        else:
            self._move(root, path, status, *self._checked(edit.destination))

    def _checked(self, given: str) -> tuple[str, str]:
        path = native(given)
        resolved = path.startswith("/") and os.path.normpath(path) == path
        if "\0" in path or len(path) > _LONGEST_PATH or not resolved:
            raise ToolError(f"The plugin proposed {given[:200]!r}, which is not a resolved path.")
        self._sandbox.check_writable(path)
        return self._sandbox.top(path), path

    def _claim(self, root: str, path: str) -> os.stat_result | None:
        """Note that the set touches `path`, and say what is there."""
        above = ancestors(path)
        clash = path in self._touched or path in self._holders
        if clash or not self._made.issuperset(self._touched.intersection(above)):
            raise ToolError(
                f"{self._sandbox.display(path)} would be changed twice in one change. "
                "Make the two changes in separate calls."
            )
        self._count()
        self._touched.add(path)
        self._holders.update(above)
        return None if above[0] in self._made else self._disk.status(root, path)

    def _count(self) -> None:
        self._paths += 1
        if self._paths > MOST_PATHS:
            raise ToolError(
                f"One call can change at most {MOST_PATHS:,} paths, counting all that folders "
                "hold. Nothing was changed. Take a part at a time."
            )

    def _staging(self, root: str, path: str) -> str:
        """The nearest folder above `path` that is there already."""
        folder = path.rpartition("/")[0]
        while folder in self._made:
            folder = folder.rpartition("/")[0]
        try:
            self._disk.folder(root, folder)
        except (FileNotFoundError, NotADirectoryError):
            raise Conflict(folder, "is no longer a folder") from None
        return folder

    def _mkdir(self, root: str, path: str) -> None:
        if (status := self._claim(root, path)) is None:
            self._put(root, path, None, Node(stat.S_IFDIR, fresh=True), None)
        elif stat.S_ISDIR(status.st_mode):
            self._touched.remove(path)  # Another call has made it meanwhile, which will do.
        else:
            raise Conflict(path, "exists and is not a folder")

    def _write(self, root: str, path: str, status: os.stat_result | None, edit: Edit) -> None:
        if edit.offset + edit.size > self._proposed.size:
            raise ToolError(f"The plugin proposed {edit.path} without its content.")
        before, after, head = None, Node(stat.S_IFREG, fresh=True), None
        if status is not None:
            self._check_replaceable(root, path, status)
            before = self._disk.node(root, path, status)
            xattrs = {k: v for k, v in before.xattrs.items() if k != b"security.capability"}
            after = Node(before.mode & _KEPT_BY_AN_EDIT, owner=before.owner, xattrs=xattrs)
            head = self._disk.content(root, path, status) if edit.action == "append" else None

        def content() -> Iterator[bytes]:
            added = self._proposed.content(edit)
            return chain(head(), added) if head else added

        after.size = edit.size + (status.st_size if status and head else 0)
        step = self._put(root, path, before, after, content)
        if status:
            step.saw(status)

    def _check_replaceable(self, root: str, path: str, status: os.stat_result) -> None:
        """A rename needs only the folder's consent, so the file's own is checked here."""
        if not stat.S_ISREG(status.st_mode):
            raise ToolError(f"{self._sandbox.display(path)} is not a regular file.")
        folder, name = self._disk.at(root, path)
        if not (status.st_mode & 0o222 and os.access(name, os.W_OK, dir_fd=folder)):
            raise ToolError(
                f"{self._sandbox.display(path)} is read-only for the hub's user. "
                "Its owner can allow changes with chmod."
            )

    def _put(
        self, root: str, path: str, before: Node | None, after: Node, content: Content | None
    ) -> Step:
        step = Step(root, path, before, after, staging=self._staging(root, path), content=content)
        if content:
            if after.size <= min(SMALL, self._room):
                self._room -= after.size
                step.held = b"".join(content())
            after.size, after.digest = measure(
                step.chunks() if step.held is not None else content()
            )
        self.steps.append(step)
        if after.is_dir:
            self._made.add(path)
        return step

    def _tree(self, root: str, path: str, status: os.stat_result) -> _Tree:
        """`path` and all inside it, which must all be changeable."""
        tree = []
        for entry in self._disk.tree(root, path, status):
            self._sandbox.check_writable(entry[0])
            tree.append(entry)
            self._count()
        return tree

    def _node(self, root: str, path: str, status: os.stat_result) -> Node:
        if stat.S_IFMT(status.st_mode) not in (stat.S_IFREG, stat.S_IFDIR, stat.S_IFLNK):
            raise ToolError(
                f"{self._sandbox.display(path)} is a special file (a pipe, socket or device), "
                "which could not be put back. Remove it by hand."
            )
        return self._disk.node(root, path, status)

    def _remove(self, root: str, tree: _Tree) -> None:
        for path, status in reversed(tree):
            self.steps.append(Step(root, path, self._node(root, path, status)).saw(status))

    def _move(self, root: str, path: str, status: os.stat_result, to_root: str, to: str) -> None:
        if self._claim(to_root, to) is not None:
            raise Conflict(to, "already exists")
        tree = self._tree(root, path, status)
        for inner, found in tree:
            is_link = stat.S_ISLNK(found.st_mode)
            self._sandbox.check_writable(to + inner[len(path) :], is_link=is_link)
        if self._disk.can_rename(root, ancestors(path)[0], to_root, self._staging(to_root, to)):
            times = (status.st_atime_ns, status.st_mtime_ns)
            node = Node(status.st_mode, status.st_size, times=times)
            self.steps.append(Step(to_root, to, None, node, path, root, found=stamp(status)))
            return
        for inner, found in tree:
            node, copy = self._node(root, inner, found), to + inner[len(path) :]
            content = self._disk.content(root, inner, found) if node.is_file else None
            self._put(to_root, copy, None, node, content)
        self._remove(root, tree)
