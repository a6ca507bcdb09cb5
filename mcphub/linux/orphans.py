"""Finding the processes that have left their group and outlived their parent."""

import os
from contextlib import suppress

from mcphub.linux import ENABLED
from mcphub.linux.syscalls import prctl

_SET_CHILD_SUBREAPER = 36


def adopt_orphans() -> None:
    """Become the parent of every descendant whose own parent ends."""
    if ENABLED:
        prctl(_SET_CHILD_SUBREAPER, 1)


def own_children() -> set[int]:
    """This process's children, adopted ones included. Elsewhere, none."""
    found, parent = set(), b"%d" % os.getpid()
    for name in filter(str.isdigit, os.listdir("/proc") if ENABLED else ()):
        with suppress(OSError, IndexError), open(f"/proc/{name}/stat", "rb", 0) as status:
            if status.read().rpartition(b")")[2].split()[1] == parent:
                found.add(int(name))
    return found
