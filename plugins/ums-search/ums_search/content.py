"""Finding the lines that match. Files are read through the sandbox, and ripgrep is fed them."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain, groupby
from typing import Any

from mcphub import ToolError
from mcphub.files import LineBatch, LineTooLong, Pattern, Tree, binary_type, utf8_lines
from ums_search.filters import Filters

_HEAD = 1 << 16
_WIDTH = 300
_LEAD = 100
_ARGUMENTS = ["--column", "--max-columns=1"]


@dataclass(slots=True, eq=False)
class Hit:
    path: str
    count: int = 0
    """How many lines match."""
    places: list[tuple[int, int]] = field(default_factory=list)
    """The line and byte column, from 1, of those that may be shown."""


class ContentSearch:
    def __init__(self, tree: Tree, pattern: Pattern, binary: bool, encoding: str | None) -> None:
        if pattern.multiline:
            raise ToolError("A search matches within one line. Look for one, and add context.")
        self.tree = tree
        self._pattern = pattern
        self._binary = binary
        self._encoding = encoding

    def hits(self, filters: Filters, skip: int, keep: int) -> Iterator[Hit]:
        """The files that match, each with the places of `keep` lines after its first `skip`."""
        for hit, parts in groupby(self._searched(filters), lambda part: part[0]):
            for _, shift, found in parts:
                start = max(skip - hit.count, 0)
                for record in found[start : start + keep - len(hit.places)]:
                    line, column, _ = record.split(b":", 2)
                    hit.places.append((int(line) + shift, int(column)))
                hit.count += len(found)
            yield hit

    def _searched(self, filters: Filters) -> Iterator[tuple[Hit, int, list[bytes]]]:
        """For each piece that matches: its file, what to add to line numbers, and the records."""
        ctx, done = self.tree.ctx, 0
        total = self.tree.start.status.st_size if self.tree.only else None
        batch: LineBatch[Hit] = LineBatch(ctx, [*self._pattern.arguments, *_ARGUMENTS])
        for path in self._pattern.candidates(
            self.tree, binary=self._binary, encoding=self._encoding
        ):
            if not filters.accept(self.tree, path):
                continue
            hit = Hit(path)
            for piece in self._pieces(path):
                yield from batch.add(hit, piece)
                done += len(piece)
                ctx.progress(min(done, total or done), total)
        yield from batch.flush()

    def _pieces(self, path: str) -> Iterator[bytes]:
        tree = self.tree
        try:
            with tree.open(path) as file:
                head = file.read(_HEAD) or b""
                if self._binary or self._encoding or not (kind := binary_type(head)):
                    yield from utf8_lines(file.read, head, self._encoding)
                elif tree.only:
                    raise ToolError(
                        f"{tree.show(path)} is a binary file ({kind}). all=true searches it."
                    )
                else:
                    tree.skipped["binary"] += 1
        except LineTooLong:
            tree.skipped["long_line"] += 1
        except OSError as error:
            tree.skipped["unreadable"] += not isinstance(error, FileNotFoundError)

    def matches(self, hit: Hit, context: int) -> Iterator[dict[str, Any]]:
        """The text of a hit's lines, read once more, as few files' lines are ever shown."""
        places = deque(hit.places)
        window: list[bytes] = []
        first = 1  # The number of the window's first line.
        for piece in chain(self._pieces(hit.path) if places else (), [b""]):
            self.tree.ctx.check()
            window += piece.split(b"\n")[:-1]
            while places and (at := places[0][0] - first) + context * bool(piece) < len(window):
                line, column = places.popleft()
                match: dict[str, Any] = {"line": line, "text": self._show(window[at], column)}
                if context:
                    match["before"] = [*map(self._show, window[max(at - context, 0) : at])]
                    match["after"] = [*map(self._show, window[at + 1 : at + 1 + context])]
                yield match
            if not places:
                return
            passed = max(len(window) - 2 * context, 0)
            del window[:passed]
            first += passed

    def _show(self, line: bytes, column: int = 1) -> str:
        """A line, or of a long one the part around `column`, with … where it is cut."""
        if len(line) <= _WIDTH or self.tree.ctx.whole:
            return line.decode(errors="replace")
        before = line[max(column - 1 - 4 * _WIDTH, 0) : column - 1].decode(errors="replace")
        text = before + line[column - 1 : column + 4 * _WIDTH + 4].decode(errors="replace")
        start = max(min(len(before) - _LEAD, len(text) - _WIDTH), 0)
        return "…" * (start > 0) + text[start : start + _WIDTH] + "…" * (start + _WIDTH < len(text))
