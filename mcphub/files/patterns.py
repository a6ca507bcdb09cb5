"""The patterns of `hiddenPaths` and `protectedPaths`."""

import re
from collections.abc import Iterable

_NOTHING = "(?!)"


class PathPatterns:
    """Matches absolute paths, ignoring letter case, as some file systems do.

    A pattern names a file or folder at any depth (`.env`, `*.pem`, `.cursor/mcp.json`), or one
    place if it is absolute. Whatever lies inside a match also matches. `*` and `?` stay within
    a name, `**` crosses names, and `!NAME` makes an exception for files of that name.
    """

    def __init__(self, patterns: Iterable[str]) -> None:
        relative, absolute, exceptions, holders = [], [], [], []
        for given in patterns:
            pattern = given.removeprefix("./").rstrip("/").removesuffix("/**").removeprefix("**/")
            if pattern.startswith("!"):
                exceptions.append(_translate(pattern[1:]))
            elif pattern.startswith("/"):
                absolute.append(_translate(pattern))
            elif pattern:
                relative.append(_translate(pattern))
                holders += [_translate(name) for name in pattern.split("/")[:-1] if name != "**"]
        self._anywhere = re.compile(rf"/(?!{_any(exceptions)}\Z){_any(relative)}(?:/|\Z)").search
        self._at_start = re.compile(rf"{_any(absolute)}(?:/|\Z)").match
        self._holder = re.compile(rf"/{_any(holders)}\Z").search

    def matches(self, path: str) -> bool:
        path = path.lower()
        return bool(self._anywhere(path) or self._at_start(path))

    def could_hold(self, path: str) -> bool:
        """Whether a pattern names something inside a folder of this name."""
        return bool(self._holder(path.lower()))


def _any(options: list[str]) -> str:
    return f"(?:{'|'.join(options) or _NOTHING})"


def _translate(pattern: str) -> str:
    wildcards = {"/**/": "/(?:(?s:.*)/)?", "**": "(?s:.*)", "*": "[^/]*", "?": "[^/]"}
    parts = re.split(r"(/\*\*/|\*\*|\*|\?)", pattern.lower())
    return "".join(wildcards.get(part) or re.escape(part) for part in parts)
