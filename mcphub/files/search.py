"""What to look for in text, and which files of a tree may hold it.

ripgrep walks by path, so a folder swapped with a link could lead it anywhere. It therefore only
nominates files. The tree confirms each one, and the caller reads it through the sandbox and
matches again: nothing that ripgrep read on its own reaches a result, not even as a count.
"""

import os
import re
import tempfile
import unicodedata
from collections.abc import Iterator

from mcphub.errors import ToolError
from mcphub.files.globs import has_capitals
from mcphub.files.ripgrep import run_ripgrep
from mcphub.files.tree import Tree
from mcphub.permissions import Permission

_LONGEST = 50_000
_SPECIAL = r"[\\.+*?()|\[\]{}^$]"
_NOT_LETTERS = r"\\[pPxuU]\{.*?\}|\\[pP].|\\x..|\\.|\(\?P?<\w+>|\(\?[a-zA-Z-]+"
# In a regex: an escape, a set, a group's name, or else one letter with its accents.
_TOKEN = r"(?s)\\.|\[\^?\]?(?:\\.|\[:\w+:\]|[^\]\\])*\]|\(\?P?<\w+>|\n|(\w[\u0300-\u036f]*)"
# A line break, alone or in a set that is not negated, and the idiom for any character at all.
_SPANS_LINES = r"(?s)(?:\[(?!\^)(?:\\.|[^\\])*?)?(?:\\n|\\?\n).*|\[(?:\\s\\S|\\S\\s)\]"
_BEYOND_ASCII = r"\.|\[:?\^|\\[wWsSDbBpPxuU<>]"
# A Latin-1 letter is a byte that UTF-8 does not allow there. C is a continuation byte.
_NOT_UTF8 = (
    r"(?-u:(?:^|[\x00-\x7f]|[\xc0-\xdf]C|[\xe0-\xef]CC)C|[\xc0\xc1\xf5-\xff]"
    r"|(?:[\xc0-\xff]|[\xe0-\xff]C|[\xf0-\xff]CC)(?:[^\x80-\xbf]|$))"
).replace("C", r"[\x80-\xbf]")
# What ripgrep's log says that it passed over. Whether that was right is the tree's to decide.
_PASSED_OVER = (
    rb"rg: (?:DEBUG\|\S+ ignoring \./(.*?): (?:found binary data|Ignore\(IgnoreMatch\(Gitignore)"
    rb"|\./(.*?): (?:IO error for .*: )?[^:]* \(os error \d+\)$)"
)


class Pattern:
    """Literal text, or a regex in ripgrep's dialect, for text whose lines end with LF.

    With `smart_case`, letter case is ignored unless the text has capitals. An accented letter
    matches however it is stored. A pattern with a line break in it (in a regex: `\\n`, `(?s)` or
    `[\\s\\S]`) is `multiline`; any other matches within a line.
    """

    def __init__(
        self, text: str, *, regex: bool = False, whole_word: bool = False, smart_case: bool = False
    ) -> None:
        if not text or len(text) > _LONGEST:
            raise ToolError(f"Give the text to look for, of 1 to {_LONGEST:,} characters.")
        text = text.replace("\r\n", "\n")
        if regex:
            text = re.sub(r"\\r(?=\\n)|(\\.)", r"\1", text)
            if text.replace(r"\\", "").endswith(r"\r$"):
                raise ToolError(
                    "Lines are matched without their ends, so \\r$ finds nothing. Write $ alone."
                )
        self.literal = None if regex and re.search(_SPECIAL, text) else text
        """The text itself, if no character in it has a meaning as a regex."""
        self.whole_word = whole_word
        self.source = _either_form(_escape(text) if self.literal else text)
        """The pattern as a regex."""
        self.is_exact = self.source == _escape(self.literal or "")
        """Whether `literal` is the one spelling that matches, letter case apart."""
        letters = self.literal or re.sub(_NOT_LETTERS, "", text)
        self.ignore_case = smart_case and not has_capitals(letters)
        tokens = (token[0] for token in re.finditer(_TOKEN, self.source))
        self.multiline = any(re.fullmatch(_SPANS_LINES, token) for token in tokens) or bool(
            re.match(r"\(\?[a-zA-Z]*s", self.source)
        )

    @property
    def arguments(self) -> list[str]:
        """ripgrep's arguments for this pattern."""
        return [*self._flags(), *["--word-regexp"] * self.whole_word, "-e", self.source]

    def candidates(
        self, tree: Tree, *, binary: bool = False, encoding: str | None = None
    ) -> Iterator[str]:
        """The tree's files that may match, with those that are binary or cannot be read.

        They come as they are found, in no set order. `binary` has binary files searched too.
        """
        tree.ctx.files.require(Permission.READ, "Looking inside files")
        if tree.only or encoding:
            return tree.files()
        return tree.confirm(self._nominate(tree, binary))

    def _flags(self) -> list[str]:
        return ["--ignore-case"] * self.ignore_case + ["--multiline"] * self.multiline

    def _loosely(self) -> list[str]:
        """Patterns for a file's raw bytes, of which one matches if its text does."""
        if self.literal:
            line = max(self.literal.split("\n"), key=len)
            return [_either_form(_escape(line))] + [_NOT_UTF8] * (not line.isascii())
        patterns = [f"(?R){self.source}"]
        if not self.source.isascii() or re.search(_BEYOND_ASCII, self.source.replace(r"\\", "")):
            patterns.append(_NOT_UTF8)
        if self.multiline or re.search(r"\\[Az]", self.source):
            patterns.append(r"\r")
        return patterns

    def _nominate(self, tree: Tree, binary: bool) -> Iterator[str]:
        ctx = tree.ctx
        arguments = ["--files-with-matches", "--null", "--hidden", "--no-ignore-messages"]
        arguments += [*self._flags(), *["--text"] * binary]
        arguments += [part for pattern in self._loosely() for part in ("-e", pattern)]
        if tree.globs and tree.globs[-1].extensions:
            arguments += [f"--iglob=*.{each}" for each in tree.globs[-1].extensions]
        with (
            tempfile.NamedTemporaryFile(dir=ctx.temp, buffering=0) as inherited,
            tempfile.TemporaryFile(dir=ctx.temp) as log,
        ):
            if not tree.with_ignored and (rules := tree.rules("")) is not None:
                inherited.write(rules.by_name().encode())
                arguments += ["--no-ignore-parent", "--no-ignore-global", "--no-ignore-exclude"]
                arguments += ["--no-require-git", "--ignore-file", inherited.name]
            else:
                arguments.append("--no-ignore")
            for block in run_ripgrep(ctx, [*arguments, "./"], end=b"\0", folder=tree.base, log=log):
                yield from [path[2:] for path in os.fsdecode(block).split("\0")[:-1]]
            log.seek(0)
            for found in filter(None, map(re.compile(_PASSED_OVER).match, log)):
                ctx.check()
                yield os.fsdecode(found[1] or found[2])


def _either_form(source: str) -> str:
    """A regex in which each accented letter matches whether it is composed or not."""

    def forms(token: re.Match[str]) -> str:
        if not token[1] or token[1].isascii():
            return token[0]
        found = {token[1], *(unicodedata.normalize(form, token[1]) for form in ("NFC", "NFD"))}
        return f"(?:{'|'.join(sorted(found))})" if len(found) > 1 else token[1]

    return source if source.isascii() else re.sub(_TOKEN, forms, source)


def _escape(text: str) -> str:
    return re.sub(_SPECIAL, r"\\\g<0>", text)
