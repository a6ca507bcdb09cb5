"""What the journal keeps, for how long, and what it does when it cannot."""

import os
import sqlite3
import struct
import time
from contextlib import closing

import pytest

from mcphub.changes.steps import SMALL
from mcphub.errors import HubError, ToolError
from mcphub.linux import ENABLED
from tests.changes.desk import LONG_AGO, Desk, put
from tests.changes.faults import watching

LARGE = b"x" * 400_000


def numbers(editor):
    return [change.number for change in editor.journal.changes()]


def test_changes_are_pruned_by_age(desk, monkeypatch):
    put(desk.root / "a", LARGE)
    now = time.time()
    with desk.editor() as editor, monkeypatch.context() as patch:
        for days in (31, 29):
            patch.setattr(time, "time", lambda days=days: now - days * 86400)
            desk.change(editor, [("append", "a", b"!")])
    with desk.editor() as editor:
        editor.tidy()
        assert (numbers(editor), len(desk.kept())) == ([2], 1)
        with pytest.raises(ToolError, match="no change c1; old ones are pruned"):
            desk.undo(editor, "c1")
        desk.undo(editor)
    assert (desk.root / "a").read_bytes() == LARGE + b"!"


def test_the_oldest_changes_are_pruned_by_size(memory):
    desk = Desk(memory / "home", memory / "root", max_size_mb=1)
    put(desk.root / "a", LARGE)
    with desk.editor() as editor:
        for _ in range(5):
            desk.change(editor, [("append", "a", b"!")])
            editor.tidy()
        assert (numbers(editor), len(desk.kept())) == ([5, 4], 2)


@pytest.mark.parametrize(
    ("calls", "message"),
    [
        ([[("write", "new", LARGE * 3)]], "writes 1.. MB"),
        ([[("delete", name) for name in "abc"]], "has to keep 1.. MB"),
        ([[("delete", name)] for name in "abc"], "has to keep 1.. MB"),
    ],
)
def test_a_change_too_large_to_undo_is_refused(memory, calls, message):
    desk = Desk(memory / "home", memory / "root", max_size_mb=1)
    for name in "abc":
        put(desk.root / name, LARGE)
    before = desk.state()
    with desk.editor() as editor, pytest.raises(ToolError, match=f"{message}.*journal.maxSizeMB"):
        desk.change(editor, *calls)
    assert (desk.state(), desk.kept()) == (before, [])


@pytest.mark.parametrize("size", [SMALL, 4 * SMALL], ids=["in the database", "as a file"])
def test_a_journal_with_no_room_refuses_and_works_again_later(site, size):
    """The kernel's limit on a file's size stands for a full disk."""
    resource = pytest.importorskip("resource")
    put(site.root / "a", old := os.urandom(size))
    os.link(site.root / "a", site.root / "twin")  # So that keeping it takes a copy.
    hub = site.serve("ums-writefile")
    limits = resource.prlimit(hub.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(hub.process.pid, resource.RLIMIT_FSIZE, (SMALL // 2, limits[1]))
    assert "Nothing was changed" in hub.error("ums-writefile", path="a", data="new")
    assert {path.name: path.read_bytes() for path in site.root.iterdir()} == {"a": old, "twin": old}
    resource.prlimit(hub.process.pid, resource.RLIMIT_FSIZE, limits)
    hub.call("ums-writefile", path="a", data="new")
    hub.call("undo")
    assert (site.root / "a").read_bytes() == old


def test_the_format_has_a_version_and_a_newer_one_is_left_alone(desk):
    with desk.editor() as editor:
        desk.change(editor, [("write", "a", b"new")])
    path = desk.home / "journal/journal.db"
    with closing(sqlite3.connect(path)) as database:
        assert database.execute("PRAGMA user_version").fetchone() == (1,)
        database.execute("PRAGMA user_version = 2")
    written = path.read_bytes()
    with pytest.raises(HubError, match="newer mcphub"):
        desk.editor()
    assert path.read_bytes() == written


def test_a_damaged_journal_is_one_clear_line(site):
    put(site.home / "journal/journal.db", b"not a database" * 100)
    done = site.run("changes")
    assert done.returncode == 1 and done.stderr.count("\n") == 1
    assert "move its folder away" in done.stderr


def test_a_tree_moves_to_another_file_system_and_back(memory, tmp_path):
    desk = Desk(tmp_path / "home", tmp_path / "root", memory)
    put(desk.root / "tree/in/a", LARGE, 0o751)
    (desk.root / "tree/link").symlink_to("in/a")
    os.utime(desk.root / "tree/in", ns=(LONG_AGO, LONG_AGO))
    before = desk.state()
    with desk.editor() as editor:
        desk.change(editor, [("move", "tree", str(memory / "tree"))])
        assert desk.state() == {(1, name): facts for (_, name), facts in before.items()}
        desk.undo(editor)
    assert desk.state() == before
    assert (desk.root / "tree/in").stat().st_mtime_ns == LONG_AGO


def test_an_old_version_does_not_change_through_another_name(desk):
    put(desk.root / "a", LARGE)
    os.link(desk.root / "a", desk.root / "twin")
    with desk.editor() as editor:
        desk.change(editor, [("write", "a", b"new")])
        (desk.root / "twin").write_bytes(b"later")
        desk.undo(editor)
    assert (desk.root / "a").read_bytes() == LARGE


@pytest.mark.skipif(not ENABLED, reason="needs Linux")
def test_an_edited_file_does_not_take_on_its_folders_default_acl(desk):
    put(desk.root / "a", mode=0o640)
    entries = [(1, 7, -1), (2, 7, 1234), (4, 5, -1), (16, 7, -1), (32, 0, -1)]
    acl = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)
    try:
        os.setxattr(desk.root, "system.posix_acl_default", acl)
    except OSError:
        pytest.skip("needs access control lists")
    with desk.editor() as editor:
        desk.change(editor, [("write", "a", b"new"), ("write", "b", b"new")])
    assert os.listxattr(desk.root / "a") == []
    assert os.listxattr(desk.root / "b") == ["system.posix_acl_access"]


@pytest.mark.parametrize("moment", ["journal", "write", "rename"])
def test_what_another_program_writes_during_a_commit_survives(desk, moment):
    for name in "ab":
        put(desk.root / name)
    seen = []

    def meddle(name):
        if name == moment and not seen:
            seen.append((desk.root / "b").write_bytes(b"theirs"))

    with watching(meddle), desk.editor() as editor, pytest.raises(ToolError, match="b has changed"):
        desk.change(editor, [("write", name, b"new") for name in "ab"])
    found = {path.name: path.read_bytes() for path in desk.root.iterdir()}
    assert found == {"a": b"old", "b": b"theirs"}
