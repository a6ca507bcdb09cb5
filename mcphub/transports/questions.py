"""Questions to a modern client, which gets them as a result and repeats its request to answer.

`requestState` is the random name of a ticket in the home, which records who was asked what about
which request. So it cannot be forged or moved to another call, any hub on that home can redeem
it, and removing it makes it single-use.

A call that has had no effect yet simply ends, and is run again when the answer comes. Any other
is parked in this process until then.
"""

import asyncio
import hashlib
import os
import re
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress

import msgspec

from mcphub.codec import Json
from mcphub.config.storage import private_folder
from mcphub.config.store import Config
from mcphub.protocol.jsonrpc import INVALID_PARAMS, RpcError
from mcphub.sources.source import Caller

_NOT_THE_REQUEST = ("_meta", "inputResponses", "requestState")


class _Ticket(msgspec.Struct):
    request: str
    about: str | None
    expires: float


class _Asked(Exception):
    """Ends a call that can be run again."""

    outcome = "asked"

    def __init__(self, requests: Json, about: str) -> None:
        self.requests, self.about = requests, about


class _Dialogue:
    """One call, across the requests that carry its questions and answers."""

    def __init__(self, caller: Caller, work: Callable[[], Awaitable[Json]]) -> None:
        self.caller = caller
        self.requests: Json = {}
        self.answers: Json = {}
        self.asked, self.answered = asyncio.Event(), asyncio.Event()
        self.expiry: asyncio.TimerHandle | None = None
        self._first = True
        self._turn = asyncio.Lock()
        caller.ask = self._ask
        self.task = asyncio.ensure_future(work())
        self.task.add_done_callback(self._ended)

    def _ended(self, task: asyncio.Future[Json]) -> None:
        self.asked.set()
        if not task.cancelled():
            task.exception()  # Its client may never come back to hear of it.

    def resume(self, caller: Caller, responses: Json) -> None:
        """Accept what answers the open questions. The rest are asked again."""
        self.caller.progress, self.caller.emit = caller.progress, caller.emit
        if self.expiry:
            self.expiry.cancel()
        self.answers |= {k: v for k in self.requests if isinstance(v := responses.get(k), dict)}
        self.requests = {k: v for k, v in self.requests.items() if k not in self.answers}
        if not self.requests and not self.task.done():
            self.asked.clear()
            self.answered.set()

    async def _ask(self, requests: Json, about: str | None) -> Json:
        # A ticket carries one answer, so only a call's first question can be asked by ending it.
        first, self._first = self._first, False
        if first and about is not None:
            answered, answers = self.caller.given
            if answered == about and all(isinstance(answers.get(key), dict) for key in requests):
                return answers
            raise _Asked(requests, about)
        async with self._turn:
            self.requests, self.answers = requests, {}
            self.answered.clear()
            self.asked.set()
            await self.answered.wait()
            return self.answers


class Questions:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._folder = config.home / "questions"
        self._parked: dict[str, _Dialogue] = {}
        self._swept = 0.0

    async def run(
        self, caller: Caller, method: str, params: Json, work: Callable[[], Awaitable[Json]]
    ) -> Json:
        """The result of `work`, which may use `caller.ask`; or else its next questions."""
        responses = params.get("inputResponses") or {}
        if not isinstance(responses, dict):
            raise RpcError(INVALID_PARAMS, "inputResponses must be an object.")
        if (state := params.get("requestState")) is None:
            caller.given = (None, responses)
            dialogue = _Dialogue(caller, work)
        elif (about := self._redeem(state, _digest(caller, method, params))) is not None:
            caller.given = (about, responses)
            dialogue = _Dialogue(caller, work)
        elif parked := self._parked.pop(state, None):
            dialogue = parked
            dialogue.resume(caller, responses)
        else:
            raise RpcError(
                INVALID_PARAMS, "The call that asked is not waiting in this hub. Call afresh."
            )
        try:
            await dialogue.asked.wait()
            if dialogue.task.done():
                return dialogue.task.result()
        except _Asked as asked:
            state = self._issue(_digest(caller, method, params), asked.about)
            return _input_required(asked.requests, state)
        except asyncio.CancelledError:
            dialogue.task.cancel()
            raise
        state = self._issue(_digest(caller, method, params), None)
        self._parked[state] = dialogue
        seconds = self._config.settings.limits.approval_seconds
        dialogue.expiry = asyncio.get_running_loop().call_later(seconds, self._expire, state)
        return _input_required(dialogue.requests, state)

    def close(self) -> None:
        """Cancel the parked calls: no answer can reach them now."""
        for state in list(self._parked):
            self._expire(state)

    def _expire(self, state: str) -> None:
        if dialogue := self._parked.pop(state, None):
            dialogue.task.cancel()

    def _issue(self, request: str, about: str | None) -> str:
        now, seconds = time.time(), self._config.settings.limits.approval_seconds
        private_folder(self._folder)
        if now - self._swept > seconds:
            self._swept = now
            for old in self._folder.iterdir():
                with suppress(FileNotFoundError):
                    if old.stat().st_mtime < now - seconds:
                        old.unlink()
        state = os.urandom(24).hex()
        ticket = msgspec.json.encode(_Ticket(request, about, now + seconds))
        (self._folder / state).write_bytes(ticket)
        return state

    def _redeem(self, state: object, request: str) -> str | None:
        """Spend a ticket, and say what it was about."""
        if isinstance(state, str) and re.fullmatch("[0-9a-f]{48}", state):
            with suppress(OSError, ValueError):
                ticket = msgspec.json.decode((self._folder / state).read_bytes(), type=_Ticket)
                if ticket.request == request and time.time() < ticket.expires:
                    (self._folder / state).unlink()
                    return ticket.about
        raise RpcError(
            INVALID_PARAMS,
            "This requestState is unknown, used, expired or for another call. Call afresh.",
        )


def _digest(caller: Caller, method: str, params: Json) -> str:
    request = {key: value for key, value in params.items() if key not in _NOT_THE_REQUEST}
    encoded = msgspec.json.encode([caller.client, method, request], order="sorted")
    return hashlib.sha256(encoded).hexdigest()


def _input_required(requests: Json, state: str) -> Json:
    return {"resultType": "input_required", "inputRequests": requests, "requestState": state}
