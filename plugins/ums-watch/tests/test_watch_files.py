import os
import shutil
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from mcphub import ToolError
from mcphub.testing import Harness


class Watch:
    """Follows one cursor, as a client does."""

    def __init__(self, hub, **arguments):
        self.hub, self.arguments = hub, arguments
        self.result = hub.call("watch_files", **arguments)
        assert self.result["events"] == []

    def __call__(self, **more):
        cursor = self.result["cursor"]
        self.result = self.hub.call("watch_files", cursor=cursor, **self.arguments, **more)
        return [(event["type"], event["path"]) for event in self.result["events"]]


@pytest.fixture(scope="module")
def hub(tmp_path_factory):
    root = tmp_path_factory.mktemp("watch") / "root"
    root.mkdir()
    with Harness("ums-watch", "ums-writefile", roots=[root]) as hub:
        yield hub


@pytest.fixture
def folder(hub):
    """`w` in the root, holding `old.txt`."""
    shutil.rmtree(hub.root / "w", ignore_errors=True)
    (hub.root / "w").mkdir()
    (hub.root / "w/old.txt").write_text("old")
    return hub.root / "w"


def limited(root, **limits):
    return Harness("ums-watch", roots=[root], settings={"plugins": {"ums-watch": limits}})


def test_what_happens_between_calls_is_reported_once(hub, folder):
    (folder / "gone.txt").touch()
    watch = Watch(hub, path="w")
    first = watch.result["cursor"]
    (folder / "a/b").mkdir(parents=True)
    (folder / "a/b/new.txt").touch()
    (folder / "old.txt").write_text("new")
    (folder / "gone.txt").unlink()
    assert watch() == [
        ("created", "w/a"),
        ("created", "w/a/b"),
        ("created", "w/a/b/new.txt"),
        ("deleted", "w/gone.txt"),
        ("changed", "w/old.txt"),
    ]
    assert hub.call("watch_files", cursor=first) == watch.result  # For an answer that got lost.
    assert watch() == []
    assert "lost" not in watch.result


def test_a_file_that_came_and_went(hub, folder):
    watch = Watch(hub)
    for name in ("w/brief.txt", "~lock"):
        (hub.root / name).touch()
        (hub.root / name).unlink()
    events = []
    while len(events) < 4 and (more := watch(wait_seconds=20)):
        events += more
    paths = ("./~lock", "w/brief.txt")
    assert sorted(events) == [(kind, path) for kind in ("created", "deleted") for path in paths]


def test_the_hubs_own_writes(hub, folder):
    watch = Watch(hub, path="w")
    hub.call("ums-writefile", path="w/old.txt", data="new")
    assert watch() == [("changed", "w/old.txt")]
    hub.call("undo")
    assert watch() == [("changed", "w/old.txt")]
    assert watch() == []


def test_hidden_temporary_and_outside_paths_never_appear(hub, folder):
    outside = hub.root.parent / "outside"
    outside.mkdir()
    (folder / "link").symlink_to(outside)
    (folder / ".ssh").mkdir()
    watch = Watch(hub)
    for name in (".env", ".ssh/config", ".mcphub-1", "link/secret"):
        (folder / name).touch()
        assert watch() == []
        (folder / name).unlink()
        (folder / name).touch()
        (folder / name).unlink()
        assert watch() == []
    for path in ("w/link", "..", str(outside), "w/.ssh"):
        with pytest.raises(ToolError, match=r"outside the sandbox|hidden"):
            hub.call("watch_files", path=path)
        with pytest.raises(ToolError, match=r"outside the sandbox|hidden"):
            hub.call("watch_files", cursor=f"00000000:0:{path}")


def test_a_glob_and_a_single_file(hub, folder):
    by_glob, single = Watch(hub, path="w", glob="*.py"), Watch(hub, path="w/old.txt")
    (folder / "src").mkdir()
    (folder / "src/A.PY").touch()
    (folder / "old.txt").unlink()
    assert by_glob() == [("created", "w/src/A.PY")]
    assert single() == [("deleted", "w/old.txt")]
    (folder / "old.txt").touch()
    assert single() == [("created", "w/old.txt")]


def test_a_name_that_is_not_unicode_costs_no_other_event(hub, folder):
    watch = Watch(hub, path="w")
    (folder / os.fsdecode(b"caf\xe9")).touch()
    (folder / "old.txt").write_text("new")
    assert [kind for kind, _ in watch()] == ["created", "changed"]


def test_waiting_ends_with_an_event_or_in_time(hub, folder):
    watch = Watch(hub, path="w", glob="*.csv")
    assert watch(wait_seconds=0.1) == []
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(watch, wait_seconds=50)
        Watch(hub, path="w")  # Other calls go on meanwhile.
        (folder / "other.txt").touch()
        (folder / "data.csv").touch()
        assert waiting.result() == [("created", "w/data.csv")]


def test_many_events_come_in_pages(hub, folder):
    watch = Watch(hub, path="w")
    for number in range(700):
        (folder / f"{number:03}").touch()
    events = watch()
    assert (len(events), watch.result["more"]) == (500, True)
    assert events + watch() == [("created", f"w/{number:03}") for number in range(700)]


def test_a_restart_is_reported_and_watching_goes_on(hub, folder):
    watch = Watch(hub, path="w")
    with limited(hub.root) as watch.hub:
        assert (watch(wait_seconds=50), watch.result["lost"]) == ([], True)
        (folder / "new.txt").touch()
        assert watch() == [("created", "w/new.txt")]
        assert "lost" not in watch.result


def test_limits(tmp_path):
    for name in "abc":
        (tmp_path / name).mkdir()
    with limited(tmp_path, maxWatchers=2, maxEvents=3, maxFiles=6) as hub:
        a, b = Watch(hub, path="a"), Watch(hub, path="b")
        for number in range(5):
            (tmp_path / f"a/{number}").touch()
        assert (a()[-1], a.result["lost"]) == (("created", "a/4"), True)
        Watch(hub, path="c")  # Takes the place of the one that was used longest ago.
        assert (a(), "lost" in a.result) == ([], False)
        assert (b(), b.result["lost"]) == ([], True)
        with pytest.raises(ToolError, match="more than 6 files"):
            hub.call("watch_files")


def test_an_idle_watcher_ends(tmp_path):
    with limited(tmp_path, idleSeconds=0.05) as hub:
        watch, deadline = Watch(hub), time.monotonic() + 20
        while "lost" not in watch.result and time.monotonic() < deadline:
            time.sleep(0.2)
            watch()
        assert "idle" in watch.result["reason"]


def test_bad_arguments(hub, folder):
    with pytest.raises(ToolError, match="not a cursor"):
        hub.call("watch_files", cursor="0")
    with pytest.raises(ToolError, match="does not exist"):
        hub.call("watch_files", path="nowhere")
    with pytest.raises(ToolError, match="cursor is for w"):
        hub.call("watch_files", path=".", cursor=Watch(hub, path="w").result["cursor"])
