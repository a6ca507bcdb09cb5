"""Faults at the Nth call that writes, put in from outside the hub's code.

As a program, `python -m tests.changes.faults PATTERN COUNT ARGUMENT...` is `mcphub ARGUMENT...`,
killed just before the COUNTth of its journal thread's calls whose name matches PATTERN.
"""

import ctypes
import errno
import itertools
import os
import re
import signal
import sqlite3
import sys
import threading
import traceback
from contextlib import ExitStack, contextmanager
from unittest.mock import patch

from mcphub.linux.syscalls import libc

_WRITING = "open write link rename replace unlink rmdir mkdir symlink utime fchmod setxattr"


@contextmanager
def watching(before):
    """Call `before(name)` ahead of each write. Syncs are left out: a kill loses no cache."""

    def from_os(name, real):
        def call(*arguments, **options):
            if (name != "open" or arguments[1] & os.O_CREAT) and arguments[0] != ".":
                before("rename" if name == "replace" else name)
            return real(*arguments, **options)

        return call

    def from_libc(name, real):
        def call(*arguments):
            try:
                before(name)
            except OSError as error:
                ctypes.set_errno(error.errno)
                return -1
            return real(*arguments)

        return call

    class Connection(sqlite3.Connection):
        def execute(self, statement, *values):
            if statement == "COMMIT":
                [synced] = super().execute("PRAGMA synchronous").fetchone()
                try:
                    before("journal" if synced >= 2 else "journal-unsynced")
                except OSError:
                    raise sqlite3.OperationalError("database or disk is full") from None
            return super().execute(statement, *values)

    connect = sqlite3.connect
    stand_ins = [
        *((os, name, from_os(name, getattr(os, name))) for name in _WRITING.split()),
        *((os, name, lambda *_, name=name: before(name)) for name in ("fsync", "sync")),
        (libc, "renameat2", from_libc("rename", libc.renameat2)),
        (libc, "syncfs", from_libc("sync", lambda _: 0)),
        (sqlite3, "connect", lambda *given, **more: connect(*given, factory=Connection, **more)),
    ]
    with ExitStack() as stack:
        for stand_in in stand_ins:
            stack.enter_context(patch.object(*stand_in))
        yield


class Fault:
    """Does `harm` at the calls numbered `first` to `last`, counted once it is `armed`."""

    def __init__(self, harm, first, last=None):
        self.armed = self.struck = False
        self._harm, self._first, self._last = harm, first, last or first
        self._calls = itertools.count(1)

    def __call__(self, name):
        if self.armed and self._first <= next(self._calls) <= self._last:
            self.struck = True
            self._harm()


def kill():
    os.kill(os.getpid(), signal.SIGKILL)


def disk_full():
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def killed_at(number, desk, work):
    """Do `work(editor)` in a process that dies at that call. False if it got to the end."""
    if (child := os.fork()) == 0:
        try:
            with watching(fault := Fault(kill, number)), desk.editor() as editor:
                fault.armed = True
                work(editor)
                os._exit(0)
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(1)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert status in (0, -signal.SIGKILL)
    return status != 0


if __name__ == "__main__":
    from mcphub.cli import main

    pattern, fault = sys.argv.pop(1), Fault(kill, int(sys.argv.pop(1)))
    fault.armed = True

    def before(name):
        if threading.current_thread().name == "mcphub-journal" and re.fullmatch(pattern, name):
            fault(name)

    with watching(before):
        main()
