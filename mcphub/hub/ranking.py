"""Ranking tools by how well they fit a few words.

There is no index to build or keep current. Each tool's text is one string of words, and a term
is counted where a word starts with it, which also finds its plurals and compounds.
"""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

from mcphub.codec import Json

_MOST_TERMS = 12
_LONGEST_TEXT = 1500
_NAME_WEIGHT = 2.0
_SYNONYM_WEIGHT = 0.7
_WORD_BYTES = bytes(byte if byte > 127 or chr(byte).isalnum() else 32 for byte in range(256))
_HUMP = re.compile(r"(?<=[a-z0-9])(?=[A-Z])")
_ENDING = re.compile(rb"((?<=....)(ies|es|e|y)|(?<=...)(ing|ed|(?<!s)s))$")
_FILLER = frozenset(
    b"a an and are as at be by can do for from how i in into is it me my of on or please some "
    b"that the this to tool tools want what which with".split()
)
_ALIKE = [
    words.split()
    for words in (
        b"folder directory dir",
        b"delete remove erase",
        b"create make new",
        b"search find lookup query",
        b"read show view get",
        b"edit change modify update",
        b"move rename",
        b"write save",
        b"compress zip archive",
        b"calculate calc math arithmetic compute",
        b"fetch download",
    )
]


class Words(NamedTuple):
    """A tool's words in lower case, with spaces around each."""

    name: bytes
    about: bytes


def words_of(definition: Json, source: str) -> Words:
    arguments = definition["inputSchema"].get("properties")
    about = f"{definition.get('title', '')} {source} {definition.get('description', '')}"
    about = f"{about[:_LONGEST_TEXT]} {' '.join(arguments) if isinstance(arguments, dict) else ''}"
    return Words(_words(_HUMP.sub(" ", definition["name"])), _words(about))


def rank(query: str, tools: Sequence[Words]) -> list[int]:
    """The positions of the tools that fit `query` at all, best first, by a form of BM25."""
    asked = _words(_HUMP.sub(" ", query)).split()
    terms = list(dict.fromkeys([word for word in asked if word not in _FILLER] or asked))
    average = sum(len(tool.about) for tool in tools) / max(1, len(tools))
    damping = [0.6 + 0.9 * len(tool.about) / average for tool in tools]
    scores: dict[int, float] = {}
    for term in terms[:_MOST_TERMS]:
        fits = _fits(term, tools, damping)
        rarity = _rarity(len(fits), len(tools))
        best = {at: fit * rarity for at, fit in fits.items()}
        for synonym in _synonyms(term):
            fits = _fits(synonym, tools, damping)
            weight = _SYNONYM_WEIGHT * min(rarity, _rarity(len(fits), len(tools)))
            for at, fit in fits.items():
                best[at] = max(best.get(at, 0), fit * weight)
        for at, score in best.items():
            scores[at] = scores.get(at, 0) + score
    return sorted(scores, key=lambda at: (tools[at].name.split() != asked, -scores[at], at))


def _rarity(matches: int, tools: int) -> float:
    return math.log(1 + (tools - matches + 0.5) / (matches + 0.5))


def _synonyms(term: bytes) -> list[bytes]:
    start = _start(term)
    groups = (alike for alike in _ALIKE if any(_start(word).startswith(start) for word in alike))
    return [word for word in next(groups, ()) if not _start(word).startswith(start)]


def _fits(term: bytes, tools: Sequence[Words], damping: list[float]) -> dict[int, float]:
    start = _start(term)
    inside = start.lstrip() if len(start) > 4 else start
    fits = {}
    for at, (name, about) in enumerate(tools):
        count = about.count(start)
        if name.find(inside) >= 0:
            # The shorter the name, the more of it the term is. Names often run words together.
            share = (1 if name.find(start) >= 0 else 0.7) + len(term) / len(name)
            fits[at] = _NAME_WEIGHT * share + count / (count + damping[at])
        elif count:
            fits[at] = 2 * count / (count + damping[at])
    return fits


def _start(term: bytes) -> bytes:
    """What to look for. Scripts that have no spaces match anywhere, short words only whole."""
    if not term.isascii():
        return term
    return b" " + term + b" " if len(term) < 3 else b" " + _ENDING.sub(b"", term)


def _words(text: str) -> bytes:
    return f" {text} ".casefold().encode(errors="replace").translate(_WORD_BYTES)
