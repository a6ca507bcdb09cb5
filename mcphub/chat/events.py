"""What happens during a turn, for whatever shows it. Each event encodes as JSON."""

from mcphub.chat.messages import Call, Result, Tagged


class Text(Tagged, frozen=True):
    """The next piece of the model's answer, in Markdown."""

    text: str


class Notice(Tagged, frozen=True):
    """Something the person should know. The turn goes on."""

    text: str


class Done(Tagged, frozen=True):
    """The turn ended with an answer."""

    text: str


class Error(Tagged, frozen=True):
    """The turn ended without an answer, for the reason given in one line."""

    text: str


Event = Text | Call | Result | Notice | Done | Error
