"""The one place where files change: previews, commits, undoes and recovers.

Every method blocks. Use an instance from one thread at a time; between hubs, the journal locks.
"""

import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from mcphub.changes import commit, reversal
from mcphub.changes.disk import Disk
from mcphub.changes.journal import About, Change, Journal
from mcphub.changes.planning import Planner, Proposed
from mcphub.changes.preview import Preview, preview
from mcphub.changes.steps import Conflict, Step, Version, rounds
from mcphub.codec import portable
from mcphub.config.settings import MEGABYTE, JournalSetting
from mcphub.errors import ToolError
from mcphub.files.changeset import NEEDS
from mcphub.files.sandbox import Sandbox

_PRUNE_SECONDS = 3600


class Overtaken(ToolError):
    """Another call changed a file first. Planning again is safe, and will build on that."""


class Batch:
    """One change in the making, from any number of proposals: all of them stay, or none."""

    def __init__(self, about: About) -> None:
        self.about = about
        self.number: int | None = None
        self.size = 0
        self.committed = False
        self.left: list[str] = []
        """After a roll-back: the paths that stayed, as something else had changed them."""


class Editor:
    def __init__(self, home: Path, settings: Callable[[], JournalSetting]) -> None:
        self.journal = Journal(home)
        self._settings = settings
        self._pruned = 0.0
        self._grown = 0
        self._stuck: list[int] = []

    def recover(self) -> list[int]:
        """Roll back what hubs that died left half done, and prune. Returns those changes."""
        with self._working(None) as disk, self.journal.exclusive():
            recovered = self._recover(disk)
            self._prune()
        return recovered

    def preview(self, proposed: Proposed, sandbox: Sandbox, limit: int, *, diff: bool) -> Preview:
        with self._working(sandbox, proposed) as disk:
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
        with self._working(sandbox, proposed) as disk, self.journal.exclusive():
            self._recover(disk)
            steps = self._plan(disk, proposed, sandbox)
            if fingerprint and self._preview(disk, steps, sandbox).fingerprint != fingerprint:
                raise ToolError("The change is no longer the one that was approved.")
            batch.about.permissions |= {NEEDS[edit.action] for edit in proposed.edits}
            with self._or_rolled_back(disk, batch):
                self._carry_out(disk, steps, batch)
                if last:
                    self._commit(batch)

    def finish(self, batch: Batch) -> None:
        with (
            self._working(None) as disk,
            self.journal.exclusive(),
            self._or_rolled_back(disk, batch),
        ):
            self._commit(batch)

    def abort(self, batch: Batch) -> None:
        with self._working(None) as disk, self.journal.exclusive():
            self._roll_back(disk, batch)

    def preview_undo(self, change: Change, sandbox: Sandbox, limit: int, *, diff: bool) -> Preview:
        with self._working(sandbox, undoing=change) as disk:
            steps = self._inverse(change)
            reversal.check_allowed(sandbox, steps)
            reversal.prepare(disk, next(rounds(steps), []), sandbox)

            def version(step: Step) -> Version:
                _, old, new = self.journal.version(step)
                return Version(step, new, old)

            return preview(steps, version if diff else None, sandbox.display, limit)

    def undo(self, change: Change, sandbox: Sandbox | None, batch: Batch) -> None:
        """Reverse a change. With no `sandbox`, wherever it was made."""
        with self._working(sandbox, undoing=change) as disk, self.journal.exclusive():
            self._recover(disk)
            if (now := self.journal.change(change.number)) is None or now.undone_by:
                raise ToolError(f"c{change.number} has just been undone. List the changes again.")
            steps = self._inverse(change)
            if sandbox:
                reversal.check_allowed(sandbox, steps)
            with self._or_rolled_back(disk, batch):
                for run in rounds(steps):
                    reversal.prepare(disk, run, sandbox)
                    self._carry_out(disk, run, batch)
                self._commit(batch)

    def _inverse(self, change: Change) -> list[Step]:
        recorded = self.journal.steps(change.number)
        return [commit.inverse(self.journal, step) for step in reversed(recorded)]

    def _preview(
        self, disk: Disk, steps: list[Step], sandbox: Sandbox, limit: int = 0, diff: bool = False
    ) -> Preview:
        def version(step: Step) -> Version:
            return commit.small_version(disk, step)

        return preview(steps, version if diff else None, sandbox.display, limit)

    def _plan(self, disk: Disk, proposed: Proposed, sandbox: Sandbox) -> list[Step]:
        self._check_size(sum(edit.size for edit in proposed.edits), "writes")
        planner = Planner(disk, sandbox, proposed)
        for edit in proposed.edits:
            planner.add(edit)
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
        size = batch.size + sum(map(commit.cost, steps))
        self._check_size(size, "has to keep")
        with self.journal.transaction():
            number = batch.number or self.journal.begin(batch.about)
            commit.record(self.journal, disk, number, steps)
        batch.number, batch.size = number, size
        commit.perform(disk, steps)

    def _commit(self, batch: Batch) -> None:
        if batch.number is None:
            return
        self.journal.commit(batch.number, batch.about, batch.size)
        batch.committed = True
        self._grown += batch.size
        slack = self._settings().max_size_mb * MEGABYTE / 100
        if self._grown > slack or time.monotonic() - self._pruned > _PRUNE_SECONDS:
            self._prune()

    def _prune(self) -> None:
        self._pruned, self._grown = time.monotonic(), 0
        settings = self._settings()
        with suppress(OSError, sqlite3.Error):  # It will be tried again; the change stands.
            self.journal.prune(settings.keep_days * 86400, int(settings.max_size_mb * MEGABYTE))

    @contextmanager
    def _or_rolled_back(self, disk: Disk, batch: Batch) -> Iterator[None]:
        try:
            yield
        except BaseException:
            self._roll_back(disk, batch)
            raise

    def _roll_back(self, disk: Disk, batch: Batch) -> None:
        if batch.number is None or batch.committed:
            return
        number, batch.number, batch.size = batch.number, None, 0
        try:
            batch.left += commit.roll_back(self.journal, disk, number)
        except (OSError, sqlite3.Error) as error:
            self._stuck.append(number)
            raise ToolError(
                f"The change failed, and so did taking it back: {error}. The old files are safe "
                "in the journal; once the disk works, the next change or start restores them."
            ) from None

    def _recover(self, disk: Disk) -> list[int]:
        orphans = sorted({*self.journal.orphans(), *self._stuck}, reverse=True)
        for number in orphans:
            commit.roll_back(self.journal, disk, number)
        self._stuck.clear()
        disk.forget()
        return orphans

    @contextmanager
    def _working(
        self,
        sandbox: Sandbox | None,
        proposed: Proposed | None = None,
        undoing: Change | None = None,
    ) -> Iterator[Disk]:
        """A disk to work on, with every failure put in words for the caller."""
        display = sandbox.display if sandbox else portable
        try:
            with Disk() as disk:
                yield disk
        except Conflict as conflict:
            what = f"{display(conflict.path)} {conflict.what}"
            if undoing:
                raise ToolError(
                    f"Cannot undo c{undoing.number}: {what} since, and that work would be lost. "
                    "Nothing was changed. Undo the later change first, or move the file away."
                ) from None
            message = f"{what} since this call looked at it. Nothing was changed; call again."
            ours = proposed and self.journal.touched_since(proposed.started, conflict.path)
            raise (Overtaken if ours else ToolError)(message) from None
        except OSError as error:
            named = isinstance(error.filename, str) and error.filename.startswith("/")
            where = f" at {display(error.filename)}" if named else ""
            raise ToolError(
                f"The change failed{where}: {error.strerror}. Nothing was changed."
            ) from None
        except sqlite3.Error as error:
            raise ToolError(
                f"The journal in {self.journal.folder} cannot record this change: {error}. "
                "Nothing was changed. Check that its disk has room."
            ) from None
