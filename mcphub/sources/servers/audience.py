"""Taking a server's questions and notifications to the one client that they are meant for.

Over stdio and the 2024 transport they name no call. One is passed on only if every call that
could have caused it is one client's. So that this is mostly so, calls that may ask take turns.
"""

import asyncio
import time
from collections import deque
from typing import Any
from weakref import WeakValueDictionary

from mcphub.codec import Json
from mcphub.errors import HubError
from mcphub.protocol import jsonrpc, revisions
from mcphub.protocol.jsonrpc import RpcError
from mcphub.sources.servers.channel import Channel, Exchange
from mcphub.sources.source import Caller, Conversation

_FIRST_TURN_SECONDS = 2.0
_AMBIGUOUS = "No single client's call is in flight, so the hub cannot tell whom to ask."


class Audience:
    def __init__(self, channel: Channel) -> None:
        self.patience = 300.0
        """The seconds that a person has to answer."""
        self.asks: dict[object, bool] = {}
        """Whether a tool has ever asked. One that is missing has not been called yet."""
        self._channel = channel
        self._abandoned: deque[Exchange] = deque()
        self._answering: dict[Any, asyncio.Task[None]] = {}
        self._elicited: WeakValueDictionary[str, Conversation] = WeakValueDictionary()
        self.used = False
        self._only: Conversation | None = None
        channel.on_abandoned = self._abandon

    def admit(self, caller: Caller) -> None:
        """Note who uses the server. While that is one client, all that it says is for that one."""
        if not self.used:
            self.used, self._only = True, caller.session
        elif caller.session is not self._only:
            self._only = None

    async def take_turn(self, caller: Caller, subject: object) -> None:
        """Hold a call that may ask until other clients' calls are over, within reason."""
        started = time.monotonic()
        while (asks := self.asks.get(subject)) or (asks is None and not self._channel.has_streams):
            others = [
                each.reply
                for each in self._calls()
                if _party(each.caller) != _party(caller) and not each.reply.done()
            ]
            left = started + (self.patience if asks else _FIRST_TURN_SECONDS) - time.monotonic()
            if not others or left <= 0:
                return
            await asyncio.wait(others, timeout=left)

    async def ask(self, caller: Caller | None, requests: Json, about: str | None = None) -> Json:
        """The client's answers. Raises `RpcError` if it has not declared that it takes them."""
        missing = revisions.undeclared(
            requests, caller.capabilities if caller and caller.ask else {}
        )
        if missing or not caller or not caller.ask:
            message = f"This needs a client that supports {' and '.join(missing)}."
            raise RpcError(jsonrpc.MISSING_CAPABILITY, message, {"requiredCapabilities": missing})
        try:
            async with asyncio.timeout(self.patience):
                return await caller.ask(requests, about)
        except TimeoutError:
            raise HubError(
                f"Nobody answered within {self.patience:g} s (setting limits.approvalSeconds)."
            ) from None

    def question(self, message: Json, exchange: Exchange | None) -> None:
        """Answer a request from the server."""
        number = message["id"]
        if message["method"] == "ping":
            self._channel.send(jsonrpc.response(number, {}))
        elif message["method"] not in revisions.INPUTS:
            self._refuse(number, "Unknown method.", jsonrpc.METHOD_NOT_FOUND)
        elif exchange := exchange or self._asker():
            task = self._answering[number] = self._channel.spawn(self._answer(message, exchange))
            task.add_done_callback(lambda _: self._answering.pop(number, None))
            exchange.reply.add_done_callback(lambda _: task.cancel())
        else:
            self._refuse(number, _AMBIGUOUS)

    def withdraw(self, number: object) -> None:
        if jsonrpc.is_id(number) and (task := self._answering.get(number)):
            task.cancel()

    def log(self, params: Json, exchange: Exchange | None) -> bool:
        """Pass on a log message, if its client wants it. False if it has no known client."""
        if (exchange := exchange or self._sole()) and (caller := exchange.caller):
            emit, level = caller.emit, caller.log_level
        elif self._only:
            emit, level = self._only.push, self._only.log_level
        else:
            return False
        if emit and revisions.is_logged(params.get("level"), level):
            emit(jsonrpc.notification("notifications/message", params))
        return True

    def elicited(self, message: Json) -> None:
        """Tell the client that was sent to a web page that the server has what it needs."""
        key = str((message.get("params") or {}).get("elicitationId"))
        if (session := self._elicited.pop(key, None) or self._only) and session.push:
            session.push(message)

    async def _answer(self, message: Json, exchange: Exchange) -> None:
        caller, params = exchange.caller, message.get("params") or {}
        if caller and caller.session and "elicitationId" in params:
            self._elicited[str(params["elicitationId"])] = caller.session
        exchange.asking += 1
        try:
            question = {"method": message["method"], "params": params}
            answers = await self.ask(caller, {"question": question})
            self._channel.send(jsonrpc.response(message["id"], answers["question"]))
        except (HubError, RpcError) as error:
            self._refuse(message["id"], str(error))
        except asyncio.CancelledError:
            if exchange.reply.done():
                self._refuse(message["id"], "The call that asked has ended.")
            raise
        finally:
            exchange.asking -= 1

    def _refuse(self, number: jsonrpc.Id, why: str, code: int = jsonrpc.INTERNAL_ERROR) -> None:
        if not self._channel.ended.done():
            self._channel.send(RpcError(code, why).response(number))

    def _asker(self) -> Exchange | None:
        self.asks |= {each.subject: True for each in self._calls()}
        return self._sole()

    def _sole(self) -> Exchange | None:
        """The newest call, if all calls that the server may be working on are one client's."""
        calls, now = self._calls(), time.monotonic()
        lingering = [each for each in self._abandoned if now < each.deadline]
        parties = {_party(each.caller) for each in (*calls, *lingering)}
        return calls[-1] if calls and len(parties) == 1 else None

    def _calls(self) -> list[Exchange]:
        return [each for each in self._channel.exchanges.values() if each.caller]

    def _abandon(self, exchange: Exchange) -> None:
        """A server may go on with a cancelled call, and never says when it has stopped."""
        now = time.monotonic()
        while self._abandoned and self._abandoned[0].deadline < now:
            self._abandoned.popleft()
        if exchange.caller:
            exchange.deadline = now + exchange.seconds
            self._abandoned.append(exchange)


def _party(caller: Caller | None) -> int:
    """Requests without a session may be different programs', even with one token."""
    return id((caller and caller.session) or caller)
