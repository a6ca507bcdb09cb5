"""One worker process, as the hub sees it. Nothing that it says is trusted."""

import asyncio
import itertools
import time
from collections.abc import Callable

import msgspec

from mcphub.changes.planning import Proposed
from mcphub.codec import Json, encode
from mcphub.errors import HubError, ToolError
from mcphub.permissions import Permission
from mcphub.protocol.revisions import is_content
from mcphub.sources.launcher import describe_exit
from mcphub.sources.lines import Lines
from mcphub.sources.source import Caller, Reply, Source
from mcphub.tasks import Tasks
from mcphub.tools import ToolSpec
from mcphub.worker.messages import ModelRequest, Ready, Report, Setup

_GRACE_SECONDS = 2.0
_SWEEP_SECONDS = 0.1
_LARGEST_REPORT = 256 * 1024 * 1024
_read_report = msgspec.json.Decoder(Report).decode


class _Call(msgspec.Struct):
    reply: asyncio.Future[Reply]
    tool: ToolSpec
    caller: Caller
    seconds: float
    started: float
    deadline: float


class Worker:
    """`on_ready` hears of the plugin's tools, and `on_unfit` that it must get no more calls."""

    def __init__(
        self,
        source: Source,
        setup: Setup,
        on_ready: Callable[["Worker", Ready], None],
        on_unfit: Callable[["Worker", str], None],
    ) -> None:
        self.setup = setup
        self.child = source.services.launcher.spawn()
        self.answered = False
        self._source = source
        self._on_ready = on_ready
        self._on_unfit = on_unfit
        self._loop = asyncio.get_running_loop()
        self._ids = itertools.count(1)
        self._calls: dict[int, _Call] = {}
        self._cancelled: dict[int, float] = {}
        self._questions = Tasks()
        self._sweeper: asyncio.TimerHandle | None = None
        self.greeted = self._retired = False
        self._fault = ""
        self._lines = Lines(
            self._received,
            self._closed,
            _LARGEST_REPORT,
            lambda: self.kill("sent too much"),
            whole_only=True,
        )
        self._output = Lines(source.printed)

    async def connect(self) -> None:
        await self._loop.create_unix_connection(lambda: self._lines, sock=self.child.channel)
        self._lines.send(encode(msgspec.structs.replace(self.setup, temp=self.child.temp)))
        self._lines.flush()
        await self._output.connect_pipe(self.child.output)

    def call(
        self, tool: ToolSpec, arguments: Json, caller: Caller, dry_run: bool
    ) -> asyncio.Future[Reply]:
        """Cancelling the future cancels the call."""
        limits = self._source.services.config.settings.limits
        number, seconds, reply = next(self._ids), limits.call_seconds, self._loop.create_future()
        limit = limits.request_bytes if caller.whole else limits.result_characters
        flags = (caller.whole, dry_run, caller.progress is not None)
        started = time.time()  # Before the worker can look at a file: later changes overtake it.
        self._lines.send(encode((number, tool.name, arguments, seconds, limit, *flags)))
        if not self._calls:  # An idle worker can begin while this turn of the loop goes on.
            self._lines.flush()
        deadline = time.monotonic() + seconds
        self._calls[number] = _Call(reply, tool, caller, seconds, started, deadline)
        self._sweeper = self._sweeper or self._loop.call_later(_SWEEP_SECONDS, self._sweep)
        return reply

    def retire(self) -> None:
        """End the process once its calls in flight are answered."""
        self._retired = True
        if not self._calls:
            self.child.kill()

    def kill(self, why: str) -> None:
        self._fault = self._fault or why
        self.child.kill()

    def _sweep(self) -> None:
        """One timer for all calls costs less than one for each."""
        now = time.monotonic()
        for number, call in list(self._calls.items()):
            if now >= call.deadline and not call.reply.done():
                call.reply.set_exception(
                    ToolError(
                        f"{call.tool.name} did not finish in {call.seconds:g} s and was cancelled. "
                        "Ask for less at once, or raise the setting limits.callSeconds."
                    )
                )
            if call.reply.done():
                del self._calls[number]
                self._cancelled[number] = now
                self._lines.send(encode({"cancel": number}))
        if any(now - since > _GRACE_SECONDS for since in self._cancelled.values()):
            self._cancelled.clear()
            self._on_unfit(self, "ignored a cancellation")
        if self._retired:
            self.retire()
        busy = self._calls or self._cancelled
        self._sweeper = self._loop.call_later(_SWEEP_SECONDS, self._sweep) if busy else None

    def _received(self, line: bytes) -> None:
        try:
            if self.greeted:
                self._report(_read_report(line))
            else:
                self.greeted = True
                self._on_ready(self, msgspec.json.decode(line, type=Ready))
        except (ValueError, RecursionError) as error:
            self.kill(f"sent a malformed message ({error})")

    def _report(self, report: Report) -> None:
        call = self._calls.get(report.id)
        if report.result is not None:
            self._finish(report, report.result, call)
        elif call is None or call.reply.done():
            return
        elif report.progress and call.caller.progress:
            call.caller.progress(*report.progress)
        elif report.model:
            task = self._questions.start(self._ask_model(report.question, report.model, call))
            call.reply.add_done_callback(lambda _: task.cancel())

    def _finish(self, report: Report, result: Json, call: _Call | None) -> None:
        data = result.get("structuredContent", {})
        if not is_content(result.get("content")) or not isinstance(data, dict):
            raise ValueError("a result needs a list of content blocks, and its data in an object")
        self.answered = True
        proposed = None
        if report.proposal:
            granted = call.tool.permissions & self.setup.allowed if call else frozenset()
            proposed = Proposed(
                report.proposal, self.child.temp, granted, call.started if call else 0
            )
        if report.crash:
            log = self._source.services.log
            log.error("tool_crashed", source=self._source.name, traceback=report.crash[-4000:])
        self._cancelled.pop(report.id, None)
        self._calls.pop(report.id, None)
        if call and not call.reply.done():
            call.reply.set_result((result, proposed))

    async def _ask_model(self, question: int, request: ModelRequest, call: _Call) -> None:
        reply: Json = {"question": question}
        try:
            if Permission.MODEL not in call.tool.permissions & self.setup.allowed:
                raise ToolError(f"Asking the model needs {Permission.MODEL}, declared and granted.")
            ask = self._source.services.ask_model
            reply["answer"] = await ask(request.prompt, request.schema, request.system)
        except HubError as error:
            reply["error"] = str(error)
        except Exception as error:
            reply["error"] = f"Asking the model failed: {type(error).__name__}: {error}"
        self._lines.send(encode(reply))

    def _closed(self) -> None:
        self._on_unfit(self, "")
        # A process that is exiting closes its socket first: give it a moment to leave its code.
        self._loop.call_later(_SWEEP_SECONDS, self.kill, "closed its connection")
        self.child.exited.add_done_callback(lambda _: self._fail_calls())

    @property
    def ending(self) -> str:
        """How the process ended, once it has."""
        return self._fault or describe_exit(self.child.exited.result())

    def _fail_calls(self) -> None:
        for call in self._calls.values():
            if not call.reply.done():
                call.reply.set_exception(
                    ToolError(
                        f"The plugin {self._source.name} {self.ending} during this call. "
                        "The call changed no file and was not repeated; it can be made again."
                    )
                )
        self._calls.clear()
        self._cancelled.clear()
