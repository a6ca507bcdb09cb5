"""The hub's editor on scratch folders, fed by real change sets, with no worker in between."""

import errno
import os
import stat
import time
from contextlib import closing
from pathlib import Path

from mcphub.changes import history
from mcphub.changes.editor import Batch, Editor
from mcphub.changes.journal import About
from mcphub.changes.planning import Proposed
from mcphub.config.settings import JournalSetting
from mcphub.files.changeset import ChangeSet
from mcphub.files.reading import Files
from mcphub.files.sandbox import Root, Rules, Sandbox
from mcphub.linux import ENABLED
from mcphub.permissions import FILES
from tests.support import snapshot

LONG_AGO = 1_500_000_000_123_456_789


def put(path, data=b"old", mode=0o644, xattr=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    try:
        if xattr and ENABLED:
            os.setxattr(path, "user.note", xattr)
    except OSError as error:
        assert error.errno == errno.ENOTSUP
    path.chmod(mode)
    os.utime(path, ns=(LONG_AGO, LONG_AGO))


class Desk:
    """An edit is a method of `ChangeSet` with its arguments, as in `("move", "a", "b")`."""

    def __init__(self, home, *roots, **settings):
        self.home, self.roots, self.root = home, roots, roots[0]
        for folder in (home, *roots):
            folder.mkdir(parents=True, exist_ok=True)
        self.sandbox = Sandbox(Rules(tuple(Root(str(root)) for root in roots)))
        self.settings = JournalSetting(**settings)

    def editor(self):
        """For a `with` block, which is the life of one hub."""
        return closing(Editor(self.home, lambda: self.settings))

    def propose(self, edits):
        changes = ChangeSet(Files(self.sandbox, FILES), str(self.home))
        for action, *arguments in edits:
            if action == "append":
                changes.write(*arguments, append=True)
            else:
                getattr(changes, action)(*arguments)
        return Proposed(changes.finish(), str(self.home), FILES, time.time())

    def change(self, editor, *calls):
        """One call's edits, or an operation of several calls. Returns the change's id."""
        batch = Batch(About("test", "test"))
        try:
            for edits in calls:
                editor.apply(self.propose(edits), self.sandbox, batch, last=len(calls) == 1)
            if len(calls) > 1:
                editor.finish(batch)
        finally:
            editor.abort(batch)
        return history.change_id(batch.number)

    def undo(self, editor, given=None):
        change = history.to_undo(editor.journal, given, lambda _: True)
        batch = Batch(About("test", "undo", undoes=change.number, reverts=not change.about.reverts))
        editor.undo(change, self.sandbox, batch)
        return history.change_id(batch.number)

    def state(self, times=True):
        """The roots' snapshots, with owners and xattrs."""
        found = {}
        for number, root in enumerate(self.roots):
            for name, facts in snapshot(root, times).items():
                path = Path(root, name)
                status = path.lstat()
                names = () if stat.S_ISLNK(status.st_mode) else os.listxattr(path)
                xattrs = {each: os.getxattr(path, each) for each in names}
                found[number, name] = (*facts, status.st_uid, status.st_gid, xattrs)
        return found

    def kept(self):
        return os.listdir(self.home / "journal" / "files")
