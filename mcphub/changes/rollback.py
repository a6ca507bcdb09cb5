"""Taking back an open change, after a failure or a crash.

It looks at the disk before each step, so it can itself be interrupted and run again, and it
never removes or replaces what another program has made.
"""

import errno
import os
import sqlite3
import stat
from contextlib import suppress

from mcphub.changes.commit import cost, finish_folders, stage, switch
from mcphub.changes.disk import Disk
from mcphub.changes.journal import Journal
from mcphub.changes.reversal import inverse, is_unchanged, take_over
from mcphub.changes.steps import Conflict, Node, Step, rounds
from mcphub.files.changeset import stamp

_PASSING = (
    *(errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO, errno.EROFS),
    *(errno.EMFILE, errno.ENFILE, errno.ENOMEM),
)
"""After these it is worth trying again. Any other would hold up every later change for good."""
_TICKS = (1, 100, 10**3, 10**7, 10**9, 2 * 10**9)
"""The nanoseconds to which file systems cut a time."""


class Rollback:
    """`reached` is the number of the last step that happened, or None if a crash has lost it."""

    def __init__(self, journal: Journal, change: int, reached: int | None) -> None:
        self.change = change
        self.left: list[str] = []
        """The paths that stay as they are, as something else has changed them."""
        self._journal = journal
        self._reached = reached
        self._crashed = reached is None
        self._rounds: list[list[Step]] | None = None
        self._kept: set[int] = set()

    def restore_files(self, disk: Disk) -> None:
        """It goes on where the journal's disk is full. After a failure, call it again."""
        if self._rounds is None:
            self._rounds = list(rounds(reversed(self._journal.steps(self.change))))[::-1]
        if self._reached is None:
            self._reached = self._journal.reached(self.change) or _last_done(disk, self._rounds)
        with suppress(sqlite3.Error):  # Taking steps back wipes out the signs that they happened.
            self._journal.set_reached(self.change, self._reached)
        while self._rounds:
            disk.forget()
            run, restored = self._rounds[-1], list[Step]()
            for step in run:
                self._handle(disk, step, step.number <= self._reached, restored)
            finish_folders(disk, restored)
            disk.sync()
            self._rounds.pop()
            # Looking at these steps again, once earlier ones are taken back, could misjudge them.
            with suppress(sqlite3.Error):
                self._journal.drop_steps(self.change, self._kept, run[-1].number, run[0].number)
        self._journal.note_rollback()

    def close(self) -> None:
        """Drop the change, but for the old versions that could not be put back."""
        if self._kept:
            self._journal.drop_steps(self.change, self._kept)
            self._journal.commit_remnant(self.change)
        else:
            self._journal.drop([self.change])

    def _handle(self, disk: Disk, step: Step, happened: bool, restored: list[Step]) -> None:
        try:
            was_staged = _discard_temporary(disk, step)
            if happened:
                settled = self._take_back(disk, inverse(self._journal, step), restored)
            else:
                settled = was_staged or not self._crashed or not self._may_be_lost(disk, step)
        except (OSError, Conflict) as error:
            _raise_if_passing(error)
            settled = not happened
        if not settled:
            self.left.append(step.path)
            if step.before:
                self._kept.add(step.number)

    def _may_be_lost(self, disk: Disk, step: Step) -> bool:
        """Whether the step may have happened after all, with another program's work on top."""
        if not (step.before and step.before.is_file and self._journal.has_old(step)):
            return False
        status = disk.status(step.root, step.path)
        return not status or not (
            status.st_ino == step.before.inode or is_unchanged(status, step.before)
        )

    def _take_back(self, disk: Disk, back: Step, restored: list[Step]) -> bool:
        """Apply one inverse step, unless that is done already. False if it would lose work."""
        _discard_temporary(disk, back)
        status = disk.status(back.root, back.path)
        if back.source:
            moved = disk.status(back.source_root, back.source)
            if not is_unchanged(moved, back.after):
                return not moved and is_unchanged(status, back.after)
            back.found = stamp(moved)
        elif not disk.holds(back.root, back.path, status, back.before):
            if status and back.after and status.st_mode == back.after.mode | stat.S_IRWXU:
                restored.append(back)  # An interrupted roll-back may not have finished a folder.
            return is_unchanged(status, back.after)
        original = back.after
        if status and not back.source:
            take_over(disk, back, status)
        try:
            if back.is_staged and not (back.after == original and self._link_back(disk, back)):
                stage(disk, back, sync=True)
            switch(disk, back)
        except (OSError, Conflict):
            _discard_temporary(disk, back)
            raise
        restored.append(back)
        return True

    def _link_back(self, disk: Disk, back: Step) -> bool:
        """Stage the very file that was there, if the journal has it. That needs no free space."""
        kept = self._journal.kept_file(back)
        with suppress(OSError):
            if back.after and os.lstat(kept).st_ino == back.after.inode:
                folder, name = disk.at(back.root, back.temporary_path)
                os.link(kept, name, dst_dir_fd=folder, follow_symlinks=False)
                return True
        return False


def keep_if_atomic(journal: Journal, disk: Disk, change: int) -> bool:
    """Commit a dead hub's change of one step, if that happened: it may have been reported."""
    if not (about := journal.about(change)).atomic or journal.reached(change) is not None:
        return False
    if not _last_done(disk, [steps := journal.steps(change)]):
        return False
    [step] = steps
    try:
        _discard_temporary(disk, step)
        finish_folders(disk, steps)
        disk.changing(step.root, step.path)
        disk.sync(whole=True)
    except OSError as error:
        _raise_if_passing(error)
    journal.commit(change, about, cost(step))
    return True


def _raise_if_passing(error: Exception) -> None:
    if isinstance(error, OSError) and error.errno in _PASSING:
        raise error


def _last_done(disk: Disk, runs: list[list[Step]]) -> int:
    """Steps happen in order, so one that shows on the disk vouches for all before it."""
    staged_in: set[str] = set()
    for step in (step for run in reversed(runs) for step in run):
        try:
            # A folder in which a later step was staged was there by then, and has lost its time.
            if _shows(disk, step, timed=step.path not in staged_in):
                return step.number
        except (OSError, Conflict) as error:
            _raise_if_passing(error)
        staged_in.add(step.staging)
    return 0


def _shows(disk: Disk, step: Step, *, timed: bool) -> bool:
    """Whether the disk is as this step, and hardly anything else, would have left it."""
    status = disk.status(step.root, step.path)
    if step.source:
        return is_unchanged(status, step.after) and not disk.status(step.source_root, step.source)
    if status and timed and not _has_time_of(status, step.after):
        return False
    return disk.holds(step.root, step.path, status, step.after)


def _has_time_of(status: os.stat_result, node: Node | None) -> bool:
    if not node or not node.times:
        return False
    return any(status.st_mtime_ns == node.times[1] // tick * tick for tick in _TICKS)


def _discard_temporary(disk: Disk, step: Step) -> bool:
    """Whether there was one."""
    status = disk.status(step.root, step.temporary_path) if step.is_staged else None
    if status:
        folder, name = disk.changing(step.root, step.temporary_path)
        (os.rmdir if stat.S_ISDIR(status.st_mode) else os.unlink)(name, dir_fd=folder)
    return status is not None
