"""The calls to time. Their inputs differ in kind from those of the rows, which were tuned for."""

import math
import random
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from benchmarks.clients import Json

_WORDS = ["Bäcker", "café", "invoice", "meeting", "naïve", "order", "plan", "straße", "中文", "€40"]
_KINDS = ("csv", "md", "txt", "html", "log")


class Case(NamedTuple):
    tool: str
    input: str
    arguments: Json
    right: Callable[[Json], object]
    first: "Case | None" = None
    """A call to make before each, off the clock."""


def cases(root: Path) -> Iterator[Case]:
    """Each tool on its small input, then each on its large one."""
    yield from _on_a_folder(root, "small", 10)
    yield from _on_a_file(root, "small", 40)
    yield from _on_other_things(10)
    yield from _on_a_folder(root, "large", 5_000)
    yield from _on_a_file(root, "large", 200_000)
    yield from _on_other_things(1_000)


def _has(key: str, value: object) -> Callable[[Json], bool]:
    return lambda answer: bool(answer.get(key) == value)


def _changed(answer: Json) -> object:
    return answer.get("change")


def _on_a_folder(root: Path, name: str, count: int) -> Iterator[Case]:
    """One flat folder of notes with CRLF and accents."""
    chance, size, at = random.Random(3), f"{count:,} files", {"path": name}
    (root / name).mkdir()
    for number in range(count):
        lines = [" ".join(chance.choices(_WORDS, k=8)) for _ in range(chance.randint(1, 40))]
        text = "\r\n".join([*lines, f"due 2027-01-{number % 28 + 1:02}", ""])
        (root / name / f"Notiz {number}.{_KINDS[number % 5]}").write_bytes(text.encode())
    date = r"(\d{4})-(\d\d)-(\d\d)"
    yield Case("ums-listdir", size, at, _has("total", count))
    search = at | {"query": date, "regex": True, "by": "content"}
    yield Case("search_files", f"{size}, regex", search, _has("total", count))
    replace = at | {"search": date, "replace": "$3.$2.$1", "regex": True}
    yield Case("replace_text", f"{size}, regex", replace, _has("files_changed", count))
    organize = Case("organize_files", size, at | {"by": "extension"}, _changed)
    yield organize
    yield Case("undo", f"{count:,} moves", {}, _changed, first=organize)
    yield Case("list_changes", "the journal so far", {}, lambda answer: answer["changes"])
    yield Case("move_file", size, {"source": name, "destination": "moved"}, _changed)
    yield Case("delete_file", size, at | {"recursive": True}, _changed)
    yield Case("compress_files", size, at | {"destination": "a.zip"}, _has("files", count))
    yield Case("watch_files", size, at, _has("events", []))


def _on_a_file(root: Path, name: str, lines: int) -> Iterator[Case]:
    """A log of JSON lines."""
    chance, at = random.Random(4), {"path": f"{name}.jsonl"}
    text = "".join(
        f'{{"time": "2027-01-02T{number % 24:02}:{number % 60:02}:00Z", "n": {number}, '
        f'"level": "{"info" if number % 10 else "error"}", "msg": "{chance.choice(_WORDS)}"}}\n'
        for number in range(lines)
    )
    (root / at["path"]).write_text(text, encoding="utf-8")
    size, last = f"{lines:,} lines", f'"n": {lines - 1},'
    read = at | {"offset": lines}
    yield Case("ums-readfile", f"the last of {size}", read, lambda answer: last in answer["text"])
    yield Case("ums-writefile", size, {"path": "new.jsonl", "data": text}, _changed)
    edit = at | {"edits": [{"old": last, "new": '"n": 0,'}]}
    yield Case("edit_file", size, edit, lambda answer: last in answer["diff"])
    errors = at | {"level": "error", "group_by": "msg"}
    yield Case("analyze_logs", f"{size} of JSON", errors, _has("count", lines // 10))


def _on_other_things(count: int) -> Iterator[Case]:
    factorial = str(math.factorial(count))
    yield Case("ums-calc", f"{count}!", {"expression": f"{count}!"}, lambda a: factorial in str(a))
    depth = min(count // 10, 50)
    yield Case("ums-createdir", f"{depth} deep", {"path": "folder/" * depth}, _changed)
    fetch = {"endpoint": str(records := count * count // 10), "save_to": "fetched.json"}
    yield Case("fetch_external_data", f"{records:,} records", fetch, _has("count", records))
    steps = [
        {"id": f"s{n}", "tool": "ums-writefile", "args": {"path": f"{n}.txt", "data": "a"}}
        for n in range(count)
    ]
    yield Case("run_operation", f"{count:,} writes", {"name": "many", "steps": steps}, _changed)
    prose, size = "One plain sentence, of ten words, to be worked on. " * count, f"{count}0 words"
    for tool in ("analyze_writing_style", "analyze_narrative_structure"):
        yield Case(tool, size, {"content": prose}, _has("summary", "words"))
    yield Case("generate_template", size, {"description": prose}, _has("title", "words"))
