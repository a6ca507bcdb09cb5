"""Carrying out steps so that a failure or crash at any point can be rolled back.

1. Record the steps and the old contents, durably. Nothing in a root has changed yet.
2. Write each new file under a temporary name near its place, durably.
3. Rename everything into place, replacing nothing unexpected, durably.

Rolling back looks at the disk to see which steps happened, so it can itself be interrupted.
"""

import errno
import os
import stat
from contextlib import suppress

from msgspec.structs import replace

from mcphub.changes.disk import ABSENT, FEW, Disk, check_version, create, describe
from mcphub.changes.journal import Journal
from mcphub.changes.steps import SMALL, Conflict, Node, Step, Version, read_range, rounds
from mcphub.files.changeset import stamp
from mcphub.files.reading import open_folder
from mcphub.files.sandbox import FOLDER
from mcphub.linux.syscalls import exchange, rename_new

TEMPORARY_PREFIX = ".mcphub-"
_OVERHEAD = 256


def cost(step: Step) -> int:
    """How many bytes the journal keeps for a step."""
    old = step.before.size if step.before and step.before.is_file else 0
    new = step.after.size if step.content and step.after and step.after.size <= SMALL else 0
    return _OVERHEAD + old + new


def small_version(disk: Disk, step: Step) -> Version:
    """A planned step with its old and new contents, where they are small."""
    old = new = None
    if step.before and step.before.is_file and step.before.size <= SMALL:
        with disk.opened(step.root, step.path, step.found) as descriptor:
            old = b"".join(read_range(descriptor, 0, step.before.size))
    if step.content and step.after and step.after.size <= SMALL:
        new = b"".join(step.content())
    return Version(step, old, new)


def record(journal: Journal, disk: Disk, change: int, steps: list[Step]) -> None:
    """Add planned steps to an open change. Call it inside a transaction."""
    for number, step in enumerate(steps, journal.next_step(change)):
        step.number = number
    journal.add(small_version(disk, step) for step in steps)
    large = [s for s in steps if s.before and s.before.is_file and s.before.size > SMALL]
    if large:
        store = os.open(journal.files, FOLDER)
        try:
            for step in large:
                _keep(disk, step, store)
            with open_folder(".", store) as folder:
                os.fsync(folder)
        finally:
            os.close(store)


def _keep(disk: Disk, step: Step, store: int) -> None:
    """Keep a large old file: by a link if the journal will be its only holder, else by a copy."""
    kept = str(step.number)
    with suppress(FileNotFoundError):
        os.unlink(kept, dir_fd=store)
    with disk.opened(step.root, step.path, step.found) as descriptor:
        status = os.fstat(descriptor)
        folder, name = disk.at(step.root, step.path)
        with suppress(OSError):  # Another file system, or one without links.
            if status.st_nlink == 1:
                os.link(name, kept, src_dir_fd=folder, dst_dir_fd=store, follow_symlinks=False)
                return
        copy = Node(stat.S_IFREG | 0o600)
        create(store, kept, copy, lambda: read_range(descriptor, 0, status.st_size), sync=True)


def perform(disk: Disk, steps: list[Step]) -> None:
    """Carry out recorded steps. After a failure, the caller rolls back."""
    staged = [step for step in steps if _is_staged(step)]
    few = len(staged) <= FEW
    for step in staged:
        folder, name = (disk.at if few else disk.changing)(step.root, _temporary(step))
        assert step.after
        create(folder, name, step.after, step.content, sync=few)
    if not few:
        disk.sync(whole=True)
    for step in steps:
        try:
            _switch(disk, step)
        except OSError as error:
            if error.errno in (*ABSENT, errno.EEXIST, errno.ENOTEMPTY):
                raise Conflict(step.path) from None
            error.filename = step.path
            raise
    _finish_folders(disk, steps)
    disk.sync()


def _is_staged(step: Step) -> bool:
    return bool(step.after and not step.source and not step.after.is_dir)


def _temporary(step: Step) -> str:
    return f"{step.staging or step.path.rpartition('/')[0]}/{TEMPORARY_PREFIX}{step.number:x}"


def _switch(disk: Disk, step: Step) -> None:
    folder, name = disk.changing(step.root, step.path)
    if step.source:
        origin, old_name = disk.changing(step.source_root, step.source)
        _expect(step, origin, old_name)
        rename_new(origin, old_name, folder, name)
    elif step.after is None:
        _expect(step, folder, name)
        (os.rmdir if step.before and step.before.is_dir else os.unlink)(name, dir_fd=folder)
    elif step.after.is_dir:
        os.mkdir(name, 0o777 if step.after.fresh else 0o700, dir_fd=folder)
    else:
        staging, temporary = disk.changing(step.root, _temporary(step))
        if step.before is None:
            rename_new(staging, temporary, folder, name)
        else:
            _replace(step, staging, temporary, folder, name)
    if (moved := step.after if step.source else step.before) and moved.is_dir:
        disk.forget()


def _expect(step: Step, folder: int, name: str) -> None:
    check_version(step.source or step.path, os.lstat(name, dir_fd=folder), step.found)


def _replace(step: Step, staging: int, temporary: str, folder: int, name: str) -> None:
    """Swap, then look at what came out: no change by another program can slip in between."""
    if not exchange(staging, temporary, folder, name):
        _expect(step, folder, name)
        os.replace(temporary, name, src_dir_fd=staging, dst_dir_fd=folder)
        return
    try:
        _expect(step, staging, temporary)
    except Conflict:
        exchange(staging, temporary, folder, name)
        raise
    os.unlink(temporary, dir_fd=staging)


def _finish_folders(disk: Disk, steps: list[Step]) -> None:
    """Give restored folders their modes and times, which filling them would have disturbed."""
    for step in reversed(steps):
        if step.after and step.after.is_dir and not step.after.fresh and not step.source:
            with open_folder(".", disk.folder(step.root, step.path)) as folder:
                describe(folder, step.after)


def inverse(journal: Journal, step: Step) -> Step:
    """The step that takes a recorded one back, not yet checked against the disk."""
    if step.source:
        return Step(step.source_root, step.source, None, step.after, step.path, step.root)
    content = journal.old_content(step) if step.before and step.before.is_file else None
    after = step.before and replace(step.before)
    return Step(step.root, step.path, step.after, after, number=step.number, content=content)


def roll_back(journal: Journal, disk: Disk, change: int) -> list[str]:
    """Take back whatever an open change did, and drop it.

    Returns the paths left as they are because something else has changed them since.
    """
    left: list[str] = []
    for run in rounds(reversed(journal.steps(change))):
        disk.forget()
        for step in run:
            if _is_staged(step):
                _discard_temporary(disk, step)
        done = [inverse(journal, step) for step in run]
        done = [step for step in done if _take_back(disk, step, left)]
        _finish_folders(disk, done)
        disk.sync()
        # Looking at these steps again, once earlier ones are taken back, could misjudge them.
        journal.drop_steps(change, run[-1].number)
    journal.drop([change])
    return left


def _discard_temporary(disk: Disk, step: Step) -> None:
    if disk.status(step.root, _temporary(step)):
        folder, name = disk.changing(step.root, _temporary(step))
        os.unlink(name, dir_fd=folder)


def _take_back(disk: Disk, back: Step, left: list[str]) -> bool:
    """Apply one inverse step if the step that it reverses happened. Whether its node is there."""
    status = disk.status(back.root, back.path)
    if back.source:
        moved = disk.status(back.source_root, back.source)
        if status or not moved:
            return False
        back.found = stamp(moved)
    elif disk.holds(back.root, back.path, status, back.before):
        back.found = stamp(status)
    elif status and back.after and back.after.is_dir:
        return stat.S_ISDIR(status.st_mode)
    else:
        _discard_temporary(disk, back)
        if status and not _is_as_before(status, back.after):
            left.append(back.path)
        return False
    try:
        if back.after and _is_staged(back):
            _discard_temporary(disk, back)
            create(*disk.at(back.root, _temporary(back)), back.after, back.content, sync=True)
        _switch(disk, back)
    except (OSError, Conflict) as error:
        _discard_temporary(disk, back)
        if isinstance(error, OSError) and error.errno not in (*ABSENT, errno.ENOTEMPTY):
            raise
        left.append(back.path)
        return False
    return True


def _is_as_before(status: os.stat_result, node: Node | None) -> bool:
    return bool(node and node.times and node.times[1] == status.st_mtime_ns)
