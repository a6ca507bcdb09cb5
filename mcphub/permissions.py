"""What a tool may do. Each value is a key under `permissions` in the settings."""

from collections.abc import Container, Iterable
from enum import StrEnum


class Permission(StrEnum):
    READ = "allowReadFiles"
    SEARCH = "allowSearchDirs"
    WRITE = "allowWriteFiles"
    CREATE_DIRS = "allowCreateDirs"
    RENAME = "allowRenameFiles"
    MODEL = "allowModelCalls"
    DELETE = "allowDeleteFiles"
    EXEC = "allowExec"
    NETWORK = "allowNetworkAccess"


OFF_BY_DEFAULT = frozenset({Permission.DELETE, Permission.EXEC, Permission.NETWORK})
CHANGING = frozenset(
    {Permission.WRITE, Permission.CREATE_DIRS, Permission.RENAME, Permission.DELETE}
)
FILES = CHANGING | {Permission.READ, Permission.SEARCH}
OUTSIDE = frozenset({Permission.EXEC, Permission.NETWORK, Permission.MODEL})
"""A tool with one of these has effects that the journal cannot preview or undo."""


def how_to_grant(missing: Iterable[Permission], overridden: Container[str] = ()) -> str:
    """The end of a sentence that names the missing permissions and their settings.

    For those that this run's options have `overridden`, the file does not count.
    """
    names = sorted(missing)
    if options := " ".join(f"--deny {name}" for name in names if name in overridden):
        return f"needs {' and '.join(names)}. Start the hub without {options}"
    settings = " and ".join(f"permissions.{name}" for name in names)
    return f"needs {' and '.join(names)}. Set {settings} to true in config.json"
