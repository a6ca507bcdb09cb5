"""The system's notifications for one path. They may come late, or not at all."""

import os
from typing import TYPE_CHECKING

from mcphub.files import Entry

if TYPE_CHECKING:
    from watchfiles.main import FileChange


class Notifications:
    """Not safe to use from two threads at once."""

    def __init__(self, target: Entry, most: int) -> None:
        self._target = target
        self._most = most
        self._added: set[str] = set()
        self._is_complete = True
        self._start()

    def collect(self) -> bool:
        """Whether any have arrived since the last call."""
        try:
            changes = next(self._batches, set())
        except (OSError, RuntimeError):  # Such as the system's limit of watches, or an odd name.
            self._is_complete = False
            self._start()
            return True
        self._keep(changes)
        return bool(changes)

    def take(self) -> tuple[set[str], bool]:
        """The paths that were added since the last call, and whether those are all of them."""
        taken = self._added, self._is_complete
        self._added, self._is_complete = set(), True
        return taken

    def close(self) -> None:
        self._batches.close()

    def _keep(self, changes: "set[FileChange]") -> None:
        self._added.update(path for change, path in changes if change.name == "added")
        if len(self._added) > self._most:
            self._added.clear()
            self._is_complete = False

    def _start(self) -> None:
        from watchfiles import watch

        self._batches = watch(
            self._target.real if self._target.is_dir else os.path.dirname(self._target.real),
            watch_filter=None,
            debounce=50,
            step=5,
            rust_timeout=1,
            yield_on_timeout=True,
            force_polling=False,
            recursive=self._target.is_dir,
            ignore_permission_denied=True,
        )
        try:
            self._keep(next(self._batches))
            self.are_on = True
        except (OSError, RuntimeError, ValueError):
            self.are_on = False
