"""The rules of `.gitignore` and its kin."""

import fnmatch
import re
from itertools import groupby
from typing import NamedTuple

from mcphub.files.globs import fits, segments

IGNORE_FILES = (".gitignore", ".ignore", ".rgignore")
"""In a folder, a later one overrules an earlier."""


class _Run:
    """Neighbouring lines of one file that all ignore, or all make an exception."""

    def __init__(self, folder: str, ignores: bool, lines: list[str]) -> None:
        self.ignores = ignores
        self.name_lines = [line for line in lines if "/" not in line.rstrip("/")]
        self._start = len(folder)
        names = [(line.endswith("/"), _plain(line.rstrip("/"))) for line in self.name_lines]
        self._names = [
            re.compile(
                "|".join(fnmatch.translate(name) for only, name in names if is_dir or not only)
                or "(?!)"
            ).match
            for is_dir in (False, True)
        ]
        self._paths = [
            (line.endswith("/"), segments(_plain(line)))
            for line in lines
            if "/" in line.rstrip("/")
        ]

    def matches(self, path: str, is_dir: bool) -> bool:
        names = path[self._start :].split("/")
        return bool(self._names[is_dir](names[-1])) or any(
            fits(tests, names) for only, tests in self._paths if is_dir or not only
        )


class Ignores(NamedTuple):
    """The rules in force in a folder, the strongest first. `.git` is always ignored."""

    runs: tuple[_Run, ...] = ()

    def with_file(self, folder: str, text: str) -> "Ignores":
        """These rules and those of an ignore file in `folder`, which ends with a slash."""
        lines = [
            line.rstrip() + " " * line.rstrip(" ").endswith("\\") for line in text.splitlines()
        ]
        rules = [line for line in lines if line.strip("!/") and not line.startswith("#")]
        runs = [
            _Run(folder, not exception, [line.removeprefix("!") for line in run])
            for exception, run in groupby(rules, lambda line: line.startswith("!"))
        ]
        return Ignores((*reversed(runs), *self.runs))

    def covers(self, path: str, is_dir: bool) -> bool:
        if path.endswith("/.git"):
            return True
        for run in self.runs:
            if run.matches(path, is_dir):
                return run.ignores
        return False

    def by_name(self) -> str:
        """An ignore file of the rules that mean the same in every folder."""
        lines = [
            "!" * (not run.ignores) + line for run in self.runs[::-1] for line in run.name_lines
        ]
        return "\n".join([*lines, ".git"])


def _plain(pattern: str) -> str:
    """Git's escapes and negated sets, as fnmatch spells them."""
    return re.sub(
        r"\\(.)|\[\^",
        lambda m: "[!" if not m[1] else f"[{m[1]}]" if m[1] in "*?[" else m[1],
        pattern,
    )
