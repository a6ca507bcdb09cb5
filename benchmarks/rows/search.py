"""Searching a large tree by name and by content, and replacing in it."""

import os
from collections.abc import Iterator

from benchmarks.bench import HUB, Bench, peak_megabytes, timed
from benchmarks.clients import Json, StdioClient
from benchmarks.inputs import NEEDLE, Tree, source_tree
from benchmarks.peers import filesystem_server
from benchmarks.results import PEAK_MEMORY, AtMost, Faster, Result, Within

_REPLACEMENT = "current_endpoint"


def run(bench: Bench) -> Iterator[Result]:
    tree = source_tree(bench.root, bench.scale)
    os.sync()
    hub = bench.hub_stdio()
    yield _by_name(bench, hub, tree)
    yield _by_content(bench, hub, tree)
    yield _memory(hub, "ums-search", "search_files", query=NEEDLE, by="content")
    yield _replace(bench, hub, tree)
    yield _memory(hub, "ums-replace", "replace_text", search=NEEDLE, replace=_REPLACEMENT)


def _memory(hub: StdioClient, plugin: str, tool: str, **arguments: str) -> Result:
    peak = peak_megabytes(hub, plugin, lambda: hub.call(tool, **arguments))
    return Result(PEAK_MEMORY, "MB", AtMost(100), peak)


def _by_name(bench: Bench, hub: StdioClient, tree: Tree) -> Result:
    server = bench.stdio(filesystem_server(bench.root))
    wanted = sum(path.match("session_*.py") for path in tree.files)
    times = bench.alternate(
        {
            HUB: lambda: timed(
                lambda: hub.call("search_files", query="session_*.py"),
                lambda answer: answer["total"] == wanted,
                repeat=3,
            ),
            "server-filesystem": lambda: timed(
                lambda: server.call(
                    "search_files", path=str(bench.root), pattern="**/session_*.py"
                ),
                lambda answer: len(answer["content"].splitlines()) == wanted,
            ),
        }
    )
    work = f"Search {len(tree.files):,} files by name"
    return Result(work, "s", Faster(20), times.pop(HUB), times)


def _by_content(bench: Bench, hub: StdioClient, tree: Tree) -> Result:
    wanted = len(tree.with_needle)
    times = bench.alternate(
        {
            HUB: lambda: timed(
                lambda: hub.call("search_files", query=NEEDLE, by="content"),
                lambda answer: answer["total"] == answer["total_matches"] == wanted,
                repeat=3,
            ),
            "ripgrep": lambda: timed(
                lambda: bench.output(["rg", "--no-config", "-nS", NEEDLE, "."]),
                lambda output: len(output.splitlines()) == wanted,
                repeat=3,
            ),
        }
    )
    work = f"Search {len(tree.files):,} files by content"
    return Result(work, "s", Within(1.25), times.pop(HUB), times)


def _replace(bench: Bench, hub: StdioClient, tree: Tree) -> Result:
    before = {path: path.read_text() for path in tree.with_needle}

    def with_hub() -> Json:
        return hub.call("replace_text", search=NEEDLE, replace=_REPLACEMENT)

    def with_sed() -> str:
        sed = f"sed -i s/{NEEDLE}/{_REPLACEMENT}/g"
        return bench.shell(f"rg --no-config -l0 {NEEDLE} . | xargs -0 {sed}; sync -f .")

    def check_and_restore(_: object) -> bool:
        right = True
        for path, text in before.items():
            right &= path.read_text() == text.replace(NEEDLE, _REPLACEMENT)
            path.write_text(text)
        os.sync()
        return right

    times = bench.alternate(
        {
            HUB: lambda: timed(with_hub, check_and_restore),
            "rg, sed and sync": lambda: timed(with_sed, check_and_restore),
        }
    )
    work = f"Replace in {len(before):,} of those {len(tree.files):,} files"
    return Result(work, "s", Within(1.5), times.pop(HUB), times)
