"""One run of `mcphub chat`: a conversation, a single question, or a watched folder."""

import asyncio
import sys
from contextlib import aclosing
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from mcphub.chat import providers
from mcphub.chat.conversation import Conversation
from mcphub.chat.history import Transcript
from mcphub.chat.local import HubTools
from mcphub.chat.model import Model
from mcphub.chat.terminal.screen import Screen
from mcphub.chat.terminal.session import Session, confirm, interruptibly
from mcphub.chat.toolbox import Toolbox
from mcphub.chat.watching import Touched, Watch
from mcphub.config.store import Config
from mcphub.errors import HubError
from mcphub.hub.approvals import approval_text
from mcphub.hub.hub import Hub
from mcphub.sources.source import Caller

if TYPE_CHECKING:
    from mcphub.chat.remote import RunningHub

_INTERRUPTED = 130


class Program:
    """Its methods return the exit status."""

    def __init__(
        self, config: Config, model: Model, transcript: Transcript, text: str, watch: Path | None
    ) -> None:
        self._config, self._model, self._transcript = config, model, transcript
        self._text, self._watch = text, watch
        self._first = model.endpoint
        self._screen = Screen()
        self._watching: Watch | None = None

    async def with_own_hub(self, hub: Hub, client: str) -> int:
        caller = Caller(
            client,
            progress=self._screen.progress,
            approve=lambda approval: self._confirm(approval_text(approval)),
        )
        tools = HubTools(hub, caller)
        return await self._run(tools, tools.touched)

    async def with_running_hub(self, hub: "RunningHub") -> int:
        from mcphub.chat.remote import RemoteTools

        tools = RemoteTools(
            hub,
            self._confirm if sys.stdin.isatty() else None,
            self._screen.progress,
            self._config.settings.limits.approval_seconds,
        )
        try:
            await tools.definitions()  # A wrong address or token shows before anything is typed.
            return await self._run(tools, None, "" if hub.is_own else hub.url)
        finally:
            await tools.close()

    async def _confirm(self, question: str) -> bool:
        try:
            return await confirm(self._screen, question)
        finally:
            if self._watching:
                self._watching.waited()

    async def _run(self, tools: Toolbox, touched: Touched | None, hub: str = "") -> int:
        watch = Watch(self._watch, tools, self._config.home, touched) if self._watch else None
        self._watching = watch
        conversation = Conversation(self._model, watch or tools, self._transcript, hub)
        session = Session(conversation, self._screen, self._choose)
        if not self._text:
            # The library loads while the person types. A failure shows at the first turn.
            loading = asyncio.gather(self._model.load(), return_exceptions=True)
            well = await session.converse()
            await loading
            return 0 if well else 1
        if watch:
            await self._model.load()
            await interruptibly(self._follow(watch, session))
            return 0
        answered = await interruptibly(session.turn(self._text))
        return _INTERRUPTED if answered is None else 0 if answered else 1

    async def _follow(self, watch: Watch, session: Session) -> None:
        async with aclosing(watch.messages(self._text)) as messages:
            await anext(messages)
            self._screen.say(f"Watching {self._watch}. Ctrl-C stops.", "dim")
            async for message in messages:
                self._screen.say(message.removeprefix(self._text).strip(), "dim")
                await session.turn(message)

    def _choose(self, words: list[str]) -> Model:
        """The model that `/model MODEL` or `/model PROVIDER [MODEL]` names."""
        name, model = self._model.endpoint.name, None
        if len(words) > 2:
            raise HubError("Write /model MODEL, or /model PROVIDER MODEL.")
        if len(words) == 2:
            name, model = words
        elif words[0].lower() in providers.known(self._config):
            name = words[0]
        else:
            model = words[0]
        if name.lower() == self._first.name:  # With the address from the command line.
            endpoint = replace(self._first, model=model or self._first.model)
        else:
            endpoint = providers.resolve(self._config, name, model)
        self._model = Model(endpoint, streaming=self._model.streaming)
        return self._model
