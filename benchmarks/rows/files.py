"""Reading and writing one small file, over stdio."""

import itertools
import os
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks import peers
from benchmarks.bench import HUB, Bench, timed
from benchmarks.results import Faster, Result, Within

_TEXT = "The quick brown fox jumps over the lazy dog, then takes a rest.\n" * 64


def run(bench: Bench) -> Iterator[Result]:
    path = bench.root / "note.txt"
    path.write_text(_TEXT)
    hub, peer = bench.hub_stdio(), bench.stdio(peers.filesystem_server(bench.root))

    def reading(read: Callable[[], str]) -> Callable[[], float]:
        return lambda: timed(read, lambda text: text == _TEXT, repeat=1000)

    name = str(path)
    times = bench.alternate(
        {
            HUB: reading(lambda: hub.call("ums-readfile", path=name)["text"]),
            "filesystem server": reading(lambda: peer.call("read_text_file", path=name)["content"]),
        }
    )
    yield Result("Read a 4 KB file over stdio", "s", Faster(2), times.pop(HUB), times)

    versions = itertools.count()

    def writing(write: Callable[[str], object]) -> Callable[[], float]:
        def once() -> str:
            write(text := f"Version {next(versions)}\n{_TEXT[:256]}")
            return text

        return lambda: timed(once, lambda text: path.read_text() == text, repeat=100)

    times = bench.alternate(
        {
            HUB: writing(lambda text: hub.call("ums-writefile", path=name, data=text)["change"]),
            "write, fsync, rename, fsync": writing(lambda text: _write_durably(path, text)),
        }
    )
    yield Result("Write a small file, durably and undoably", "s", Within(3), times.pop(HUB), times)


def _write_durably(path: Path, text: str) -> None:
    draft = f"{path}.new"
    with open(draft, "wb", buffering=0) as file:
        file.write(text.encode())
        os.fsync(file)
    os.rename(draft, path)
    folder = os.open(path.parent, os.O_RDONLY)
    os.fsync(folder)
    os.close(folder)
