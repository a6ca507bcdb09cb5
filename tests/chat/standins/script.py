"""What a stand-in is told to answer, what it was asked, and the rules all providers share."""

import json
import re
from dataclasses import dataclass, field


class Say:
    """An answer: text, then calls as (name, arguments). Arguments given as text go out raw.

    With `hold`, an event, the stream pauses after the text's first piece until it is set.
    """

    def __init__(self, text="", *calls, hold=None, cut=False):
        self.text, self.calls, self.hold, self.cut = text, calls, hold, cut


class Fail(Exception):
    """An HTTP error."""

    def __init__(self, status, message, *, retry_after=None, code=None):
        self.status, self.message, self.retry_after, self.code = status, message, retry_after, code


@dataclass
class Request:
    """A request, whatever the provider."""

    body: dict
    tools: dict = field(default_factory=dict)
    """Schemas by name."""
    said: list = field(default_factory=list)
    results: list = field(default_factory=list)
    forced: bool = False
    waiting: list = field(default_factory=list)

    @property
    def result(self):
        """The last result, parsed."""
        return json.loads(self.results[-1])

    def offer(self, name, schema):
        require(re.fullmatch(r"[A-Za-z_][A-Za-z0-9_-]{0,63}", name), f"invalid name {name}")
        require(schema.get("type") == "object", "a schema's root must be an object")
        self.tools[name] = schema

    def answer(self, call, text):
        require(call in self.waiting, f"the result for {call} follows no such call")
        self.waiting.remove(call)
        self.results.append(text)

    def settled(self):
        require(not self.waiting, f"no result for the calls {self.waiting}")


def require(condition, message):
    if not condition:
        raise Fail(400, message)


def pieces(text, size=7):
    return [text[at : at + size] for at in range(0, len(text), size)]


def as_text(arguments):
    return arguments if isinstance(arguments, str) else json.dumps(arguments)


def text_of(content):
    """The text of a string or of a list of blocks."""
    if isinstance(content, list):
        return "".join(block.get("text", "") for block in content)
    return content or ""


HOLD = object()
"""Among a stream's events: the place to pause."""
