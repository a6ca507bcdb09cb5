"""The patterns of `hiddenPaths` and `protectedPaths`."""

import fnmatch
import re
from collections.abc import Callable, Iterable
from functools import cached_property
from itertools import accumulate, groupby

_NOTHING = "(?!)"
_WILDCARDS = {"/**/": "/(?:(?s:.*)/)?", "**": "(?s:.*)", "*": "[^/]*", "?": "[^/]"}
_PARTS = r"(\{[^{}]*,[^{}]*\}|\[[^\]/]+\]|/\*\*/|\*\*|\*|\?)"


class PathPatterns:
    """Matches absolute paths, ignoring letter case, as some file systems do.

    A pattern names a file or folder at any depth (`.env`, `*.pem`, `.cursor/mcp.json`), or one
    place if it is absolute. Whatever lies inside a match also matches. `*` and `?` stay within
    a name, and `**` crosses names. `{a,b}` and `[a-z]` stand for a choice, and for themselves.
    `!PATTERN` is an exception to the patterns before it.
    """

    def __init__(self, patterns: Iterable[str]) -> None:
        self._rules = [
            (not given.startswith("!"), pattern)
            for given in patterns
            if (pattern := _trimmed(given.removeprefix("!")))
        ]
        covering = [pattern for covers, pattern in self._rules if covers]
        relative, absolute = _sources(covering)
        self._anywhere = re.compile(rf"/{relative}(?:/|\Z)").search
        self._at_start = re.compile(rf"{absolute}(?:/|\Z)").match
        holders = [
            name
            for pattern in covering
            for name in pattern.split("/")[:-1]
            if name != "**" and not pattern.startswith("/")
        ]
        self._holder = re.compile(rf"/{_any(holders)}\Z").search

    def matches(self, path: str) -> bool:
        path = path.lower()
        if not (self._anywhere(path) or self._at_start(path)):
            return False
        # As in .gitignore, the last pattern to name a place decides, and a folder for all in it.
        return any(
            next((covers for covers, names in self._last_first if names(place)), False)
            for place in accumulate(f"/{name}" for name in path.split("/")[1:])
        )

    def could_hold(self, path: str) -> bool:
        """Whether a pattern names something inside a folder of this name."""
        return bool(self._holder(path.lower()))

    @cached_property
    def _last_first(self) -> list[tuple[bool, Callable[[str], object]]]:
        """For each run of patterns or of exceptions, whether it names exactly a given place."""
        runs: list[tuple[bool, Callable[[str], object]]] = []
        for covers, rules in groupby(reversed(self._rules), lambda rule: rule[0]):
            relative, absolute = _sources([pattern for _, pattern in rules])
            runs.append((covers, re.compile(rf"(?s:.*)/{relative}|{absolute}").fullmatch))
        return runs


def _trimmed(pattern: str) -> str:
    return pattern.removeprefix("./").rstrip("/").removesuffix("/**").removeprefix("**/")


def _sources(patterns: list[str]) -> tuple[str, str]:
    """A regex for the relative patterns, and one for the absolute."""
    return (
        _any([each for each in patterns if not each.startswith("/")]),
        _any([each for each in patterns if each.startswith("/")]),
    )


def _any(patterns: list[str]) -> str:
    return f"(?:{'|'.join(map(_translate, patterns)) or _NOTHING})"


def _translate(pattern: str) -> str:
    parts = re.split(_PARTS, pattern.lower())
    return "".join(_wildcard(part) if at % 2 else re.escape(part) for at, part in enumerate(parts))


def _wildcard(part: str) -> str:
    if part.startswith("{"):
        choice = "|".join(_translate(each.strip()) for each in part[1:-1].split(","))
    elif part.startswith("["):
        choice = "(?!/)" + fnmatch.translate(part.replace("[^", "[!", 1))[:-2]  # Without its \Z.
    else:
        return _WILDCARDS[part]
    return f"(?:{re.escape(part)}|{choice})"
