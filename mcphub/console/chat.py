"""The saved chats, which the terminal shares, and taking a turn in one."""

import time
from collections.abc import AsyncGenerator
from contextlib import aclosing

from mcphub.chat import Conversation, History, HubTools, Message, Model, Reply, Text, resolve
from mcphub.chat.extra import needing_extra
from mcphub.codec import Json
from mcphub.console.routes import Routes
from mcphub.errors import HubError
from mcphub.hub.hub import Hub

_RENDER_SECONDS = 0.25


class Chats:
    def __init__(self, hub: Hub) -> None:
        self._hub = hub
        self._history = History(hub.config.home)
        self._model: Model | None = None
        self.routes: Routes = {
            "GET chats": self._list,
            "GET chats/messages": self._messages,
            "POST chats/send": self._send,
            "POST chats/undo": self._undo,
            "POST chats/delete": self._delete,
        }

    async def _list(self) -> object:
        return self._history.summaries()

    async def _messages(self, chat: str) -> list[object]:
        return [_shown(message) for message in self._history.open(chat).messages]

    async def _send(self, text: str, chat: str | None = None) -> AsyncGenerator[object, None]:
        """The turn's events. A `markdown` event stands for all of the reply's text until then."""
        if not text.strip():
            raise HubError("Write a message first.")
        transcript = self._history.open(chat) if chat else self._history.new()
        conversation = Conversation(self._chosen(), HubTools(self._hub), transcript)
        yield {"type": "chat", "id": transcript.id}
        said, rendered = "", 0.0
        async with aclosing(conversation.send(text)) as events:
            async for event in events:
                if not isinstance(event, Text):
                    if said:
                        yield _markdown(said)
                    said = ""
                    yield event
                    continue
                said += event.text
                if time.monotonic() - rendered < _RENDER_SECONDS:
                    yield event
                else:
                    yield _markdown(said)
                    rendered = time.monotonic()

    async def _undo(self, chat: str) -> list[str]:
        transcript = self._history.open(chat)
        return await Conversation(self._chosen(), HubTools(self._hub), transcript).undo()

    async def _delete(self, chat: str) -> None:
        self._history.delete(chat)

    def _chosen(self) -> Model:
        """Kept between turns, with its connections, for as long as the settings name it."""
        endpoint = resolve(self._hub.config)
        if self._model is None or self._model.endpoint != endpoint:
            self._model = Model(endpoint)
        return self._model


def _markdown(text: str) -> Json:
    with needing_extra():
        from mcphub.console.markdown import parse

    return {"type": "markdown", "tree": parse(text)}


def _shown(message: Message) -> object:
    if isinstance(message, Reply):
        return {**_markdown(message.text), "type": "reply", "calls": message.calls}
    return message
