"""Where the code that the hub and its workers run is installed."""

import os
import sys
import sysconfig
from collections.abc import Iterable
from functools import cache

_PACKAGE = os.path.dirname(os.path.realpath(__file__))


def import_path() -> list[str]:
    """The folders that workers import from: the hub's own, less the script's or working one."""
    unsafe = {os.getcwd(), os.path.dirname(os.path.realpath(sys.argv[0] if sys.argv else ""))}
    first = 0 if sys.flags.safe_path or os.path.realpath(sys.path[0]) not in unsafe else 1
    return [os.path.realpath(entry) for entry in sys.path[first:] if entry]


def code_paths(entries: Iterable[str]) -> list[str]:
    """The files and folders that hold the code importable from `entries`.

    An editable install puts a whole checkout on the path, of which only the packages count.
    """
    library = os.path.realpath(sysconfig.get_path("stdlib"))
    found = [_PACKAGE]
    for entry in entries:
        if entry.startswith(library) or entry.endswith("-packages") or os.path.isfile(entry):
            found.append(entry)
        elif os.path.isdir(entry):
            found += [child.path for child in os.scandir(entry) if _is_importable(child.path)]
    return found


def _is_importable(path: str) -> bool:
    return path.endswith((".py", ".so", ".dist-info", ".libs", "/__pycache__")) or os.path.exists(
        f"{path}/__init__.py"
    )


@cache
def ripgrep() -> str:
    """The path of the `rg` that was installed with mcphub."""
    beside_packages = [
        os.path.join(entry, up, "bin") for entry in sys.path for up in ("../../..", "")
    ]
    for folder in (sysconfig.get_path("scripts"), *beside_packages):
        if os.path.isfile(path := os.path.normpath(os.path.join(folder, "rg"))):
            return path
    return "/usr/bin/rg"
