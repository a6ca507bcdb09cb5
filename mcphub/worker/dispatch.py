"""Answering calls, so that a quick one costs no thread switch and a slow one delays no other.

The thread that reads a call also runs it. The main thread watches: when one call has run for a
whole tick, it starts a new reader and leaves the old one to finish that call. The tool then
counts as slow, and its calls get threads of their own until one of them is quick again.
"""

import itertools
import os
import queue
import signal
import socket
import sys
import threading
import time
import traceback
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any

from mcphub.codec import Json, decode, encode
from mcphub.content import failure, to_result
from mcphub.context import Context, Request
from mcphub.errors import Cancelled, ToolError
from mcphub.files.sandbox import Sandbox
from mcphub.tools import Tool
from mcphub.worker.messages import Setup

if TYPE_CHECKING:
    import asyncio

_TICK = 0.002
_TICKS_BEFORE_RESTING = 50


class Dispatcher:
    def __init__(self, hub: socket.socket, setup: Setup, tools: list[Tool]) -> None:
        self.settings = setup.settings
        self.temp = setup.temp
        self._setup = setup
        self._hub = hub
        self._tools = {
            tool.spec.name: (tool, tool.spec.permissions & setup.allowed) for tool in tools
        }
        self._calls: dict[int, Context] = {}
        self._slow: set[str] = set()
        self._inline: dict[int, str] = {}  # Whoever removes a call's entry decides who reads on.
        self._active = threading.Event()
        self._unread: deque[bytes] = deque()
        self._unended: list[bytes] = []
        self._unsent: list[bytes] = []
        self._sending = threading.Lock()
        self._questions = itertools.count(1)
        self._answers: dict[int, queue.SimpleQueue[Json]] = {}

    @cached_property
    def sandbox(self) -> Sandbox:
        return Sandbox(self._setup.rules)

    def serve(self) -> None:
        """Serve until the hub's socket closes, then end the process."""
        sys.setswitchinterval(_TICK / 4)
        _start(self._read)
        while True:
            self._active.wait()
            self._watch()
            self._active.clear()
            if self._inline:
                self._active.set()

    def _watch(self) -> None:
        for _ in range(_TICKS_BEFORE_RESTING):
            running = list(self._inline)
            time.sleep(_TICK)
            for call in running:
                if (name := self._inline.pop(call, None)) is not None:
                    self._slow.add(name)
                    _start(self._read)
            self._flush()

    def _read(self) -> None:
        while True:
            while self._unread:
                message = decode(self._unread.popleft())
                if isinstance(message, dict):
                    self._control(message)
                elif not self._call(Request(*message)):
                    self._flush()
                    return
            self._flush()
            self._receive()

    def _receive(self) -> None:
        try:
            data = self._hub.recv(65536)
        except OSError:
            data = b""
        if not data:
            os.killpg(0, signal.SIGKILL)
        *lines, rest = data.split(b"\n")
        if lines and self._unended:
            lines[0] = b"".join([*self._unended, lines[0]])
            self._unended.clear()
        if rest:
            self._unended.append(rest)
        self._unread.extend(lines)

    def _control(self, message: Json) -> None:
        if context := self._calls.get(message.get("cancel", 0)):
            _start(context.cancel)  # A tool's callback may be slow, or fail.
        elif answers := self._answers.get(message.get("question", 0)):
            answers.put(message)

    def _call(self, request: Request) -> bool:
        """Start a call. False if another thread became the reader meanwhile."""
        tool, granted = self._tools[request.tool]
        context = self._calls[request.id] = Context(request, granted, self)
        for name in tool.integers:
            if name in request.arguments:
                request.arguments[name] = int(request.arguments[name])
        if tool.context_argument:
            request.arguments[tool.context_argument] = context
        if tool.is_async:
            self._loop.call_soon_threadsafe(self._run_async, tool, context)
        elif request.tool in self._slow:
            _start(self._run_aside, tool, context)
        else:
            self._inline[request.id] = request.tool
            if not self._active.is_set():
                self._active.set()
            self._finish(context, tool.function, request.arguments)
            return self._inline.pop(request.id, None) is not None
        return True

    def _run_aside(self, tool: Tool, context: Context) -> None:
        started = time.monotonic()
        self._finish(context, tool.function, context.request.arguments)
        if time.monotonic() - started < _TICK:
            self._slow.discard(context.request.tool)
        self._flush()

    @cached_property
    def _loop(self) -> "asyncio.AbstractEventLoop":
        import asyncio

        loop = asyncio.new_event_loop()
        _start(loop.run_forever)
        return loop

    def _run_async(self, tool: Tool, context: Context) -> None:
        async def run() -> Any:
            return await tool.function(**context.request.arguments)

        def finish(task: "asyncio.Task[Any]") -> None:
            self._finish(context, task.result, {})
            self._flush()

        task = self._loop.create_task(run())
        task.add_done_callback(finish)
        context.on_cancel(lambda: self._loop.call_soon_threadsafe(task.cancel))

    def _finish(self, context: Context, function: Callable[..., Any], arguments: Json) -> None:
        """Get the tool's return value from `function`, and queue the report."""
        report: Json = {"id": context.request.id}
        try:
            report["result"] = to_result(function(**arguments), context.note)
            if "changes" in context.__dict__:
                report["proposal"] = context.changes.finish()
            line = encode(report)
        except BaseException as error:
            if "changes" in context.__dict__:
                with suppress(OSError):
                    context.changes.discard()
            line = encode({"id": context.request.id, **_failure(context, error)})
        del self._calls[context.request.id]
        context.request.arguments.clear()  # They hold the context, and may be large.
        self._unsent.append(line)

    def _flush(self) -> None:
        if self._unsent:
            with self._sending, suppress(OSError):
                lines = self._unsent[:]
                del self._unsent[: len(lines)]
                self._hub.sendall(b"\n".join([*lines, b""]))

    def notify(self, message: Json) -> None:
        self._unsent.append(encode(message))
        self._flush()

    def ask_hub(self, context: Context, message: Json) -> Json:
        question = next(self._questions)
        answers = self._answers[question] = queue.SimpleQueue()
        context.on_cancel(lambda: answers.put({}))
        self.notify({"id": context.request.id, "question": question, **message})
        reply = answers.get()
        del self._answers[question]
        context.check()
        if "error" in reply:
            raise ToolError(reply["error"])
        return dict(reply["answer"])


def _start(function: Callable[..., object], *arguments: object) -> None:
    threading.Thread(target=function, args=arguments, daemon=True).start()


def _failure(context: Context, error: BaseException) -> Json:
    if isinstance(error, ToolError):
        return {"result": failure(str(error))}
    if context.cancelled or isinstance(error, Cancelled):
        return {"result": failure("The call was cancelled.")}
    kind = type(error).__name__
    # The message may quote a file, so it goes to the caller and only the frames to the log.
    return {
        "result": failure(f"{context.request.tool} failed: {kind}: {error}"),
        "crash": "".join(traceback.format_tb(error.__traceback__)[1:]) + kind,
    }
