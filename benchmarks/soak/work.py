"""What the clients ask for, and what the answers and the disk must then hold."""

import itertools
import random
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator
from pathlib import Path

from benchmarks.clients import Json
from benchmarks.soak.links import Call, Declined

LONG_FILE = "long.txt"
_SHARED_FILES = 4
_NOTES = 20


class WrongAnswer(Exception):
    pass


def _expect(found: object, wanted: object) -> None:
    if found != wanted:
        raise WrongAnswer(f"{str(found)[:200]} in place of {str(wanted)[:200]}")


def _content(number: int) -> str:
    """One file in twenty is too large to travel inside a worker's message."""
    return f"file {number} é\n" * (1 if number % 20 else 10_000)


class Work:
    """Every call has a number of its own, so no answer can pass for another's."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._numbers = itertools.count(1)
        # True once acknowledged, False once refused, and None if the client left before either.
        self._files: dict[int, bool | None] = {}
        self._lines: dict[int, bool | None] = {}
        for folder in ("files", "shared", "notes"):
            (root / folder).mkdir()
        for number in range(_NOTES):
            (root / "notes" / f"{number}.txt").write_text(f"note-{number}-end\n")
        (root / LONG_FILE).write_text(("x" * 99 + "\n") * 400)
        self.weights: dict[Callable[[Call, int], Awaitable[None]], int] = {
            self.calculate: 30,
            self.relay: 20,
            self.read: 25,
            self.list_folder: 8,
            self.search: 2,
            self.preview: 3,
            self.write: 4,
            self.append: 6,
            self.undo: 2,
        }

    def pick(self) -> tuple[Callable[[Call, int], Awaitable[None]], int]:
        (job,) = random.choices(list(self.weights), list(self.weights.values()))
        return job, next(self._numbers)

    async def calculate(self, call: Call, number: int) -> None:
        _expect(await call("ums-calc", {"expression": f"{number} * 3"}), {"result": number * 3})

    async def relay(self, call: Call, number: int) -> None:
        _expect(await call("upstream_add", {"a": number, "b": 0.5}), {"result": number + 0.5})

    async def read(self, call: Call, number: int) -> None:
        found = await call("ums-readfile", {"path": f"notes/{number % _NOTES}.txt"})
        _expect(found, {"text": f"note-{number % _NOTES}-end\n"})

    async def list_folder(self, call: Call, number: int) -> None:
        _expect((await call("ums-listdir", {"path": "notes"}))["total"], _NOTES)

    async def search(self, call: Call, number: int) -> None:
        query = {"query": f"note-{number % _NOTES}-end", "by": "content", "path": "notes"}
        found = [each["path"] for each in (await call("search_files", query))["files"]]
        _expect(found, [f"notes/{number % _NOTES}.txt"])

    async def preview(self, call: Call, number: int) -> None:
        self._files[number] = False
        found = await call("ums-writefile", {**self._file(number), "dry_run": True})
        _expect(f"+file {number} é" in found["diff"], True)

    async def write(self, call: Call, number: int) -> None:
        await self._change(self._files, number, call("ums-writefile", self._file(number)))
        _expect((self._root / f"files/{number}.txt").read_text("utf-8"), _content(number))

    async def append(self, call: Call, number: int) -> None:
        line = {"path": f"shared/{number % _SHARED_FILES}", "data": f"{number}\n", "append": True}
        await self._change(self._lines, number, call("ums-writefile", line))

    async def undo(self, call: Call, number: int) -> None:
        made = await self._change(self._files, number, call("ums-writefile", self._file(number)))
        await self._change(self._files, number, call("undo", {"change": made["change"]}), False)

    def _file(self, number: int) -> Json:
        return {"path": f"files/{number}.txt", "data": _content(number)}

    async def _change(
        self, ledger: dict[int, bool | None], number: int, call: Awaitable[Json], there: bool = True
    ) -> Json:
        ledger[number] = None
        try:
            result = await call
        except Declined:
            ledger[number] = not there
            raise
        ledger[number] = there
        return result

    @property
    def acknowledged(self) -> int:
        return sum(map(bool, [*self._files.values(), *self._lines.values()]))

    def audit(self) -> Iterator[str]:
        """What is wrong on disk: a write lost, repeated or torn, or made in spite of an error."""
        files: Counter[str] = Counter()
        for path in (self._root / "files").iterdir():
            files[path.stem] += 1
            if path.stem.isdigit() and path.read_text("utf-8") != _content(int(path.stem)):
                yield f"{path.name} has the wrong content"
        shared = (self._root / "shared").iterdir()
        lines = Counter(line for path in shared for line in path.read_text().splitlines())
        for kind, ledger, found in (("file", self._files, files), ("line", self._lines, lines)):
            for number, there in ledger.items():
                times = found.pop(str(number), 0)
                if times not in ((0, 1) if there is None else (there,)):
                    yield f"{kind} {number} is on disk {times} times; it should be there: {there}"
            yield from (f"nobody wrote the {kind} {name!r}" for name in found)
