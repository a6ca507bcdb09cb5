"""Carrying out steps so that a failure or crash at any point can be rolled back.

1. Record the steps, durably. Nothing in a root has changed yet.
2. Keep the old files, and make each new node under a temporary name near its place, durably.
3. Rename everything into place, replacing nothing unexpected, durably.
"""

import errno
import os
import stat
import time
from contextlib import suppress

from mcphub.changes.disk import ABSENT, FEW, Disk, check_version
from mcphub.changes.journal import Journal
from mcphub.changes.nodes import create, describe
from mcphub.changes.steps import SMALL, Conflict, Node, Step, Version, read_range
from mcphub.files.reading import open_folder
from mcphub.linux.syscalls import exchange, rename_new

TEMPORARY_PREFIX = ".mcphub-"
_OVERHEAD = 256
_BLOCK = 4096


def cost(step: Step) -> int:
    """How many bytes the journal keeps for a step."""
    old = max(step.before.size, _BLOCK) if step.before and step.before.is_file else 0
    new = step.after.size if step.after and step.after.size <= SMALL and not step.source else 0
    return _OVERHEAD + old + new


def small_version(disk: Disk, step: Step, *, with_old: bool = True) -> Version:
    """A planned step with its old and new contents, where they are small."""
    old = new = None
    if with_old and step.before and step.before.is_file and step.before.size <= SMALL:
        with disk.opened(step.root, step.path, step.found) as descriptor:
            old = b"".join(read_range(descriptor, 0, step.before.size))
    if step.content and step.after and step.after.size <= SMALL:
        new = b"".join(step.chunks())
    return Version(step, old, new)


def record(journal: Journal, disk: Disk, change: int, steps: list[Step]) -> None:
    """Add planned steps to an open change. Call it inside a transaction."""
    now = time.time_ns()
    for number, step in enumerate(steps, journal.next_step(change)):
        step.number = number
        # Hubs with different homes may work in one folder.
        step.temporary = f"{TEMPORARY_PREFIX}{journal.name}{number:x}"
        if step.after and not step.after.times:  # After a crash, this tells our work from others'.
            step.after.times = now, now
    journal.add(_version(journal, disk, step, len(steps) <= FEW) for step in steps)


def _version(journal: Journal, disk: Disk, step: Step, few: bool) -> Version:
    # A link costs no copy but one more sync, so it pays for large files and for many.
    linked = not few and step.sole_link_on == journal.device
    version = small_version(disk, step, with_old=not linked)
    step.kept_as_file = bool(step.before and step.before.is_file and version.old is None)
    return version


def perform(journal: Journal, disk: Disk, steps: list[Step]) -> None:
    """Carry out recorded steps. After a failure, the caller rolls back those that are `done`."""
    few = len(steps) <= FEW
    step = steps[0]
    try:
        for step in steps:
            if step.kept_as_file:
                _keep(journal, disk, step, sync=few)
            if step.is_staged:
                stage(disk, step, sync=few)
        disk.sync(whole=not few)
        for step in steps:
            switch(disk, step)
    except OSError as error:
        if error.errno in (*ABSENT, errno.EEXIST, errno.ENOTEMPTY):
            gone = step.source if error.errno in ABSENT else ""
            raise Conflict(gone or step.path) from None
        error.filename = step.path
        raise
    finish_folders(disk, steps)
    disk.sync()


def _keep(journal: Journal, disk: Disk, step: Step, *, sync: bool) -> None:
    """Keep an old file: by a link if the journal will be its only holder, else by a copy."""
    assert step.before
    store, kept = disk.changing(journal.files, journal.kept_file(step))
    if step.sole_link_on == journal.device:
        folder, name = disk.at(step.root, step.path)
        with suppress(OSError):  # Another mount, another's file, or a file system without links.
            os.link(name, kept, src_dir_fd=folder, dst_dir_fd=store, follow_symlinks=False)
            return
    with disk.opened(step.root, step.path, step.found) as descriptor:
        content = read_range(descriptor, 0, step.before.size)
        create(store, kept, Node(stat.S_IFREG | 0o600), content, sync=sync)


def stage(disk: Disk, step: Step, *, sync: bool) -> None:
    """Make a step's new node under its temporary name. Without `sync`, `disk.sync` covers it."""
    assert step.after
    folder, name = (disk.at if sync else disk.changing)(step.root, step.temporary_path)
    create(folder, name, step.after, step.chunks(), sync=sync)


def switch(disk: Disk, step: Step) -> None:
    """Make a staged step happen, all at once, and mark it `done`."""
    folder, name = disk.changing(step.root, step.path)
    if step.source:
        origin, old_name = disk.changing(step.source_root, step.source)
        _expect(step, origin, old_name)
        rename_new(origin, old_name, folder, name)
    elif step.after is None:
        _expect(step, folder, name)
        (os.rmdir if step.before and step.before.is_dir else os.unlink)(name, dir_fd=folder)
    else:
        staging, temporary = disk.changing(step.root, step.temporary_path)
        if step.before is None:
            rename_new(staging, temporary, folder, name)
        else:
            _replace(step, staging, temporary, folder, name)
    step.done = True
    if (gone := step.after if step.source else step.before) and gone.is_dir:
        disk.forget()


def _expect(step: Step, folder: int, name: str) -> None:
    check_version(step.source or step.path, os.lstat(name, dir_fd=folder), step.found)


def _replace(step: Step, staging: int, temporary: str, folder: int, name: str) -> None:
    """Swap, then look at what came out: no change by another program can slip in between."""
    _expect(step, folder, name)
    if not exchange(staging, temporary, folder, name):
        os.replace(temporary, name, src_dir_fd=staging, dst_dir_fd=folder)
        return
    step.done = True
    try:
        _expect(step, staging, temporary)
    except Conflict:
        exchange(staging, temporary, folder, name)
        step.done = False
        raise
    os.unlink(temporary, dir_fd=staging)


def finish_folders(disk: Disk, steps: list[Step]) -> None:
    """Give restored folders their modes and times, which filling them would have disturbed."""
    for step in reversed(steps):
        if step.is_staged and step.after and step.after.is_dir and not step.after.fresh:
            with open_folder(".", disk.changing(step.root, f"{step.path}/.")[0]) as folder:
                describe(folder, step.after)
