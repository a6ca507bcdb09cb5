"""What a running tool can reach: files, progress, cancellation and the model."""

import threading
import time
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any, Protocol

import msgspec

from mcphub.codec import Json
from mcphub.errors import Cancelled, ToolError
from mcphub.files.changeset import ChangeSet
from mcphub.files.reading import Files
from mcphub.files.sandbox import Sandbox
from mcphub.permissions import Permission

_PROGRESS_INTERVAL = 0.05
_PAUSE, _BETWEEN_PAUSES = 0.000001, 0.001


class Request(msgspec.Struct, array_like=True):
    """One call, as the hub hands it to a worker."""

    id: int
    tool: str
    arguments: Json
    seconds: float
    limit: int
    whole: bool
    dry_run: bool
    wants_progress: bool


class Host(Protocol):
    """The process that runs the tool."""

    settings: Json
    temp: str

    @property
    def sandbox(self) -> Sandbox: ...
    def notify(self, message: Json) -> None: ...
    def ask_hub(self, context: "Context", message: Json) -> Json: ...


class Context:
    """Annotate an argument with this class to be given one. It is valid for that call only."""

    cancelled = False
    """Whether the caller has left or the deadline has passed."""
    note = ""
    _reported = 0.0
    _callbacks: tuple[Callable[[], object], ...] = ()

    def __init__(self, request: Request, granted: frozenset[Permission], host: Host) -> None:
        self.request = request
        self.granted = granted
        """The permissions that this tool declared and the settings allow."""
        now = time.monotonic()
        self._pause_due = now + _BETWEEN_PAUSES
        self.deadline = now + request.seconds
        """When the call will be cancelled, on the clock of `time.monotonic`."""
        self._host = host

    @property
    def settings(self) -> Mapping[str, Any]:
        """The plugin's own settings."""
        return self._host.settings

    @property
    def temp(self) -> str:
        """The one folder that the plugin may write to directly. It ends with the process."""
        return self._host.temp

    @property
    def limit(self) -> int:
        """The most characters that the result should hold."""
        return self.request.limit

    @property
    def whole(self) -> bool:
        """Whether a program, not a model, reads the result: leave default page sizes off."""
        return self.request.whole

    @property
    def dry_run(self) -> bool:
        """Whether the hub will only preview the changes. Most tools need not look."""
        return self.request.dry_run

    @cached_property
    def files(self) -> Files:
        """Reads files and folders inside the roots."""
        return Files(self._host.sandbox, self.granted)

    @cached_property
    def changes(self) -> ChangeSet:
        """Collects file changes. The hub applies them all, or none, when the tool returns."""
        return ChangeSet(self.files, self.temp)

    def left_out(self, note: str) -> None:
        """Say that the result is incomplete, and how to get the rest.

        Where a program would take the part for the whole, this fails the call instead.
        """
        if self.whole:
            raise ToolError(f"The result is too large to pass on whole. {note}")
        self.note = f"{self.note} {note}".lstrip()

    def progress(self, done: float, total: float | None = None, message: str | None = None) -> None:
        """Report progress, as often as is convenient. Raises `Cancelled` like `check`."""
        self.check()
        if not self.request.wants_progress:
            return
        now = time.monotonic()
        if done == total or now - self._reported >= _PROGRESS_INTERVAL:
            self._reported = now
            self._host.notify({"id": self.request.id, "progress": [done, total, message]})

    def check(self) -> None:
        """Raise `Cancelled` if nobody waits for the result any more."""
        if self.cancelled:
            raise Cancelled
        # A thread that drops the GIL for an instant, as reading a cached file does, takes it back
        # before a waiting one wakes. A real pause lets the plugin's other calls through.
        if (now := time.monotonic()) > self._pause_due:
            time.sleep(_PAUSE)
            self._pause_due = now + _BETWEEN_PAUSES

    def wait(self, seconds: float) -> None:
        """Sleep, but raise `Cancelled` as soon as the call is cancelled."""
        woken = threading.Event()
        self.on_cancel(woken.set)
        woken.wait(seconds)
        self._callbacks = tuple(each for each in self._callbacks if each != woken.set)
        self.check()

    def on_cancel(self, callback: Callable[[], object]) -> None:
        """Have `callback` run, perhaps twice and on another thread, if the call is cancelled."""
        self._callbacks += (callback,)
        if self.cancelled:
            callback()

    def cancel(self) -> None:
        self.cancelled = True
        for callback in self._callbacks:
            callback()

    def ask_model(self, prompt: str, schema: Json, system: str = "") -> Json:
        """Have the hub ask the user's model for an object that fits `schema`. Blocks."""
        return self._host.ask_hub(
            self, {"model": {"prompt": prompt, "schema": schema, "system": system}}
        )
