"""Talking with a person: the prompt, its commands, approvals and Ctrl-C."""

import asyncio
import os
import signal
import sys
import termios
from collections.abc import Callable, Coroutine
from contextlib import aclosing
from typing import Any, TypeVar

from prompt_toolkit import PromptSession
from prompt_toolkit.completion import WordCompleter
from prompt_toolkit.history import InMemoryHistory
from prompt_toolkit.input import create_input
from prompt_toolkit.input.typeahead import clear_typeahead
from prompt_toolkit.output import create_output

from mcphub.chat.conversation import Conversation
from mcphub.chat.events import Done, Text
from mcphub.chat.messages import Reply, User, turns
from mcphub.chat.model import Model
from mcphub.chat.terminal.screen import Screen
from mcphub.errors import HubError

_T = TypeVar("_T")
_COMMANDS = {
    "/tools": "list the tools",
    "/model": "show the model, or change it: /model MODEL, /model PROVIDER [MODEL]",
    "/undo": "revert the changes of the last turn that made any",
    "/help": "show this list",
    "/exit": "leave; so do exit and Ctrl-D",
}


class _Interrupted(Exception):
    """Ctrl-C at a prompt. A KeyboardInterrupt would end the event loop."""


def _prompt(**options: Any) -> PromptSession[str]:
    output = create_output(always_prefer_tty=True)
    return PromptSession(output=output, interrupt_exception=_Interrupted, **options)


async def _typed(prompt: PromptSession[str], message: str) -> str:
    try:
        return (await prompt.prompt_async(message, handle_sigint=False)).strip()
    finally:
        # uvloop makes what it waits on non-blocking, which our output and the shell both share.
        os.set_blocking(sys.stdin.fileno(), True)


async def interruptibly(work: Coroutine[Any, Any, _T]) -> _T | None:
    """The result of `work`, or None if Ctrl-C cancelled it."""
    loop, task = asyncio.get_running_loop(), asyncio.create_task(work)
    before = signal.signal(signal.SIGINT, lambda *_: loop.call_soon_threadsafe(task.cancel))
    try:
        await asyncio.wait([task])
    finally:
        signal.signal(signal.SIGINT, before)
        task.cancel()
    return None if task.cancelled() else task.result()


async def confirm(screen: Screen, question: str) -> bool:
    """Ask the person at the terminal. Only what is typed after the question counts."""
    if not sys.stdin.isatty():
        screen.say("This call needs approval, and there is no terminal to ask in.", "yellow")
        return False
    termios.tcflush(sys.stdin, termios.TCIFLUSH)
    clear_typeahead(create_input())
    screen.diff(question)
    try:
        answer = await _typed(_prompt(), "Approve? [y/N] ")
    except EOFError:
        return False
    except _Interrupted:
        signal.raise_signal(signal.SIGINT)
        # That cancels the turn in a moment. An answer would let its next call begin first.
        return await asyncio.Future[bool]()
    return answer.lower() in ("y", "yes")


class Session:
    def __init__(
        self, conversation: Conversation, screen: Screen, choose: Callable[[list[str]], Model]
    ) -> None:
        """`choose` makes a model from the words after /model."""
        self._conversation, self._screen, self._choose = conversation, screen, choose

    async def turn(self, text: str) -> bool:
        """Show one turn. True if it ended with an answer."""
        self._screen.wait()
        try:
            async with aclosing(self._conversation.send(text)) as events:
                async for event in events:
                    self._screen.show(event)
        finally:
            self._screen.settle()
        return isinstance(event, Done)

    async def converse(self) -> bool:
        """Take turns until the person leaves. Piped input is a turn a line, until one fails."""
        prompt = self._greet() if sys.stdin.isatty() else None
        while (line := await self._read(prompt)).lower() not in ("exit", "quit", "/exit", "/quit"):
            if not line:
                continue
            word = line.split()[0]
            is_command = word[0] == "/" and word[1:].isalpha()
            well = await interruptibly(
                self._command(*line.split()) if is_command else self.turn(line)
            )
            if well is None:
                self._screen.say("Stopped.", "yellow")
            if not well and not prompt:
                return False
        return True

    def _greet(self) -> PromptSession[str]:
        messages = self._conversation.transcript.messages
        self._screen.say(f"{self._model()}. /help lists the commands.", "dim")
        for turn in turns(messages)[-3:]:
            if isinstance(turn[0], User):
                self._screen.line(f"> {turn[0].text}", "bold")
            for answer in [each for each in turn if isinstance(each, Reply) and each.text][-1:]:
                self._screen.show(Text(answer.text))
        self._screen.settle()
        said = [message.text for message in messages if isinstance(message, User)]
        completer = WordCompleter(list(_COMMANDS), sentence=True)
        return _prompt(
            history=InMemoryHistory(said), completer=completer, complete_while_typing=False
        )

    async def _read(self, prompt: PromptSession[str] | None) -> str:
        try:
            if prompt:
                return await _typed(prompt, "> ")
            line = await asyncio.to_thread(sys.stdin.buffer.readline)
            return line.decode("utf-8-sig", "replace").strip() if line else "exit"
        except _Interrupted:
            return ""
        except EOFError:
            return "exit"

    async def _command(self, name: str, *words: str) -> bool:
        conversation, say = self._conversation, self._screen.say
        try:
            match name:
                case "/tools":
                    for tool in await conversation.tools.definitions():
                        self._screen.line(f"{tool['name']}: {tool.get('description', '')}")
                case "/model":
                    if words:
                        conversation.model = self._choose(list(words))
                    say(self._model())
                case "/undo":
                    undone = await conversation.undo()
                    say(f"Undid {', '.join(undone)}." if undone else "There is nothing to undo.")
                case "/help":
                    say("\n".join(f"{each:<8}{text}" for each, text in _COMMANDS.items()))
                case _:
                    raise HubError(f"There is no command {name}. Try {', '.join(_COMMANDS)}.")
        except HubError as error:
            say(f"Error: {error}", "red")
            return False
        return True

    def _model(self) -> str:
        endpoint = self._conversation.model.endpoint
        return f"Model {endpoint.model} of {endpoint.name}"
