"""The journal for the event loop: its blocking work runs, in order, on one thread."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from queue import SimpleQueue
from threading import Thread
from typing import Any, ParamSpec, TypeVar

from mcphub.changes import history
from mcphub.changes.editor import Batch, Editor
from mcphub.changes.journal import About, Change
from mcphub.changes.preview import Preview
from mcphub.codec import Json
from mcphub.config.store import Config
from mcphub.errors import ToolError
from mcphub.files.sandbox import Sandbox
from mcphub.hub.turns import Turns

_P = ParamSpec("_P")
_T = TypeVar("_T")
_Job = tuple[asyncio.Future[Any], Callable[[], Any]]


class Changes:
    """`listed`, `detail` and `undo_as_owner` are for the hub's owner, whom no setting limits."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._sandbox = Sandbox(config.rules)
        self.editor = Editor(config.home, lambda: config.settings.journal)
        self.journal = self.editor.journal
        self.turns = Turns(self.journal.folder)
        self._jobs: SimpleQueue[_Job] = SimpleQueue()
        self._closing = self._closed = False
        Thread(target=self._serve, name="mcphub-journal", daemon=True).start()

    @property
    def sandbox(self) -> Sandbox:
        if self._sandbox.rules is not self._config.rules:
            self._sandbox = Sandbox(self._config.rules)
        return self._sandbox

    def run(
        self, work: Callable[_P, _T], *args: _P.args, **kwargs: _P.kwargs
    ) -> asyncio.Future[_T]:
        """Cancelling drops work that has not begun. Work that has begun runs to its end."""
        if self._closing:
            raise ToolError("The hub has stopped.")
        future: asyncio.Future[_T] = asyncio.get_running_loop().create_future()
        self._jobs.put((future, partial(work, *args, **kwargs)))
        return future

    async def close(self) -> None:
        """Finish the work that is waiting, and roll back any change that is still open."""
        closing = self.run(self._close)
        self._closing = True
        await asyncio.shield(closing)
        self.turns.close()

    def _close(self) -> None:
        self._closed = True
        self.editor.close()

    def _serve(self) -> None:
        _do(*self._jobs.get())
        while not self._closed:
            self.editor.tidy()  # After the answer, so that the caller does not wait for pruning.
            _do(*self._jobs.get())

    async def listed(
        self, most: int, before: str | None = None, shown: history.Filter = lambda _: True
    ) -> list[Json]:
        """The latest changes, or those before the change `before`, in brief."""
        changes, display = history.recent(self.journal, most, before, shown), self.sandbox.display
        return await self.run(lambda: [history.summary(self.journal, c, display) for c in changes])

    async def detail(self, given: str, limit: int) -> Json:
        change = await self.run(history.find, self.journal, given)
        return await self.run(history.detail, self.journal, change, self.sandbox.display, limit)

    async def undo_as_owner(self, given: str | None, client: str, dry_run: bool = False) -> Json:
        change = await self.run(history.to_undo, self.journal, given, lambda _: True)
        if dry_run:
            return dry_run_result(change, await self.preview_undo(change, None, diff=True))
        return await self.undo(change, client, None)

    async def preview_undo(self, change: Change, sandbox: Sandbox | None, *, diff: bool) -> Preview:
        display, limit = self.sandbox.display, self._config.settings.limits.result_characters
        return await self.run(self.editor.preview_undo, change, sandbox, display, limit, diff=diff)

    async def undo(self, change: Change, client: str, sandbox: Sandbox | None) -> Json:
        was, display = change.about, self.sandbox.display
        batch = Batch(
            About(client, "undo", was.tools, was.permissions, "", change.number, not was.reverts)
        )

        def work() -> Json:
            self.editor.undo(change, sandbox, batch)
            return history.first_steps(self.journal, batch.number or 0, display)

        steps = await self.run(work)
        made = history.change_id(batch.number)
        return {"undone": history.change_id(change.number), "change": made, **steps}


def dry_run_result(change: Change, shown: Preview) -> Json:
    undone = history.change_id(change.number)
    return {"undone": undone, "dry_run": True, **shown.as_json(), "change": None}


def _do(future: asyncio.Future[Any], work: Callable[[], Any]) -> None:
    if future.cancelled():
        return
    try:
        settle = partial(future.set_result, work())
    except BaseException as error:
        settle = partial(future.set_exception, error)
    with suppress(RuntimeError):  # The loop has closed.
        future.get_loop().call_soon_threadsafe(lambda: future.done() or settle())
