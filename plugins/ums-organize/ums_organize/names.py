"""Choosing a subfolder and a free name for each file."""

import re
from collections import Counter

from mcphub.files import Entry, Files

_NO_EXTENSION = "no_extension"
# The number of a rotated log or a split archive goes with the extension, but does not name it.
_ENDING = r"(?is)(?<=.)\.((?:tar\.)?(?!\d+(?:\.|\Z))[\w+]{1,16})(?:\.\d+)*\Z"


def extension(name: str) -> str:
    """The folder for a file's type: `pdf` for `A.PDF`, `tar.gz`, and `log` for `app.log.1`."""
    ending = re.search(_ENDING, name)
    return ending[1].lower() if ending else _NO_EXTENSION


def _numbered(name: str, number: int) -> str:
    if number == 1:
        return name
    ending = re.search(_ENDING, name)
    at = ending.start() if ending else len(name)
    return f"{name[:at]} ({number}){name[at:]}"


class Shelves:
    """The subfolders of one folder that files are sorted into, and the names given out there."""

    def __init__(self, files: Files, folder: Entry, entries: list[Entry]) -> None:
        self._files = files
        self._folder = folder.path
        present = [entry for entry in entries if entry.real.rpartition("/")[0] == folder.real]
        self._blocked = {entry.name.lower() for entry in present if not entry.is_dir}
        self._existing = {entry.name.lower(): entry.name for entry in present if entry.is_dir}
        self._given: set[tuple[str, str]] = set()
        self._tried: Counter[tuple[str, str]] = Counter()

    def is_for(self, label: str, subfolder: str) -> bool:
        """Whether `place` could have chosen `subfolder` for `label`, in this run or an earlier."""
        return re.sub(r" \(\d+\)\Z", "", subfolder.lower()) == label

    def place(self, label: str, name: str) -> tuple[str, str]:
        """The subfolder for `label`, and a name like `name` that is free in it."""
        shelf, number = label, 1
        while shelf in self._blocked and shelf not in self._existing:
            number += 1
            shelf = f"{label} ({number})"
        shelf = self._existing.get(shelf, shelf)
        while True:
            self._tried[shelf, name] += 1
            free = _numbered(name, self._tried[shelf, name])
            there = self._files.find(f"{self._folder}/{shelf}/{free}", follow=False)
            if there is None and (shelf, free) not in self._given:
                self._given.add((shelf, free))
                return shelf, free
