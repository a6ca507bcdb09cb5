"""JSON-RPC with one server, whatever carries it: requests, their replies and their deadlines."""

import asyncio
import itertools
import json
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Coroutine
from typing import Any

from mcphub.codec import Json, decode
from mcphub.errors import ToolError
from mcphub.protocol import jsonrpc
from mcphub.protocol.headers import Mirrored
from mcphub.protocol.jsonrpc import RpcError
from mcphub.sources.source import Caller
from mcphub.tasks import Tasks

LARGEST_MESSAGE = 256 * 1024 * 1024
MISSED = "mcphub/missed"
"""Heard in place of the notifications that may have been lost while a stream was down."""
_SWEEP_SECONDS = 0.1


class ServerError(ToolError):
    """The message goes on from the server's name: "exited with code 1"."""


class Unsent(ServerError):
    """The server did not act on a request, so it is safe to send it again."""


class Overdue(ServerError):
    pass


class Exchange:
    """A request in flight. `caller` is None for the hub's own."""

    __slots__ = ("asking", "caller", "deadline", "id", "reply", "seconds", "subject")

    def __init__(
        self,
        number: int,
        subject: object,
        caller: Caller | None,
        seconds: float,
        reply: asyncio.Future[Json],
    ) -> None:
        self.id = number
        self.subject = subject
        """The tool's or prompt's name."""
        self.caller = caller
        self.seconds = seconds
        self.deadline = time.monotonic() + seconds
        self.reply = reply
        self.asking = 0
        """How many of its questions wait for a person, whose time does not count."""

    def fail(self, error: Exception) -> None:
        if not self.reply.done():
            self.reply.set_exception(error)


class Channel(ABC):
    has_streams = False
    """Whether each request has a stream of its own, which ties other messages to it."""

    def __init__(self) -> None:
        self.revision = ""
        self.mirrored: dict[str, Mirrored] = {}
        self.exchanges: dict[Any, Exchange] = {}
        self.on_message: Callable[[Json, Exchange | None], object] = lambda *_: None
        """Hears requests and notifications, with the exchange on whose stream they came."""
        self.on_abandoned: Callable[[Exchange], object] = lambda _: None
        self._loop = asyncio.get_running_loop()
        self.ended: asyncio.Future[str] = self._loop.create_future()
        """Why no more can be sent."""
        self._ids = itertools.count(1)
        self._tasks = Tasks()
        self._sweeper: asyncio.TimerHandle | None = None

    @abstractmethod
    def send(self, message: Json, exchange: Exchange | None = None) -> None:
        """Send without waiting. A failure is the exchange's, or else ends the channel."""

    @abstractmethod
    async def _release(self) -> None: ...

    async def deliver(self, message: Json) -> None:
        """Send a notification that must arrive before whatever is sent next."""
        self.send(message)

    async def exchange(
        self, method: str, params: Json, caller: Caller | None, seconds: float
    ) -> Json:
        """The result of a request. Raises `RpcError` for the server's own error."""
        if self.ended.done():
            raise Unsent(self.ended.result())
        number, reply = next(self._ids), self._loop.create_future()
        if caller and caller.progress:
            params["_meta"] = {**params.get("_meta", {}), "progressToken": number}
        exchange = Exchange(number, params.get("name"), caller, seconds, reply)
        self.exchanges[number] = exchange
        self._sweeper = self._sweeper or self._sweep_later()
        try:
            self.send(jsonrpc.request(number, method, params), exchange)
            result: Json = await reply
            return result
        finally:
            given_up = self.exchanges.pop(number, None) and not self.ended.done()
            if given_up and method not in ("initialize", "server/discover"):
                self.on_abandoned(exchange)
                self._cancel(exchange)

    def receive(self, message: Any, exchange: Exchange | None = None) -> bool:
        """Take a message or a batch. False if it is neither."""
        if isinstance(message, list):
            return any([self.receive(each, exchange) for each in message if isinstance(each, dict)])  # noqa: C419
        if not isinstance(message, dict) or "jsonrpc" not in message:
            return False
        if "method" in message:
            if isinstance(message["method"], str) and isinstance(message.get("params") or {}, dict):
                self.on_message(message, exchange)
        elif waiting := self.exchanges.pop(jsonrpc.id_of(message), None):
            if not isinstance(result := message.get("result"), dict):
                waiting.fail(error_in(message) or ServerError("sent a reply that has no result"))
            elif not waiting.reply.done():
                waiting.reply.set_result(result)
        return True

    def end(self, why: str) -> None:
        if not self.ended.done():
            self.ended.set_result(why)
        for exchange in self.exchanges.values():
            exchange.fail(ServerError(why))

    async def close(self) -> None:
        self.end("was stopped")
        self._tasks.cancel()
        await self._release()

    def spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        """Run `work` until the channel closes, at the latest."""
        return self._tasks.start(work)

    def _cancel(self, exchange: Exchange) -> None:
        self.send(jsonrpc.notification("notifications/cancelled", {"requestId": exchange.id}))

    def _sweep_later(self) -> asyncio.TimerHandle:
        return self._loop.call_later(_SWEEP_SECONDS, self._sweep, time.monotonic())

    def _sweep(self, since: float) -> None:
        """One timer for all requests costs less than one for each."""
        now = time.monotonic()
        for exchange in self.exchanges.values():
            if exchange.asking:
                exchange.deadline += now - since
            elif now >= exchange.deadline:
                exchange.fail(Overdue(f"did not answer in {exchange.seconds:g} s"))
        timed = any(each.deadline < float("inf") for each in self.exchanges.values())
        self._sweeper = self._sweep_later() if timed else None


def error_in(message: Any) -> RpcError | None:
    error = message.get("error") if isinstance(message, dict) else None
    if not isinstance(error, dict) or not isinstance(error.get("code"), int):
        return None
    return RpcError(error["code"], str(error.get("message")), error.get("data"))


def parse(data: bytes) -> Any:
    """A server's JSON, or None if it is not JSON."""
    try:
        try:
            return decode(data)
        except ValueError:  # Such as half an emoji, which JavaScript leaves when it cuts text.
            return json.loads(data.decode("utf-8-sig", "replace"))
    except (ValueError, RecursionError):
        return None
