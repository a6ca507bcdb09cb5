"""`undo`, `list_changes` and their commands, against real hubs."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.changes.desk import put
from tests.support import empty, snapshot, until

PLUGINS = ("ums-writefile", "ums-organize", "ums-delete")
SETTINGS = {
    "permissions": {"allowDeleteFiles": True},
    "clients": {"writer": {"tools": ["ums-writefile", "undo", "list_changes"]}},
}


@pytest.fixture(scope="module")
def shared(module_site):
    module_site.configure(**SETTINGS)
    return module_site.serve(*PLUGINS)


@pytest.fixture
def hub(shared):
    empty(shared.site.root)
    put(shared.site.root / "a", b"one\n", 0o755)
    return shared


@pytest.fixture
def root(hub):
    return hub.site.root


def write(hub, data, path="a", token=None):
    return hub.call("ums-writefile", token, path=path, data=data)["change"]


def test_undo_twice_goes_back_two_changes_and_undoing_an_undo_redoes(hub, root):
    before = snapshot(root)
    first, second = write(hub, "two\n"), write(hub, "three\n")
    assert hub.call("undo")["undone"] == second
    undo = hub.call("undo")
    assert (undo["undone"], snapshot(root)) == (first, before)
    assert f"undone already, by {undo['change']}" in hub.error("undo", change=first)
    hub.call("undo", change=undo["change"])
    assert (root / "a").read_text() == "two\n"
    hub.call("undo", change=first)
    assert snapshot(root) == before


def test_a_dry_run_shows_the_diff_and_changes_nothing(hub, root):
    change = write(hub, "two\n")
    assert "-two\n+one\n" in hub.call("undo", dry_run=True)["diff"]
    assert "-two\n+one\n" in hub.site.run("undo", "--dry-run").stdout
    assert hub.call("list_changes", limit=1)["changes"][0]["change"] == change
    assert (root / "a").read_text() == "two\n"


@pytest.mark.parametrize(
    ("tool", "arguments", "later"),
    [
        ("ums-writefile", {"path": "a", "data": "two\n"}, "a"),
        ("ums-writefile", {"path": "new/b", "data": "two\n"}, "new/c"),
        ("delete_file", {"path": "a"}, "a"),
        ("move_file", {"source": "a", "destination": "b"}, "a"),
        ("move_file", {"source": "a", "destination": "b"}, "b"),
    ],
)
def test_undo_refuses_over_later_work_and_names_the_file(hub, root, tool, arguments, later):
    hub.call(tool, **arguments)
    (root / later).write_text("own\n")
    before = snapshot(root)
    for dry_run in (True, False):
        assert f": {later} has " in hub.error("undo", dry_run=dry_run)
    assert snapshot(root) == before


def test_an_undo_that_is_refused_half_way_puts_all_back(hub, root):
    steps = [{"tool": "ums-writefile", "args": {"path": p, "data": p}} for p in "abb"]
    hub.call("run_operation", steps=steps)
    (root / "a").write_text("own")
    before = snapshot(root)
    assert "a has changed" in hub.error("undo")
    assert snapshot(root) == before


def test_a_later_chmod_is_kept(hub, root):
    write(hub, "two\n")
    (root / "a").chmod(0o600)
    hub.call("undo")
    assert ((root / "a").read_text(), (root / "a").stat().st_mode & 0o777) == ("one\n", 0o600)


def test_a_client_sees_and_undoes_only_what_it_could_do(hub, root):
    token = hub.site.run("token", "writer").stdout.strip()
    until(lambda: hub.http("POST", "/mcp", {}, token=token)[0] != 401)
    assert "no change of yours" in hub.error("undo", token)
    own, other = write(hub, "b", "b", token), write(hub, "c", "c")
    deletion = hub.call("delete_file", path="a")["change"]
    listed = hub.call("list_changes", token, limit=2)["changes"]
    assert [each["change"] for each in listed] == [other, own]
    assert "may not use delete_file" in hub.error("undo", token, change=deletion)
    assert "may not use delete_file" in hub.error("undo", token, change=hub.call("undo")["change"])
    assert hub.call("undo", token)["undone"] == own
    hub.call("undo", token, change=other)
    assert set(snapshot(root)) == {"a"}


def test_todays_settings_bind_a_client_and_not_the_owner(hub, root):
    change, site = write(hub, "two\n"), hub.site
    for option, message in [
        ("--deny=allowWriteFiles", "allowWriteFiles"),
        (f"--root={site.user}", "outside the sandbox"),
    ]:
        done = site.run("call", "undo", f"change={change}", option, only=PLUGINS[:2])
        assert done.returncode == 1 and message in done.stdout + done.stderr
    assert site.run("undo", change, f"--root={site.user}").stdout.startswith(f"Undid {change}.")
    assert (root / "a").read_text() == "one\n"


def test_changes_are_listed_in_pages_and_shown_with_diffs(hub):
    made = [write(hub, f"{number}\n") for number in range(3)]
    page = hub.call("list_changes", limit=2)
    assert [each["change"] for each in page["changes"]] == made[:0:-1]
    assert f"before={made[1]}" in page["note"]
    assert hub.call("list_changes", before=made[1])["changes"][0]["change"] == made[0]
    assert "-one\n+0\n" in hub.site.run("changes", made[0]).stdout
    [last] = json.loads(hub.site.run("changes", "-n1", "--json").stdout)
    assert (last["tool"], last["plan"]) == ("ums-writefile", [{"action": "modify", "path": "a"}])
    assert "looks like c12" in hub.error("undo", change="last")


def test_hubs_on_one_home_lose_no_write_and_undo_each_others_after_a_kill(hub, root):
    before, other = snapshot(root), hub.site.serve("ums-writefile")

    def append(number):
        arguments = {"path": "a", "data": f"{number}\n", "append": True}
        return (hub, other)[number % 2].call("ums-writefile", **arguments)["change"]

    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(append, range(20)))) == 20
    assert sorted((root / "a").read_text().split()) == sorted(["one", *map(str, range(20))])
    other.process.kill()
    restarted = hub.site.serve("ums-writefile")
    for number in range(20):
        (hub, restarted)[number % 2].call("undo")
    assert snapshot(root) == before
