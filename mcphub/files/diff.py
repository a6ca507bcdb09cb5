"""Unified diffs in time that grows with the text, not with its square."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator

from mcphub.codec import encode

_CONTEXT = 3
_BLOCK = 4096
_MOST_LINES = 200_000
_CUT = "[The rest of this diff is left out.]\n"
_Span = tuple[int, int, int, int]
"""Lines i to j of the old text become lines k to m of the new."""


def unified_diff(old: str | None, new: str | None, path: str, limit: int | None = None) -> str:
    """The diff of one file, where None means no file.

    One that is longer than `limit` characters is cut to fit, and its last line says so. With a
    limit, changes that span over 200,000 lines are not compared, which would take much memory.
    """
    if old == new:
        return ""
    name = path if path.isprintable() else encode(path).decode()
    parts = [
        f"--- {'/dev/null' if old is None else name}\n+++ {'/dev/null' if new is None else name}\n"
    ]
    size = len(parts[0])
    before, after, skipped, more = _differing_parts(old or "", new or "")
    if limit is not None and min(before.count("\n"), after.count("\n")) > _MOST_LINES:
        return f"{parts[0]}[The changes span over {_MOST_LINES:,} lines, too many to show.]\n"
    for line in _hunks(_lines(before), _lines(after), skipped, more):
        parts.append(line if line.endswith("\n") else line + "\n\\ No newline at end of file\n")
        size += len(parts[-1])
        if limit is not None and size > limit:
            kept = "".join(parts)[: max(len(parts[0]), limit - len(_CUT) - 1)]
            return kept.removesuffix("\n") + "\n" + _CUT
    return "".join(parts)


def _differing_parts(old: str, new: str) -> tuple[str, str, int, bool]:
    """Both texts' lines, how many common ones were dropped before them, and whether any after.

    So a small edit to a large file costs a comparison of memory, not a string for each line.
    """
    shorter, start, tail = min(len(old), len(new)), 0, 0
    while start + _BLOCK <= shorter and new.startswith(old[start : start + _BLOCK], start):
        start += _BLOCK
    while start + tail + _BLOCK <= shorter and new.endswith(
        old[-tail - _BLOCK : len(old) - tail], 0, len(new) - tail
    ):
        tail += _BLOCK
    end = len(old) - tail
    for _ in range(_CONTEXT + 1):
        start = max(old.rfind("\n", 0, start), 0)
        end = old.find("\n", end) + 1 or len(old)
    start += start > 0
    before, after = old[start:end], new[start : end + len(new) - len(old)]
    return before, after, old.count("\n", 0, start), end < len(old)


def _lines(text: str) -> list[str]:
    *ended, last = text.split("\n")
    return [line + "\n" for line in ended] + ([last] if last else [])


def _hunks(old: list[str], new: list[str], skipped: int, more: bool) -> Iterator[str]:
    # Where the texts go on, their outer lines stay context: among repeated lines a change could
    # slide there, and `patch` takes a hunk that lacks context to be at an end of the file.
    first, last = _CONTEXT * (skipped > 0), _CONTEXT * more
    groups: list[list[_Span]] = []
    for i, j, k, m in _changes(old[first : len(old) - last], new[first : len(new) - last]):
        span = first + i, first + j, first + k, first + m
        if groups and span[0] - groups[-1][-1][1] <= 2 * _CONTEXT:
            groups[-1].append(span)
        else:
            groups.append([span])
    for group in groups:
        lead, trail = min(_CONTEXT, group[0][0]), min(_CONTEXT, len(old) - group[-1][1])
        at, end = group[0][0] - lead, group[-1][1] + trail
        before = _range(skipped + at, skipped + end)
        after = _range(skipped + group[0][2] - lead, skipped + group[-1][3] + trail)
        yield f"@@ -{before} +{after} @@\n"
        for i, j, k, m in [*group, (end, end, 0, 0)]:
            yield from (" " + line for line in old[at:i])
            yield from ("-" + line for line in old[i:j])
            yield from ("+" + line for line in new[k:m])
            at = j


def _range(start: int, end: int) -> str:
    return str(end) if end - start == 1 else f"{start + (end > start)},{end - start}"


def _changes(old: list[str], new: list[str]) -> Iterator[_Span]:
    """Split at the lines that both texts have once, and trim what is alike from each part."""
    start = (0, 0)
    for anchor in [*_anchors(old, new), (len(old), len(new))]:
        (i, k), (j, m), start = start, anchor, (anchor[0] + 1, anchor[1] + 1)
        while i < j and k < m and old[i] == new[k]:
            i, k = i + 1, k + 1
        while i < j and k < m and old[j - 1] == new[m - 1]:
            j, m = j - 1, m - 1
        if j - i == m - k:
            yield from _in_place(old, new, i, j, k - i)
        else:
            yield i, j, k, m


def _in_place(old: list[str], new: list[str], i: int, end: int, shift: int) -> Iterator[_Span]:
    while i < end:
        j = i
        while j < end and old[j] != new[j + shift]:
            j += 1
        if j > i:
            yield i, j, i + shift, j + shift
        i = j + 1


def _anchors(old: list[str], new: list[str]) -> list[tuple[int, int]]:
    """The longest run of unique lines that keep their order, as in patience diff."""
    in_old, in_new = Counter(old), Counter(new)
    place = {line: k for k, line in enumerate(new) if in_new[line] == in_old[line] == 1}
    pairs = [(i, place[line]) for i, line in enumerate(old) if line in place]
    tops: list[int] = []
    piles: list[int] = []
    for _, k in pairs:
        pile = bisect_left(tops, k)
        tops[pile : pile + 1] = [k]
        piles.append(pile)
    run, wanted = [], len(tops) - 1
    for pair, pile in zip(reversed(pairs), reversed(piles), strict=True):
        if pile == wanted:
            run.append(pair)
            wanted -= 1
    return run[::-1]
