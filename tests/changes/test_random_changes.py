"""Random changes to random trees are undone, redone and rolled back exactly."""

import os
import tempfile
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from mcphub.changes.editor import Batch
from mcphub.changes.journal import About
from mcphub.changes.steps import SMALL
from mcphub.codec import portable
from mcphub.errors import ToolError
from tests.changes.desk import LONG_AGO, Desk, put
from tests.changes.faults import watching

NAMES = ["a", "b", "é 中", os.fsdecode(b"\xff")]
paths = st.lists(st.sampled_from(NAMES), min_size=1, max_size=3).map("/".join)
contents = st.binary(max_size=8) | st.just(b"x" * (SMALL + 1))
modes = st.sampled_from([0o644, 0o600, 0o755, 0o4755, 0o444])
kinds = st.sampled_from(["file", "file", "file", "link", "hard link", "folder"])
trees = st.lists(st.tuples(paths, kinds, contents, modes), min_size=4, max_size=20)
actions = st.sampled_from(["write", "append", "mkdir", "move", "move", "delete"])


def grow(root, tree):
    last = None
    for name, kind, data, mode in tree:
        path = root / name
        if os.path.lexists(path) or any(up.is_symlink() or up.is_file() for up in path.parents):
            continue
        path.parent.mkdir(parents=True, exist_ok=True)
        if kind == "link":
            path.symlink_to(NAMES[len(data) % 2])
            os.utime(path, ns=(LONG_AGO, LONG_AGO), follow_symlinks=False)
        elif kind == "folder":
            path.mkdir(mode | 0o700)
        elif kind == "hard link" and last:
            path.hardlink_to(last)
        else:
            put(last := path, data, mode, data[:3])


def draw_edits(data, desk):
    """Edits of what is there and of what is not, in either root."""
    fresh = st.tuples(st.sampled_from(desk.roots), paths).map(lambda pair: pair[0] / pair[1])
    there = [desk.roots[number] / name for number, name in sorted(desk.state())]
    existing = st.sampled_from(there) if there else fresh
    edits = []
    for action in data.draw(st.lists(actions, min_size=1, max_size=3)):
        places = {"mkdir": [fresh], "delete": [existing], "move": [existing, fresh]}
        words = [portable(str(data.draw(each))) for each in places.get(action, [existing | fresh])]
        edits.append((action, *words, *([] if action in places else [data.draw(contents)])))
    return edits


@settings(max_examples=60)
@given(near=trees, far=trees, data=st.data())
def test_random_changes_are_undone_to_the_identical_tree(memory, tmp_path, near, far, data):
    with (
        tempfile.TemporaryDirectory(dir=memory) as here,
        tempfile.TemporaryDirectory(dir=tmp_path) as there,
        watching(lambda _: None),
    ):
        desk = Desk(Path(here, "home"), Path(here, "root"), Path(there))
        grow(desk.root, near)
        grow(desk.roots[1], far)
        states = [desk.state()]
        with desk.editor() as editor:
            for calls in data.draw(st.lists(st.integers(1, 6), min_size=1, max_size=4)):
                batch = Batch(About("test", "test"))
                for _ in range(calls):
                    edits, before = draw_edits(data, desk), desk.state()
                    try:
                        editor.apply(desk.propose(edits), desk.sandbox, batch, last=False)
                    except ToolError:
                        assert not batch.ended and desk.state() == before
                if batch.number and data.draw(st.integers(0, 3)) < 3:
                    editor.finish(batch)
                    states.append(desk.state())
                else:
                    editor.abort(batch)
                    assert (batch.left, desk.state()) == ([], states[-1])
        with desk.editor() as editor:
            undoes = []
            for state in reversed(states[:-1]):
                undoes.append(desk.undo(editor))
                assert desk.state() == state
            for state in states[1:]:
                desk.undo(editor, undoes.pop())
                assert desk.state() == state
