"""Replacing a pattern's matches in texts, leaving every other character as it was."""

import io
import os
import re
import tempfile
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from itertools import takewhile
from typing import NamedTuple

import msgspec

from mcphub import Context, ToolError
from mcphub.files import Pattern, Text, run_ripgrep
from ums_replace.template import to_template

_MOST_FILES = 500
_MOST_CHARACTERS = 4 << 20
_MOST_GROWTH = 256 << 20
_ARGUMENTS = ["--json", "--text", "--encoding=none", "--no-ignore", "--threads=1"]
_Match = tuple[int, int, str]
"""Where a match starts and ends in the text with LF line ends, and what replaces it."""


class _Said(msgspec.Struct, gc=False):
    text: str | None = None


class _Submatch(msgspec.Struct, gc=False):
    start: int
    end: int
    replacement: _Said


class _Data(msgspec.Struct, gc=False):
    path: _Said | None = None
    absolute_offset: int = 0
    submatches: list[_Submatch] = []


class _Record(msgspec.Struct, gc=False):
    """What is needed of a line of ripgrep's JSON. As dicts, a match would take a kilobyte."""

    type: str
    data: _Data


_decode = msgspec.json.Decoder(_Record).decode


class Outcome(NamedTuple):
    text: str
    replaced: int
    already: int
    """How many matches were left, as they already sit inside the replacement."""


class Substitution:
    """Plain text is found by `str.find`. All that has a dialect is left to ripgrep."""

    def __init__(self, ctx: Context, pattern: Pattern, replace: str, regex: bool) -> None:
        self._ctx = ctx
        self._pattern = pattern
        self._replace = replace.replace("\r\n", "\n")
        self._template = (
            to_template(self._replace, pattern.source)
            if regex
            else self._replace.replace("$", "$$")
        )
        self._is_plain = (
            pattern.is_exact
            and not pattern.whole_word
            and (not regex or not re.search(r"[$\\]", replace))
        )

    def apply(self, texts: Iterable[Text]) -> Iterator[tuple[Text, Outcome]]:
        """Each text that has a match, in the order given, and what becomes of it."""
        if self._is_plain:
            for text in texts:
                lines = _with_lf(text)
                yield text, self._splice(text, lines, self._find(text, lines))
            return
        batch, size = [], 0
        for text in texts:
            batch.append(text)
            size += len(text.text)
            if len(batch) == _MOST_FILES or size > _MOST_CHARACTERS:
                yield from self._with_ripgrep(batch)
                batch, size = [], 0
        yield from self._with_ripgrep(batch)

    def _find(self, text: Text, lines: str) -> Iterator[_Match]:
        search, end = self._pattern.literal or "", 0
        _check_growth(text, lines.count(search) * (len(self._replace) - len(search)))
        while (start := lines.find(search, end)) >= 0:
            end = start + len(search)
            yield start, end, self._replace

    def _with_ripgrep(self, texts: list[Text]) -> Iterator[tuple[Text, Outcome]]:
        with tempfile.TemporaryDirectory(dir=self._ctx.temp) as folder:
            for number, text in enumerate(texts):
                lines = _with_lf(text)
                # ripgrep reports no match for `$` at the end of a line that is not ended.
                unended = lines[-1:] not in ("", "\n") and not self._pattern.multiline
                with open(os.path.join(folder, str(number)), "wb") as copy:
                    copy.write(lines.encode() + b"\n" * unended)
            arguments = [*_ARGUMENTS, *self._pattern.arguments, f"--replace={self._template}"]
            names = [str(number) for number in range(len(texts))] or ["-"]
            records = (
                _decode(line)
                for block in run_ripgrep(self._ctx, [*arguments, *names], folder=folder)
                for line in block.splitlines()
            )
            for record in records:
                if record.type == "begin" and record.data.path:
                    text = texts[int(record.data.path.text or 0)]
                    lines = _with_lf(text)
                    yield text, self._splice(text, lines, _reported(records, lines.encode()))

    def _splice(self, text: Text, lines: str, matches: Iterator[_Match]) -> Outcome:
        old, new = text.text, io.StringIO(newline="")
        # Where each CRLF's LF is in `lines`. A match never splits the pair.
        pairs = (
            []
            if len(old) == len(lines)
            else [pair.start() - before for before, pair in enumerate(re.finditer("\r\n", old))]
        )
        copied = count = already = 0
        for start, end, replacement in matches:
            self._ctx.check()
            if self._pattern.literal and _sits_inside(lines, start, end, replacement):
                already += 1
            elif lines[start:end] != replacement:
                start, end = start + bisect_left(pairs, start), end + bisect_left(pairs, end)
                new.write(old[copied:start])
                new.write(text.with_line_ends(replacement, start))
                copied = end
                count += 1
                _check_growth(text, new.tell() - copied)
        new.write(old[copied:])
        return Outcome(new.getvalue(), count, already)


def _check_growth(text: Text, characters: int) -> None:
    if characters > _MOST_GROWTH:
        raise ToolError(
            f"{text.path} would grow by over {_MOST_GROWTH >> 20} MB. "
            "Check the search and the replacement."
        )


def _with_lf(text: Text) -> str:
    return text.text.replace("\r" if text.line_end == "\r" else "\r\n", "\n")


def _sits_inside(lines: str, start: int, end: int, replacement: str) -> bool:
    """Whether the replacement is there already, as `https` is around the `http` in it."""
    return lines.find(replacement, max(end - len(replacement), 0), start + len(replacement)) >= 0


def _is_inside_character(data: bytes, at: int) -> bool:
    return at < len(data) and data[at] & 0xC0 == 0x80


def _reported(records: Iterator[_Record], data: bytes) -> Iterator[_Match]:
    """The matches up to the end of one file's records, with offsets in characters."""
    byte = character = 0
    for record in takewhile(lambda record: record.type != "end", records):
        offset = record.data.absolute_offset
        for match in record.data.submatches:
            start, end = offset + match.start, offset + match.end
            if start == end and _is_inside_character(data, start):
                continue  # ripgrep finds an empty match between the bytes of a character, too.
            if match.replacement.text is None or any(
                _is_inside_character(data, at) for at in (start, end)
            ):
                raise ToolError("The regex matches part of a character. Leave out (?-u).")
            first = character + len(data[byte:start].decode())
            byte, character = end, first + len(data[start:end].decode())
            yield first, character, match.replacement.text
