"""What a conversation is made of, the same for every provider. All of it encodes as JSON."""

from collections.abc import Iterable

import msgspec

from mcphub.codec import Json

UNFINISHED = "[This turn was stopped before it was finished.]"
NO_RESULT = "The turn was stopped before this call returned. Check whether it took effect."


class Tagged(msgspec.Struct, tag=str.lower, omit_defaults=True, frozen=True):
    """In JSON, `type` is the name of the class in lower case."""


class User(Tagged, frozen=True):
    """What the person said. Each one starts a turn."""

    text: str


class Call(Tagged, frozen=True):
    """The model's request to run a tool."""

    id: str
    name: str
    arguments: Json | str
    """The text as it arrived, if it is not a JSON object."""


class Reply(Tagged, frozen=True):
    """One answer of the model."""

    text: str = ""
    calls: tuple[Call, ...] = ()
    native: Json | None = None
    """The answer with its reasoning and signatures, which providers want back unchanged."""


class Result(Tagged, frozen=True):
    """What the call with the same `id` returned."""

    id: str
    name: str
    text: str
    is_error: bool = False
    change: str | None = None
    """What to pass to `undo`, if the call changed files."""
    images: tuple[Json, ...] = ()
    """MCP image blocks."""
    hub: str = ""
    """The address of the hub that made `change`, unless that was this home's."""


class Undone(Tagged, frozen=True):
    """The person reverted a change."""

    change: str
    hub: str = ""


Message = User | Reply | Result | Undone


def turns(messages: Iterable[Message]) -> list[list[Message]]:
    """The messages in groups, each from one thing that the person said to the next."""
    groups: list[list[Message]] = []
    for message in messages:
        if isinstance(message, User) or not groups:
            groups.append([])
        groups[-1].append(message)
    return groups


def well_formed(messages: Iterable[Message]) -> list[Message]:
    """The conversation as providers accept it, wherever it was interrupted.

    Every call is followed by one result. A turn that was cut short says so, or the model
    would take it up again. An undo is told with the person's next words.
    """
    formed: list[Message] = []
    waiting: dict[str, Call] = {}
    undone: list[str] = []

    def close_calls() -> None:
        formed.extend(Result(each.id, each.name, NO_RESULT, True) for each in waiting.values())
        waiting.clear()

    for message in messages:
        match message:
            case Undone(change):
                undone.append(change)
            case Result():
                if waiting.pop(message.id, None):
                    formed.append(message)
            case Reply():
                close_calls()
                formed.append(message)
                waiting.update((call.id, call) for call in message.calls)
            case User(text):
                close_calls()
                if formed and not isinstance(formed[-1], Reply):
                    formed.append(Reply(UNFINISHED))
                note = f"[I have undone these changes: {', '.join(undone)}]\n\n" if undone else ""
                formed.append(User(note + text))
                undone.clear()
    close_calls()
    return formed
