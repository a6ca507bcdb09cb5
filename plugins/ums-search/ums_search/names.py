"""Finding files by name."""

import os
import re
import tempfile
from collections.abc import Iterator
from itertools import islice

from mcphub import ToolError
from mcphub.files import Glob, Pattern, Tree, as_typed, is_glob, run_ripgrep

_BATCH = 20_000


def find_names(tree: Tree, query: str, regex: bool) -> Iterator[tuple[str, str]]:
    """The paths that match, with their kinds. A query with a `/` is about the whole path."""
    if not query:
        return tree.walk()
    if regex:
        return _by_regex(tree, query)
    part = re.escape(as_typed(query.removeprefix("./")))
    holds = re.compile(part, re.IGNORECASE if query == query.lower() else 0).search
    # A name may have brackets or braces of its own, as `[id].tsx` does.
    glob = Glob(query) if is_glob(query) else None
    if glob and re.search(r"[*?]", query):
        return tree.walk(glob.select)

    def select(folder: str, names: list[str]) -> list[str]:
        above = folder if "/" in query else ""
        found = []
        if above or holds(as_typed("/".join(names))):
            found = [name for name in names if holds(as_typed(above + name))]
        return list({*found, *glob.select(folder, names)}) if glob else found

    return tree.walk(select)


def _by_regex(tree: Tree, query: str) -> Iterator[tuple[str, str]]:

    pattern = Pattern(query, regex=True, smart_case=True)
    if pattern.multiline:
        raise ToolError("A regex for names cannot have a line break. Use . in its place.")
    arguments = [*pattern.arguments, "--text", "--line-number", "--encoding=none", "-"]
    found = tree.walk()
    while True:
        batch = list(islice(found, _BATCH))
        with tempfile.TemporaryFile(dir=tree.ctx.temp) as names:
            for path, _ in batch:
                name = path if "/" in query else path.rpartition("/")[2]
                names.write(os.fsencode(as_typed(name).replace("\n", " ") + "\n"))
            names.seek(0)
            for block in run_ripgrep(tree.ctx, arguments, names):
                for line in block.split(b"\n")[:-1]:
                    yield batch[int(line.partition(b":")[0]) - 1]
        if len(batch) < _BATCH:
            return
