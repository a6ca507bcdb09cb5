"""One exact replacement in a text, whatever line ends the text and the caller use."""

import re
import unicodedata
from itertools import islice, takewhile
from typing import NotRequired, TypedDict

from mcphub import ToolError
from mcphub.files import Text

_LARGEST_RESULT = 256 * 1024 * 1024
_MOST_LINES_COMPARED = 50_000
_MOST_LINES_NAMED = 10
_WIDTH = 200


class Edit(TypedDict):
    old: str
    new: str
    all: NotRequired[bool]


def apply(edit: Edit, source: Text, label: str) -> tuple[Text, int]:
    """The text after `edit`, and the number of replacements. `label` names it in errors."""
    old, new, text = edit["old"], edit["new"], source.text
    if not old:
        raise ToolError(f"{label} has an empty old. Give text to replace, or append to the file.")
    line_end = r"\r\n|\n|\r" if source.line_end == "\r" else r"\r\n|\n"
    old_lines, new_lines = re.split(line_end, old), re.split(line_end, new)
    # Only a text with CRLF needs the alternatives, which are slower to search for.
    either = r"(?:\r\n|\n(?<!\r\n))" if "\n" in old and "\r\n" in text else _newline(source)
    pattern = re.compile(either.join(map(re.escape, old_lines)))
    first = pattern.search(text)
    if first is None:
        raise ToolError(
            f"{label}'s old occurs 0 times in {source.path}; nothing was written. "
            + _nearest(source, old_lines)
        )
    if not edit.get("all") and pattern.search(text, first.start() + 1):
        raise ToolError(f"{label}'s old {_repeats(pattern, source)}")
    size = len(text)

    def replacement(match: re.Match[str]) -> str:
        nonlocal size
        size += len(new) - len(old)
        if size > _LARGEST_RESULT:
            raise ToolError(f"{label} would make {source.path} larger than 256 MB.")
        if old_lines == new_lines:  # Then the line ends are what the edit is about.
            return match[0] if old == new else new
        if len(old_lines) == 1:
            return source.with_line_ends(new, match.start())
        return _joined(new_lines, old_lines, re.findall(line_end, match[0]))

    if edit.get("all"):
        edited, count = pattern.subn(replacement, text)
    else:
        edited, count = f"{text[: first.start()]}{replacement(first)}{text[first.end() :]}", 1
    return Text(edited, source.encoding, source.path), count


def _joined(lines: list[str], old_lines: list[str], ends: list[str]) -> str:
    """`lines` with the `ends` that the old ones had, so that an unchanged line keeps its own."""
    alike = len(
        list(takewhile(lambda pair: pair[0] == pair[1], zip(lines, old_lines, strict=False)))
    )
    added, last = len(lines) - len(old_lines), len(ends) - 1
    ended = (
        line + ends[min(at if at < alike else max(alike, at - added), last)]
        for at, line in enumerate(lines[:-1])
    )
    return "".join(ended) + lines[-1]


def _newline(source: Text) -> str:
    return (source.line_end or "\n")[-1]


def _repeats(pattern: re.Pattern[str], source: Text) -> str:
    starts = (match.start() for match in pattern.finditer(source.text))
    named = list(islice(starts, _MOST_LINES_NAMED))
    more = sum(1 for _ in starts)
    lines = dict.fromkeys(str(source.text.count(_newline(source), 0, at) + 1) for at in named)
    times = f"{len(named) + more} times" if len(named) > 1 else "more than once, overlapping,"
    return (
        f"occurs {times} in {source.path}, at line {', '.join(lines)}{' and later' * (more > 0)}; "
        "nothing was written. Add the text around it to old, or set all."
    )


def _nearest(source: Text, old_lines: list[str]) -> str:
    """The lines most like the first line of `old` that the file lacks."""
    wanted = [line for line in old_lines[:100] if line.strip()] or old_lines
    missing = next((line for line in wanted if line not in source.text), wanted[0])
    target = _triples(missing[:_WIDTH])
    lines = source.text.split(_newline(source), _MOST_LINES_COMPARED)[:_MOST_LINES_COMPARED]
    scored = []
    for number, line in enumerate(lines, 1):
        triples = _triples(line[:_WIDTH])
        if (shared := len(target & triples)) * 3 >= len(target) > 0:
            scored.append((-shared / len(target | triples), number, line[:_WIDTH].rstrip("\r")))
    if not scored:
        among = f" of the first {len(lines):,}" if len(lines) == _MOST_LINES_COMPARED else ""
        return f"No line{among} is like it. Read the file again."
    listed = "\n".join(f"{number}: {line}" for _, number, line in sorted(scored)[:3])
    return f"It must match exactly, spaces included. The nearest lines:\n{listed}"


def _triples(line: str) -> set[str]:
    """What lines that differ by a slip, or in spacing, case or Unicode form, have in common."""
    plain = f" {' '.join(unicodedata.normalize('NFKC', line).casefold().split())} "
    return {plain[at : at + 3] for at in range(len(plain) - 2)}
