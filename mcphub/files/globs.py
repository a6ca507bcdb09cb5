"""Globs as people type them, and the files that they name."""

import fnmatch
import re
import unicodedata
from collections.abc import Callable, Iterator

from mcphub.errors import ToolError
from mcphub.files.reading import Entry, Files

_MOST_ALTERNATIVES = 256
_LONGEST = 1024
_BRACES = re.compile(r"\{([^{}]*,[^{}]*)\}")
_WILDCARD = re.compile(rf"[*?]|\[.+\]|{_BRACES.pattern}")
_Test = Callable[[str], object]


def is_glob(text: str) -> bool:
    """Whether `text` has a wildcard in it."""
    return bool(_WILDCARD.search(text))


def has_capitals(text: str) -> bool:
    """Queries and globs ignore letter case unless this holds."""
    return text != text.lower()


def as_typed(name: str) -> str:
    """A name as it would be typed: accents composed, and unusual spaces made ordinary."""
    return unicodedata.normalize("NFKC", name)


class Glob:
    """Matches paths that are relative to some folder, in time linear in their length.

    Without a `/` it matches a name at any depth; with one, the whole path. `*`, `?` and `[a-z]`
    stay within a name, `**` stands for any folders, `{a,b}` for either, and a leading `!`
    inverts it. `tests/` is all that a folder of that name holds, and `!tests` leaves that out
    too. Letter case is ignored unless the glob has capitals.
    """

    def __init__(self, pattern: str) -> None:
        self._inverted = pattern.startswith("!")
        flags = 0 if has_capitals(pattern) else re.IGNORECASE
        names: list[str] = []
        self._paths: list[list[_Test | None]] = []
        options = _alternatives(as_typed(pattern.removeprefix("!")))
        ends = [re.search(r"\.([A-Za-z0-9]+)\Z", option) for option in options]
        sure = all(ends) and not self._inverted
        self.extensions = {end[1] for end in ends if end and sure}
        """If not empty, every match has one of these, in some letter case."""
        for option in options:
            if self._inverted or option.endswith("/"):
                anywhere = "**/" * ("/" not in option.rstrip("/"))
                self._paths.append(segments(f"{anywhere}{option}/**", flags))
            if option.endswith("/"):
                continue
            if "/" in option:
                self._paths.append(segments(option, flags))
            else:
                names.append(fnmatch.translate(option))
        self._name = re.compile("|".join(names) or "(?!)", flags).match

    def matches(self, path: str) -> bool:
        path = as_typed(path)
        if self._name(path.rpartition("/")[2]):
            return not self._inverted
        return any(fits(tests, path.split("/")) for tests in self._paths) != self._inverted

    def select(self, folder: str, names: list[str]) -> list[str]:
        """Those of the `names` in `folder` (`""` or `a/b/`) that match."""
        if self._paths or self._inverted or not "".join(names).isascii():
            return [name for name in names if self.matches(folder + name)]
        return list(filter(self._name, names))


def segments(pattern: str, flags: int = 0) -> list[_Test | None]:
    """A test for each name in a glob's path, where None stands for any number of folders."""
    names = [name for name in pattern.split("/") if name not in ("", ".")]
    if names[-1:] == ["**"]:
        names.append("*")
    return [
        None if name == "**" else re.compile(fnmatch.translate(name), flags).match for name in names
    ]


def fits(tests: list[_Test | None], names: list[str]) -> bool:
    """Whether the names of a path pass the tests from `segments`."""
    reached = [0]
    for test in tests:
        if test is None:
            reached = list(range(reached[0], len(names) + 1))
        elif not (reached := [at + 1 for at in reached if at < len(names) and test(names[at])]):
            return False
    return reached[-1] == len(names)


def _alternatives(pattern: str) -> list[str]:
    listed = [part.strip() for part in pattern.split(",")]  # As in `*.js, *.ts`.
    todo = listed if "{" not in pattern and all("*" in part for part in listed) else [pattern]
    done: list[str] = []
    while todo:
        option = todo.pop()
        if len(option) > _LONGEST or len(todo) + len(done) >= _MOST_ALTERNATIVES:
            raise ToolError(
                f"A glob has at most {_LONGEST} characters and {_MOST_ALTERNATIVES} alternatives."
            )
        if braces := _BRACES.search(option):
            before, after = option[: braces.start()], option[braces.end() :]
            todo += [before + each + after for each in braces[1].split(",")]
        else:
            done.append(option)
    return done


def split_glob(files: Files, path: str) -> tuple[Entry, str | None]:
    """What a path names, or else the folder before its first wildcard and the glob from there.

    A name that exists is taken as it is, so `[id].tsx` is no glob.
    """
    if not is_glob(path) or files.find(path):
        return files.stat(path), None
    names = path.split("/")
    for at, name in enumerate(names):
        if (is_glob(name) or "{" in name) and not files.find("/".join(names[: at + 1])):
            break
    folder = "".join(name + "/" for name in names[:at]) or "."
    return files.stat(folder), "/".join([".", *names[at:]])


def expand(files: Files, path: str) -> Iterator[Entry]:
    """The regular files that a file, folder or glob stands for, in order of name.

    As in a shell, `logs/*.log` matches in that folder alone and `logs/**/*.log` at any depth.
    Links inside folders are not followed, hidden paths are passed over, and ignore files play
    no part. It is an error if a glob matches nothing.
    """
    start, pattern = split_glob(files, path)
    if pattern is None and not start.is_dir:
        yield start
        return
    glob = Glob(pattern or "*")
    depth = pattern.count("/") if pattern and "**" not in pattern and pattern[-1] != "/" else None
    found = False
    for entry in files.walk(start.path, depth):
        if entry.is_file and glob.matches(entry.real[len(start.real) + 1 :]):
            found = True
            yield entry
    if pattern and not found:
        raise ToolError(f"No file matches {path}. To look in subfolders too, use **/ in the glob.")
