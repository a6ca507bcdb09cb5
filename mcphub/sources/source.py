"""The interface between the hub and anything that offers tools."""

import asyncio
import time
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Awaitable, Callable, Mapping
from typing import Literal, NamedTuple, Protocol

import msgspec

from mcphub.changes.editor import Batch
from mcphub.changes.planning import Proposed
from mcphub.changes.preview import Preview
from mcphub.codec import Json
from mcphub.config.settings import DEFAULT_CLIENT
from mcphub.config.store import Config
from mcphub.logs import Log
from mcphub.protocol.revisions import LOG_LEVEL
from mcphub.sources.launcher import Launcher
from mcphub.tools import ToolSpec

State = Literal["starting", "ready", "restarting", "failed", "stopped"]
Emit = Callable[[Json | list[Json]], object]
_LINES_A_SECOND = 200
HEALTHY_SECONDS = 10.0
"""A process that has run for this long starts its count of failures afresh."""


class Approval(NamedTuple):
    """What a person is asked to allow. `preview` is None until a call has planned changes."""

    client: str
    tool: str
    arguments: Json
    preview: Preview | None = None


class Conversation(Protocol):
    """A legacy client's session."""

    push: Emit | None
    log_level: str


class Caller(msgspec.Struct):
    """Who is calling, and the ways back to them. Each callback is None if there is no such way."""

    client: str = DEFAULT_CLIENT
    capabilities: Json = {}
    """The MCP capabilities that the client declared."""
    meta: Json = {}
    """The request's `_meta`."""
    progress: Callable[[float, float | None, str | None], object] | None = None
    ask: Callable[[Json, str | None], Awaitable[Json]] | None = None
    """Sends MCP input requests, `{key: {method, params}}`, and gives `{key: result}`.

    The second argument names the question where the call has had no effect yet, and so can as
    well be run again from its start when the answer comes, by any hub on this home.
    """
    approve: Callable[[Approval], Awaitable[bool]] | None = None
    """Asks a person directly, as the terminal and the chat do."""
    whole: bool = False
    """Whether a program reads the result, which must then never be cut."""
    batch: Batch | None = None
    """The open change that this call's file changes join, instead of making their own."""
    revision: str | None = None
    """The MCP revision of the request, if the call came as one."""
    emit: Emit | None = None
    """Sends a notification on the request's own stream."""
    session: Conversation | None = None
    headers: Mapping[str, str] | None = None
    """The request's HTTP headers. Only their trace context may be passed on."""
    given: tuple[str | None, Json] = (None, {})
    """The name of the question that ended this call's last run, and the answers to it."""

    @property
    def log_level(self) -> object:
        """The least level of a server's log messages that the client wants, or None."""
        return self.session.log_level if self.session else self.meta.get(LOG_LEVEL)


Reply = tuple[Json, Proposed | None]
"""A call's MCP result, and the file changes that it asks for."""


class Services(NamedTuple):
    """What the hub lends its sources."""

    config: Config
    log: Log
    launcher: Launcher
    changed: Callable[[], None]
    """To be called when a source's tools or state have changed."""
    ask_model: Callable[[str, Json, str], Awaitable[Json]]


class Source(ABC):
    """Everything here runs on the event loop, and none of it may block."""

    kind: Literal["plugin", "server", "hub"]
    patience = 0.0
    """How many seconds after its start a list of tools waits for this source."""

    def __init__(self, name: str, services: Services) -> None:
        self.name = name
        self.services = services
        self.state: State = "starting"
        self.problem = ""
        self.tools: list[ToolSpec] = []
        self.withheld: dict[str, str] = {}
        """Why each of these tools cannot be used for now."""
        self.started = time.monotonic()
        self.restarts = 0
        self.output: deque[str] = deque(maxlen=40)
        """The last lines that its process printed."""
        self._changed = asyncio.Event()
        self._second, self._lines = 0, 0

    @property
    def pid(self) -> int | None:
        return None

    @abstractmethod
    async def start(self) -> None:
        """Set it going, without waiting for it to be ready. Never raises."""

    @abstractmethod
    async def stop(self) -> None: ...

    @abstractmethod
    def configure(self) -> None:
        """Take up changed settings, without failing calls in flight."""

    @abstractmethod
    def call(
        self, tool: ToolSpec, arguments: Json, caller: Caller, dry_run: bool
    ) -> Awaitable[Reply]:
        """Run a tool whose arguments are valid, within its deadline. May raise `HubError`."""

    def set_state(self, state: State, problem: str = "") -> None:
        self.state, self.problem = state, problem
        self._changed.set()
        self._changed = asyncio.Event()
        self.services.changed()

    async def settled(self) -> None:
        """Wait until it is ready, or has failed."""
        while self.state in ("starting", "restarting"):
            await self._changed.wait()

    def printed(self, line: bytes) -> None:
        """Keep and log a line of its process's output, of which a flood is only sampled."""
        second = int(time.monotonic())
        self._second, self._lines = second, self._lines + 1 if second == self._second else 1
        self.output.append(text := line[:2000].decode(errors="replace").rstrip())
        if self._lines <= _LINES_A_SECOND:
            self.services.log.info("output", source=self.name, line=text)


def back_off(failures: int) -> float:
    """The seconds to wait before starting again, after this many failures in a row."""
    return 0.0 if failures <= 1 else min(60.0, 0.05 * 2.0 ** min(failures, 12))
