"""Keeps a request inside the model's context, without parting a call from its result."""

from collections.abc import Sequence
from itertools import pairwise

from msgspec.structs import replace

from mcphub.chat.messages import Message, Reply, Result, User, turns
from mcphub.codec import encode

# Tokenizers differ. Prose takes about four bytes a token; JSON, code and most scripts three.
_BYTES_PER_TOKEN = 3
_TOKENS_PER_IMAGE = 1500
_TOKENS_PER_MESSAGE = 8
_CUT = "\n[Cut here to fit the context: this is not the whole result. Ask for less at a time.]"


def tokens(value: object) -> int:
    """An estimate of the tokens that some JSON takes."""
    return len(encode(value)) // _BYTES_PER_TOKEN


def size(messages: Sequence[Message]) -> int:
    """An estimate of the tokens that the messages take."""
    return sum(_TOKENS_PER_MESSAGE + _size(message) for message in messages)


def _size(message: Message) -> int:
    if isinstance(message, Result):
        return tokens(message.text) + _TOKENS_PER_IMAGE * len(message.images)
    if isinstance(message, Reply):
        return tokens([message.text, message.calls])
    return tokens(message)


def fit(messages: Sequence[Message], room: int) -> list[Message]:
    """The newest part of a well-formed conversation that takes at most `room` tokens.

    Old turns go first. Then the last turn's results are cut, oldest step first, and then
    its older steps go. The person's last words and the last step always stay, so the answer
    may still be too large.
    """
    *earlier, kept = turns(messages)
    room -= size(kept)
    if room < 0:
        return _shorten(kept, -room)
    start = len(earlier)
    while start and (room := room - size(earlier[start - 1])) >= 0:
        start -= 1
    return [message for turn in (*earlier[start:], kept) for message in turn]


def _shorten(turn: list[Message], excess: int) -> list[Message]:
    starts = [index for index, each in enumerate(turn) if isinstance(each, User | Reply)]
    question, *steps = (turn[start:end] for start, end in pairwise([*starts, len(turn)]))
    for index, step in enumerate(steps):
        if excess > 0:
            steps[index] = _cut_results(step, excess)
            excess -= size(step) - size(steps[index])
    while excess > 0 and len(steps) > 1:
        excess -= size(steps.pop(0))
    return [message for step in (question, *steps) for message in step]


def _cut_results(step: list[Message], excess: int) -> list[Message]:
    """Free `excess` tokens by cutting the longest results to one length."""
    sizes = sorted(_size(each) for each in step if isinstance(each, Result))
    left, share = sum(sizes) - excess, 0
    for index, whole in enumerate(sizes):
        share = left // (len(sizes) - index)
        if whole > share:
            break
        left -= whole
    return [_cut(each, share) if isinstance(each, Result) else each for each in step]


def _cut(result: Result, room: int) -> Result:
    if _size(result) <= max(room, tokens(_CUT)):
        return result
    text = result.text
    while text and (taken := tokens(text + _CUT)) > room:
        text = text[: len(text) * max(room, 0) // taken]
    return replace(result, text=text + _CUT, images=())
