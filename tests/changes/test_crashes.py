"""A kill or a write error at every step leaves the tree wholly old or wholly new."""

import itertools
import math
import re
import shutil
import signal
import subprocess
import sys

import pytest

from mcphub.changes.editor import Batch, Editor, Overtaken
from mcphub.changes.journal import About
from mcphub.changes.steps import SMALL
from mcphub.errors import ToolError
from tests.changes.desk import Desk, put
from tests.changes.faults import Fault, disk_full, killed_at, watching
from tests.support import REPOSITORY, snapshot

FEW = [("write", "a", b"new"), ("append", "large", b"!"), ("write", "x/y/c", b"c"), ("delete", "b")]
MANY = [*FEW, ("delete", "tree"), ("move", "folder", "x/folder"), ("move", "link", "link2")]
OPERATION = [
    [("write", "a", b"first")],
    [("mkdir", "x")],
    [("write", "x/c", b"c"), ("move", "a", "x/a")],
    [("move", "x", "z")],
    [("write", "z/a", b"second"), ("write", "a", b"third")],
    [("delete", "z/c"), ("delete", "b")],
    [("mkdir", "b")],
]
SCENARIOS = {
    "one file": [[("write", "a", b"new")]],
    "one move": [[("move", "folder", "moved")]],
    "few files": [FEW],
    "many files": [MANY],
    "across file systems": [[("move", "tree", "{far}/tree"), ("write", "{far}/d", b"new")]],
    "operation": OPERATION,
    "undo": [MANY],
    "undo of an operation": OPERATION,
}


class Scenario:
    def __init__(self, name, memory, tmp_path):
        self.name, self._undoes = name, name.startswith("undo")
        self._folders = memory / "home", memory / "root", tmp_path / "far"
        self._calls = [
            [[w.format(far=self._folders[2]) if isinstance(w, str) else w for w in e] for e in call]
            for call in SCENARIOS[name]
        ]
        self.reset()
        with watching(lambda _: None), self.desk.editor() as editor:
            self.work(editor)
        self._new = self.desk.state(times=False)
        assert self._new != self._old_without_times

    def reset(self):
        for folder in self._folders:
            shutil.rmtree(folder, ignore_errors=True)
        self.desk = desk = Desk(*self._folders)
        put(desk.root / "a", b"a", 0o755, b"note")
        put(desk.root / "large", b"l" * (SMALL + 1))
        for path in (*(desk.root / n for n in ("b", "folder/f", "tree/in/g")), desk.roots[1] / "d"):
            put(path)
        (desk.root / "link").symlink_to("a")
        (desk.root / "tree/link").symlink_to("nowhere")
        (desk.root / "tree/in").chmod(0o750)
        if self._undoes:
            with desk.editor() as editor:
                desk.change(editor, *self._calls)
        self.old, self._old_without_times = desk.state(), desk.state(times=False)

    def work(self, editor):
        return self.desk.undo(editor) if self._undoes else self.desk.change(editor, *self._calls)

    def outcome(self):
        """After a restart, the journal and the tree must agree, and a change must be undoable."""
        desk = self.desk
        with watching(lambda _: None), desk.editor() as editor:
            editor.recover()
            assert editor.recover() == []
            made = list(editor.journal.changes())[: -1 if self._undoes else None]
            if made:
                assert desk.state(times=False) == self._new
                desk.undo(editor, f"c{made[0].number}")
            else:
                assert self._undoes or desk.kept() == []
        assert desk.state() == self.old
        return "new" if made else "old"


@pytest.fixture(params=SCENARIOS)
def scenario(request, memory, tmp_path):
    return Scenario(request.param, memory, tmp_path)


def test_a_kill_at_every_step(scenario):
    outcomes = []
    for number in itertools.count(1):
        scenario.reset()
        killed = killed_at(number, scenario.desk, scenario.work)
        if killed:  # The first restart dies too, at a step that differs from case to case.
            killed_at(1 + number * 7 % 11, scenario.desk, Editor.recover)
        outcomes.append(scenario.outcome())
        if not killed:
            break
    assert re.fullmatch("(old){3,}(new)+", "".join(outcomes))


def test_a_kill_at_every_step_of_recovery(scenario):
    """The change dies just before its commit, when there is most to take back."""
    scenario.reset()
    calls = []
    with watching(calls.append), scenario.desk.editor() as editor:
        calls.clear()
        scenario.work(editor)
        last = len(calls)
    outcomes = set()
    for number in itertools.count(1):
        scenario.reset()
        assert killed_at(last, scenario.desk, scenario.work)
        assert scenario.desk.state() != scenario.old
        killed = killed_at(number, scenario.desk, Editor.recover)
        outcomes.add(scenario.outcome())
        if not killed:
            break
    assert number > 2 and outcomes == {"new" if scenario.name.startswith("one") else "old"}


@pytest.mark.parametrize("lasting", [False, True], ids=["once", "from then on"])
def test_a_write_error_at_every_step(scenario, lasting):
    failures = 0
    for number in itertools.count(1):
        scenario.reset()
        fault, error = Fault(disk_full, number, math.inf if lasting else number), ""
        with watching(fault), scenario.desk.editor() as editor:
            fault.armed = True
            try:
                scenario.work(editor)
            except (ToolError, OSError) as failed:  # An OSError is the test's own spool's.
                error = str(failed)
            fault.armed = False
            if "so did taking it back" in error:
                assert lasting
                editor.recover()
            assert not error or scenario.desk.state() == scenario.old, error
        assert scenario.outcome() == ("old" if error else "new")
        failures += bool(error)
        if not fault.struck:
            break
    assert failures >= 3


def test_recovery_keeps_what_was_written_after_the_crash(desk):
    for name in "abc":
        put(desk.root / name)
    edits = [("write", name, b"new") for name in "abc"]
    for number in itertools.count(1):
        assert killed_at(number, desk, lambda editor: desk.change(editor, edits))
        if (desk.root / "b").read_bytes() == b"new":
            break
        with desk.editor() as editor:
            editor.recover()
    (desk.root / "a").write_bytes(b"by hand")
    with desk.editor() as editor:
        editor.recover()
        [left] = editor.journal.changes()
        [step] = editor.journal.steps(left.number)
        assert left.about.remnant and editor.journal.version(step).old == b"old"
    found = {path.name: path.read_bytes() for path in desk.root.iterdir()}
    assert found == {"a": b"by hand", "b": b"old", "c": b"old"}


def test_a_call_that_planned_on_what_is_then_rolled_back_can_plan_again(desk):
    put(desk.root / "a")
    with desk.editor() as first, desk.editor() as second:
        operation, call = Batch(About("test", "test")), Batch(About("test", "test"))
        first.apply(desk.propose([("write", "a", b"1")]), desk.sandbox, operation, last=False)
        proposed = desk.propose([("append", "a", b"2")])
        first.abort(operation)
        with pytest.raises(Overtaken):
            second.apply(proposed, desk.sandbox, call, last=True)


@pytest.mark.parametrize("count", [1, 3, 20])
def test_each_stage_is_synced_before_the_next(desk, count):
    """What a power cut needs: the record, then the new files, then their names."""
    for number in range(count):
        put(desk.root / str(number))
    calls, edits = [], [("write", str(number), b"new") for number in range(count)]
    with watching(calls.append), desk.editor() as editor:
        desk.change(editor, edits)
        desk.change(editor, edits)
    seen = " ".join(call for call in calls if re.match("journal|write|f?sync|rename", call))
    staged = f"(write fsync ){{{count}}}" if count < 20 else "(write )+sync "
    mark = "journal-unsynced" if count == 1 else "journal"  # Recovery keeps one step without it.
    assert re.fullmatch(f"(journal {staged}(rename ){{{count}}}f?sync {mark} ?){{2}}", seen)


def test_a_real_hub_killed_in_a_commit_and_then_in_recovery(site):
    for number in range(12):
        put(site.root / f"{number}.txt")
    before = snapshot(site.root)

    def killed(count, *arguments):
        command = [sys.executable, "-m", "tests.changes.faults", "rename", str(count), *arguments]
        done = subprocess.run(command, env=site.env, cwd=REPOSITORY, capture_output=True)
        assert done.returncode == -signal.SIGKILL, done.stderr
        return sum(path.read_text() == "new" for path in site.root.glob("*.txt"))

    assert killed(8, "call", "replace_text", "search=old", "replace=new", "--only=ums-replace") == 7
    assert killed(4, "changes") == 4
    hub = site.serve("ums-replace")
    assert snapshot(site.root) == before
    assert hub.call("list_changes") == {"changes": []}
