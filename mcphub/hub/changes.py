"""The journal for the event loop: its blocking work runs, in order, on one thread."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import ParamSpec, TypeVar

from mcphub.changes import history
from mcphub.changes.editor import Batch, Editor
from mcphub.changes.journal import About, Change
from mcphub.codec import Json
from mcphub.config.store import Config
from mcphub.files.sandbox import Sandbox

_P = ParamSpec("_P")
_T = TypeVar("_T")


class Changes:
    """`listed`, `detail` and `undo_as_owner` are for the hub's owner, whom no setting limits."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._sandbox = Sandbox(config.rules)
        self._thread = ThreadPoolExecutor(1, "mcphub-journal")
        self.editor = Editor(config.home, lambda: config.settings.journal)
        self.journal = self.editor.journal

    @property
    def sandbox(self) -> Sandbox:
        if self._sandbox.rules is not self._config.rules:
            self._sandbox = Sandbox(self._config.rules)
        return self._sandbox

    def run(
        self, work: Callable[_P, _T], *args: _P.args, **kwargs: _P.kwargs
    ) -> asyncio.Future[_T]:
        """Cancelling drops work that has not begun. Work that has begun runs to its end."""
        return asyncio.get_running_loop().run_in_executor(
            self._thread, partial(work, *args, **kwargs)
        )

    async def close(self) -> None:
        await self.run(self.journal.close)
        self._thread.shutdown()

    async def listed(
        self, most: int, before: str | None = None, shown: history.Filter = lambda _: True
    ) -> list[Json]:
        """The latest changes, or those before the change `before`, in brief."""
        changes, display = history.recent(self.journal, most, before, shown), self.sandbox.display
        return await self.run(lambda: [history.summary(self.journal, c, display) for c in changes])

    async def detail(self, given: str, limit: int) -> Json:
        change = await self.run(history.find, self.journal, given)
        return await self.run(history.detail, self.journal, change, self.sandbox.display, limit)

    async def undo_as_owner(self, given: str | None, client: str) -> Json:
        change = await self.run(history.to_undo, self.journal, given, lambda _: True)
        return await self.undo(change, client, None)

    async def undo(self, change: Change, client: str, sandbox: Sandbox | None) -> Json:
        was = change.about
        about = About(
            client, "undo", was.tools, was.permissions, "", change.number, not was.reverts
        )
        batch = Batch(about)
        await self.run(self.editor.undo, change, sandbox, batch)
        made = history.change_id(batch.number)
        done = await self.run(history.find, self.journal, made or "")
        brief = await self.run(history.summary, self.journal, done, self.sandbox.display)
        undone = history.change_id(change.number)
        return {"undone": undone, "change": made, "steps": brief["steps"], "plan": brief["plan"]}
