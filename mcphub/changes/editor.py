"""The one place where files change: previews, commits, undoes and recovers.

Every method blocks. Use an instance from one thread at a time; between hubs, the journal locks.
"""

import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from msgspec.structs import replace

from mcphub.changes import commit, reversal
from mcphub.changes.disk import Disk
from mcphub.changes.journal import About, Change, Journal
from mcphub.changes.planning import Planner, Proposed
from mcphub.changes.preview import Display, Preview, preview
from mcphub.changes.rollback import Rollback, keep_if_atomic
from mcphub.changes.steps import Conflict, Step, Version, rounds
from mcphub.codec import portable
from mcphub.config.settings import MEGABYTE, JournalSetting
from mcphub.errors import ToolError
from mcphub.files.changeset import NEEDS
from mcphub.files.sandbox import Sandbox

_PRUNE_SECONDS = 3600
_CHECKPOINT_BYTES = 2 * MEGABYTE
_LOGGED_BY_A_RECORD = 32 * 1024
"""About how much the database's log grows with a change, apart from contents."""
_UNCHANGED = "Nothing was changed."


class Overtaken(ToolError):
    """Another call changed a file first. Planning again is safe, and will build on that."""


class Batch:
    """One change in the making, from any number of proposals: all of them stay, or none."""

    def __init__(self, about: About) -> None:
        self.about = about
        self.number: int | None = None
        self.size = 0
        self.reached = 0
        """The number of its last step that has happened."""
        self.ended = False
        self.stuck = False
        """Whether its roll-back failed, and waits for the disk to work."""
        self.left: list[str] = []
        """After a roll-back: the paths that stayed, as something else had changed them."""


class Editor:
    def __init__(self, home: Path, settings: Callable[[], JournalSetting]) -> None:
        self.journal = Journal(home)
        self._settings = settings
        self._pruned: float | None = None
        self._grown = self._logged = 0
        self._open: list[Batch] = []
        self._stuck: list[Rollback] = []
        self._replaced = ExitStack()

    def close(self) -> None:
        """Roll back what is still open. What cannot be is left to the next hub."""
        for batch in reversed(self._open[:]):
            with suppress(ToolError):
                self.abort(batch)
        self._replaced.close()
        self.journal.close()

    def recover(self) -> list[int]:
        """Roll back what hubs that died left half done. Returns those changes."""
        with self._working(None) as disk, self.journal.exclusive():
            return self._recover(disk)

    def tidy(self) -> None:
        """Do what no caller need wait for. It never fails: it will be tried again."""
        self._replaced.close()
        settings, now = self._settings(), time.monotonic()
        most = int(settings.max_size_mb * MEGABYTE)
        if self._pruned is None or now - self._pruned > _PRUNE_SECONDS or self._grown > most / 100:
            self._pruned, self._grown = now, 0
            with suppress(OSError, sqlite3.Error), self.journal.exclusive():
                self.journal.prune(settings.keep_days * 86400, most)
        if self._logged > _CHECKPOINT_BYTES:
            self._logged = 0
            with suppress(sqlite3.Error):
                self.journal.checkpoint()

    def preview(self, proposed: Proposed, sandbox: Sandbox, limit: int, *, diff: bool) -> Preview:
        with self._working(sandbox) as disk:
            return self._preview(disk, self._plan(disk, proposed, sandbox), sandbox, limit, diff)

    def apply(
        self,
        proposed: Proposed,
        sandbox: Sandbox,
        batch: Batch,
        *,
        last: bool,
        fingerprint: str | None = None,
    ) -> None:
        """Carry out a proposal as part of `batch`, and if it is the `last`, commit that.

        With a `fingerprint`, only a plan that still has it is carried out.
        """
        if batch.ended:
            raise ToolError("The operation that this call belongs to has ended.")
        with self._working(sandbox, batch) as disk, self.journal.exclusive():
            self._recover(disk)
            steps = self._plan(disk, proposed, sandbox)
            if fingerprint and self._preview(disk, steps, sandbox).fingerprint != fingerprint:
                raise ToolError("The change is no longer the one that was approved.")
            self._check_size(batch.size + sum(map(commit.cost, steps)), "has to keep")
            batch.about.atomic = last and batch.number is None and len(steps) == 1
            batch.about.permissions |= {NEEDS[edit.action] for edit in proposed.edits}
            with self._or_rolled_back(disk, batch):
                self._carry_out(disk, steps, batch)
                if last:
                    self._commit(batch)

    def finish(self, batch: Batch) -> None:
        if batch.ended:
            raise ToolError("The operation was rolled back before it could finish.")
        with (
            self._working(None, batch) as disk,
            self.journal.exclusive(),
            self._or_rolled_back(disk, batch),
        ):
            self._commit(batch)

    def abort(self, batch: Batch) -> None:
        """Roll a batch back, unless it has ended."""
        if not batch.ended:
            with self._working(None, batch) as disk, self.journal.exclusive():
                self._roll_back(disk, batch)

    def preview_undo(
        self, change: Change, sandbox: Sandbox | None, display: Display, limit: int, *, diff: bool
    ) -> Preview:
        def version(step: Step) -> Version:
            _, old, new = self.journal.version(replace(step, before=step.after))
            return Version(step, new, old)

        with self._working(sandbox, undoing=change) as disk:
            steps = self._inverse(change, sandbox)
            reversal.foresee(disk, steps, sandbox)
            return preview(steps, version if diff else None, display, limit)

    def undo(self, change: Change, sandbox: Sandbox | None, batch: Batch) -> None:
        """Reverse a change. With no `sandbox`, wherever it was made."""
        with self._working(sandbox, batch, change) as disk, self.journal.exclusive():
            self._recover(disk)
            if (now := self.journal.change(change.number)) is None or now.undone_by:
                raise ToolError(f"c{change.number} has just been undone. List the changes again.")
            steps = self._inverse(change, sandbox)
            with self._or_rolled_back(disk, batch):
                for run in rounds(steps):
                    reversal.prepare(disk, run, sandbox)
                    self._carry_out(disk, run, batch)
                self._commit(batch)

    def _inverse(self, change: Change, sandbox: Sandbox | None) -> list[Step]:
        recorded = self.journal.steps(change.number)
        steps = [reversal.inverse(self.journal, step) for step in reversed(recorded)]
        if sandbox:
            reversal.confine(sandbox, steps)
        return steps

    def _preview(
        self, disk: Disk, steps: list[Step], sandbox: Sandbox, limit: int = 0, diff: bool = False
    ) -> Preview:
        def version(step: Step) -> Version:
            return commit.small_version(disk, step)

        return preview(steps, version if diff else None, sandbox.display, limit)

    def _plan(self, disk: Disk, proposed: Proposed, sandbox: Sandbox) -> list[Step]:
        self._check_size(sum(edit.size for edit in proposed.edits), "writes")
        planner = Planner(disk, sandbox, proposed)
        try:
            for edit in proposed.edits:
                planner.add(edit)
        except Conflict as conflict:
            if self.journal.touched_since(proposed.started, conflict.path):
                raise Overtaken(_in_words(conflict, sandbox.display, None, _UNCHANGED)) from None
            raise
        return planner.steps

    def _check_size(self, size: int, verb: str) -> None:
        if size > (most := self._settings().max_size_mb) * MEGABYTE:
            raise ToolError(
                f"This change {verb} {size / MEGABYTE:,.1f} MB, and the journal holds {most:g} MB, "
                "so it could not be undone. Nothing was changed. "
                "Make smaller changes, or raise the setting journal.maxSizeMB."
            )

    def _carry_out(self, disk: Disk, steps: list[Step], batch: Batch) -> None:
        if not steps:
            return
        self._replaced.close()
        if len(steps) == 1 and (step := steps[0]).action == "modify":
            self._free_later(disk, step)
        with self.journal.transaction():
            if number := batch.number:
                self.journal.describe(number, batch.about)
            else:
                number = self.journal.begin(batch.about)
            commit.record(self.journal, disk, number, steps)
        if batch.number is None:
            self._open.append(batch)
        size = sum(map(commit.cost, steps))
        batch.number, batch.size = number, batch.size + size
        self._logged += size + _LOGGED_BY_A_RECORD
        try:
            commit.perform(self.journal, disk, steps)
        finally:
            batch.reached = next((s.number for s in reversed(steps) if s.done), batch.reached)

    def _free_later(self, disk: Disk, step: Step) -> None:
        """Freeing a file's blocks can take as long as a sync, and waits while the file is open."""
        if step.sole_link_on == self.journal.device:  # NFS, for one, would leave a name behind.
            self._replaced.enter_context(disk.opened(step.root, step.path, step.found))

    def _commit(self, batch: Batch) -> None:
        if batch.number is not None:
            self.journal.commit(batch.number, batch.about, batch.size)
            self._open.remove(batch)
            self._grown += batch.size
        batch.ended = True

    @contextmanager
    def _or_rolled_back(self, disk: Disk, batch: Batch) -> Iterator[None]:
        try:
            yield
        except BaseException:
            self._roll_back(disk, batch)
            raise

    def _roll_back(self, disk: Disk, batch: Batch) -> None:
        number, batch.number, batch.ended = batch.number, None, True
        if number is None:
            return
        self._open.remove(batch)
        self._replaced.close()
        self._stuck.append(rollback := Rollback(self.journal, number, batch.reached))
        batch.left = rollback.left
        try:
            rollback.restore_files(disk)
        except (OSError, sqlite3.Error) as error:
            batch.stuck = True
            raise _stuck(error) from None
        with suppress(OSError, sqlite3.Error):  # The files are back, and the rest can wait.
            rollback.close()
            self._stuck.pop()

    def _recover(self, disk: Disk) -> list[int]:
        """Finish this hub's own roll-backs that failed, and those of hubs that died."""
        orphans = [n for n in self.journal.orphans() if not keep_if_atomic(self.journal, disk, n)]
        for rollback in [*self._stuck, *(Rollback(self.journal, n, None) for n in orphans)]:
            try:
                rollback.restore_files(disk)
            except (OSError, sqlite3.Error) as error:
                raise _stuck(error) from None
            rollback.close()
            self._stuck = [each for each in self._stuck if each is not rollback]
            disk.forget()
        return orphans

    @contextmanager
    def _working(
        self, sandbox: Sandbox | None, batch: Batch | None = None, undoing: Change | None = None
    ) -> Iterator[Disk]:
        """A disk to work on, with every failure put in words for the caller."""
        try:
            with Disk() as disk:
                yield disk
        except (Conflict, OSError, sqlite3.Error) as error:
            display, outcome = sandbox.display if sandbox else portable, _UNCHANGED
            if batch and batch.left:
                left = ", ".join(map(display, batch.left[:20]))
                outcome = f"All was put back but {left}, which something else has changed."
            raise ToolError(_in_words(error, display, undoing, outcome)) from None


def _in_words(error: Exception, display: Display, undoing: Change | None, outcome: str) -> str:
    if isinstance(error, Conflict):
        what = f"{display(error.path)} {error.what} since"
        if undoing:
            return (
                f"Cannot undo c{undoing.number}: {what}, and undo never overrides later work. "
                f"{outcome} Undo the later change first, or put that path back as it was."
            )
        return f"{what} this call looked at it. {outcome} Call again."
    if isinstance(error, OSError):
        named = isinstance(error.filename, str) and error.filename.startswith("/")
        where = f" at {display(error.filename)}" if named else ""
        return f"The change failed{where}: {error.strerror}. {outcome}"
    return (
        f"The journal cannot record this change: {error}. {outcome} "
        "Check that the disk of the hub's home has room."
    )


def _stuck(error: Exception) -> ToolError:
    return ToolError(
        f"A change failed, and so did taking it back: {error}. The old files are safe in the "
        "journal; once the disk works, the next change or start restores them."
    )
