"""A model to ask: within its context, patient with rate limits, alike for every provider."""

import asyncio
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from typing import TYPE_CHECKING

from mcphub.chat import window
from mcphub.chat.events import Notice, Text
from mcphub.chat.extra import needing_extra
from mcphub.chat.failures import Busy, Refused, TooLong
from mcphub.chat.messages import Message, Reply, Result, User, well_formed
from mcphub.chat.providers import Endpoint
from mcphub.codec import Json
from mcphub.errors import HubError
from mcphub.validation import Checker

if TYPE_CHECKING:
    from mcphub.chat.apis.exchange import Exchange

_RETRIES = 4
_LONGEST_WAIT = 120
_ASSUMED_CONTEXT = 32_000
_ANSWER_TOKENS = 16_000
_LEAST_ROOM = 1_000


class Model:
    """Every method raises `HubError`, with one line that says what to do."""

    def __init__(self, endpoint: Endpoint, *, streaming: bool = True) -> None:
        self.endpoint = endpoint
        self.streaming = streaming
        self._exchange: Exchange | None = None
        self._room: int | None = None
        """The tokens left for messages, once the provider has refused more."""
        self._told: set[Notice] = set()

    async def load(self) -> "Exchange":
        """Import the provider's library now, off the event loop, and not at the first request."""
        if not self._exchange:
            self._exchange = await asyncio.to_thread(_exchange, self.endpoint)
        return self._exchange

    async def reply(
        self,
        messages: str | Sequence[Message],
        tools: Sequence[Json] = (),
        *,
        system: str = "",
        tool_choice: str | None = None,
    ) -> Reply:
        """One answer, which may ask for calls. `tools` are MCP tool definitions.

        With `tool_choice`, the reply holds exactly one call, to that tool, and its arguments
        fit the tool's schema.
        """
        messages = [User(messages)] if isinstance(messages, str) else messages
        if tool_choice is None:
            return await _last(self.stream(messages, tools, system=system))
        for tool in tools:
            if tool["name"] == tool_choice:
                return await self._forced(messages, tool, system)
        raise HubError(f"tool_choice is {tool_choice!r}, which is not among the tools given.")

    async def stream(
        self,
        messages: Sequence[Message],
        tools: Sequence[Json] = (),
        *,
        system: str = "",
        force: bool = False,
    ) -> AsyncGenerator[Text | Notice | Reply, None]:
        """The answer's text as it arrives, and last the whole `Reply`."""
        exchange, whole = await self.load(), well_formed(messages)
        notices = []
        if len(tools) > (most := self.endpoint.provider.max_tools):
            notices.append(Notice(f"The model gets only the first {most} of {len(tools)} tools."))
            tools = tools[:most]
        context = self.endpoint.context_tokens or await exchange.context_tokens()
        context = context or _ASSUMED_CONTEXT
        room = context - min(context // 5, _ANSWER_TOKENS) - window.tokens([system, tools])
        if room < _LEAST_ROOM:
            notices.append(Notice(f"The tools fill most of the context. {self._advice(context)}"))
        room, retries = self._room or max(room, _LEAST_ROOM), 0
        while True:
            sent = window.fit(whole, room)
            if sent != whole:
                notices.append(Notice("The model no longer sees all of this chat: it is too long."))
            for notice in notices:
                if notice not in self._told:
                    self._told.add(notice)
                    yield notice
            started = False
            try:
                answer = exchange.ask(sent, tools, system, force, self.streaming)
                async with aclosing(answer):
                    async for item in answer:
                        started = True
                        yield item
                return
            except TooLong as error:
                room = window.size(sent) * 2 // 3
                if started or window.size(window.fit(whole, room)) > room:
                    raise HubError(f"Too long for the model: {error}. {self._advice()}") from error
                self._room = room
            except Busy as error:
                wait = 2**retries if error.retry_after is None else error.retry_after
                if started or retries == _RETRIES or wait > _LONGEST_WAIT:
                    raise HubError(f"{error} Try again later.") from error
                retries += 1
                yield Notice(f"{error} Trying again in {wait:.0f} s.")
                await asyncio.sleep(wait)

    def _advice(self, context: int | None = None) -> str:
        has = f"The model has {context} tokens. " if context else ""
        if self.endpoint.name == "ollama":
            return f"{has}Start Ollama with OLLAMA_CONTEXT_LENGTH=64000."
        return f"{has}Send less, offer fewer tools with --only, or use a larger model."

    async def _forced(self, messages: Sequence[Message], tool: Json, system: str) -> Reply:
        """Some providers refuse forcing and some ignore it, so ask in words too, and check."""
        name = tool["name"]
        demand = "Make exactly one tool call."  # Given the name, a small model writes it as prose.
        system = f"{system}\n\n{demand}".strip()
        force = True
        for _ in range(2):
            try:
                reply = await _last(self.stream(messages, [tool], system=system, force=force))
            except Refused:
                if not force:
                    raise
                force = False
                reply = await _last(self.stream(messages, [tool], system=system))
            problem = _problem(reply, tool)
            if not problem:
                return reply
            feedback = f"{problem} {demand}"
            results = [Result(call.id, call.name, feedback, True) for call in reply.calls]
            again = User(f"{_asked(messages)}\n\n{feedback}")
            messages = [*messages, reply, *results] if results else [*messages, reply, again]
        raise HubError(f"{self.endpoint.model} twice failed to call {name} properly. {problem}")


def _asked(messages: Sequence[Message]) -> str:
    """The last request, to say again: the turn that held it may not fit the context."""
    return next((each.text for each in reversed(messages) if isinstance(each, User)), "")


def _problem(reply: Reply, tool: Json) -> str:
    """Why the reply is not one valid call to the tool, or "" if it is."""
    if [call.name for call in reply.calls] != [tool["name"]]:
        return f"The answer was not one call to {tool['name']}."
    if isinstance(arguments := reply.calls[0].arguments, str):
        return "The arguments were not a complete JSON object."
    return Checker(tool["inputSchema"], "argument").problems(arguments)


async def _last(stream: AsyncGenerator[Text | Notice | Reply, None]) -> Reply:
    (reply,) = [item async for item in stream if isinstance(item, Reply)]
    return reply


def _exchange(endpoint: Endpoint) -> "Exchange":
    with needing_extra():
        from mcphub.chat.apis.exchange import Exchange

        return Exchange(endpoint)
