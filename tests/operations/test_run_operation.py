"""`run_operation` and `mcphub run`, against real hubs."""

import json
import re
import signal
import subprocess
import uuid

import pytest

from mcphub.testing import Harness
from tests.support import REPOSITORY, Site, empty, snapshot, until

PROBE = '''
from mcphub import Context, Permission, hookimpl, tool

@tool(needs=[Permission.NETWORK])
def notify() -> dict:
    """Stands for a tool that acts outside."""
    return {"sent": True}

@tool(needs=[Permission.READ])
def wait_for(ctx: Context, path: str) -> None:
    """Wait until a file exists."""
    import os
    while not os.path.exists(path):
        ctx.wait(0.01)

@hookimpl
def mcphub_tools(settings):
    return [notify, wait_for]
'''
PLUGINS = ("probe", "ums-readfile", "ums-writefile", "ums-search", "ums-replace", "ums-organize")
SETTINGS = {
    "permissions": {"allowNetworkAccess": True},
    "tools": {"organize_files": "off"},
    "clients": {"narrow": {"tools": ["run_operation", "ums-writefile"]}},
    "limits": {"resultCharacters": 5000, "requestMB": 1},
}


def write(path, data="new", **more):
    return {"tool": "ums-writefile", "args": {"path": path, "data": data}, **more}


def read(path, id="read"):
    return {"id": id, "tool": "ums-readfile", "args": {"path": path}}


def documented(number):
    page = (REPOSITORY / "docs/operations.md").read_text()
    return json.loads(re.findall(r"```json\n(.*?)```", page, re.S)[number])


def logged_calls(hub):
    """The tools called so far. The log is written late, so this waits for a call of its own."""
    hub.result("ums-readfile", path=(mark := uuid.uuid4().hex))
    until(lambda: [mark] in [call.get("paths") for call in hub.site.log("call")])
    return [call["tool"] for call in hub.site.log("call")]


@pytest.fixture(scope="module")
def shared(module_site):
    module_site.install("probe", PROBE)
    module_site.configure(**SETTINGS)
    return module_site.serve(*PLUGINS)


@pytest.fixture
def hub(shared):
    empty(shared.site.root)
    (shared.site.root / "a.txt").write_text("error at http://a\n")
    (shared.site.root / "b.txt").write_text("fine at http://b\n")
    return shared


@pytest.fixture
def root(hub):
    return hub.site.root


def test_the_documented_operation_is_one_change_that_one_undo_reverts(hub, root):
    for number in range(150):
        (root / f"{number}.log").write_text("error http://x\n")
    before = snapshot(root)
    done = hub.call("run_operation", **documented(0), metadata={"ticket": 7})
    assert {path.read_text() for path in root.glob("*.log")} == {"error https://x\n"}
    assert (root / "b.txt").read_text() == "fine at http://b\n"
    assert (done["status"], done["metadata"]) == ("done", {"ticket": 7})
    assert done["steps"][1]["items"] == 151
    assert "not shown" in done["steps"][1]["left_out"]
    assert len(json.dumps(done, separators=",:")) <= 5000
    [listed] = hub.call("list_changes", limit=1)["changes"]
    assert (listed["change"], listed["title"]) == (done["change"], "upgrade-links")
    hub.call("undo")
    assert snapshot(root) == before


def test_steps_see_earlier_changes_and_a_failure_rolls_all_back(hub, root):
    before = snapshot(root)
    steps = [
        write("deep/er/c.txt", id="make"),
        {"id": "tell", "tool": "notify"},
        {"tool": "move_file", "args": {"source": "deep", "destination": "moved"}},
        read("moved/er/c.txt"),
        write("a.txt", {"$from": "read.text"}),
        read("missing.txt", "lost"),
        write("never.txt"),
    ]
    result = hub.result("run_operation", name="x", steps=steps)
    report, message = result["structuredContent"], result["content"][0]["text"]
    assert result["isError"] and snapshot(root) == before
    assert [step["status"] for step in report["steps"]] == [
        *("rolled back", "done", "rolled back", "done", "rolled back", "failed", "not run")
    ]
    assert (report["change"], report["not_rolled_back"]) == (None, ["tell"])
    assert "Step 'lost' failed: missing.txt does not exist" in message
    assert "cannot be undone: tell" in message


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ({"tool": "ums-writefil"}, "Did you mean 'ums-writefile'"),
        ({"tool": "organize_files", "args": {"by": "extension"}}, "is off"),
        ({"tool": "undo"}, "cannot be a step"),
        ({"tool": "run_operation"}, "cannot be a step"),
        ({"tool": "ums-readfile"}, "needs the argument path"),
        ({"tool": "ums-readfile", "args": {"pth": "a"}}, "Did you mean 'path'"),
        (write({"$from": "frist.path"}), "Did you mean 'first'"),
        (write({"$from": "item.path"}), "refers to 'item'"),
        (write({"$from": "me.path"}, id="me"), "refers to 'me'"),
        (write("x", for_each="first.["), "not valid JMESPath"),
        (write("x", id="first"), "id is taken"),
    ],
)
def test_a_mistake_in_a_later_step_is_found_before_any_runs(hub, step, message):
    before = logged_calls(hub)
    error = hub.error("run_operation", name="x", steps=[{"id": "first", "tool": "notify"}, step])
    assert message in error and "No step has run" in error
    assert logged_calls(hub)[len(before) :] == ["run_operation", "ums-readfile"]


def test_a_reference_that_finds_nothing_never_becomes_a_default(hub, root):
    operation, before = documented(0), snapshot(root)
    operation["steps"][1]["args"]["path"] = {"$from": "item.pth"}
    assert "'item.pth' found nothing. item has path" in hub.error("run_operation", **operation)
    operation["steps"][1]["for_each"] = "find.total"
    assert "must give a list" in hub.error("run_operation", **operation)
    assert snapshot(root) == before


def test_a_step_has_the_callers_rights(hub):
    token = hub.site.run("token", "narrow").stdout.strip()
    until(lambda: hub.http("POST", "/mcp", {}, token=token)[0] != 401)
    assert "may not use ums-readfile" in hub.error("run_operation", token, steps=[read("a.txt")])
    assert hub.call("run_operation", token, steps=[write("c.txt")])["change"]
    assert hub.call("list_changes", limit=1)["changes"][0]["client"] == "narrow"


def test_steps_pass_whole_results_or_fail(hub, root):
    copy = [read("long.txt"), write("copy.txt", {"$from": "read.text"})]
    (root / "long.txt").write_text(text := "a line of text\n" * 20_000)
    assert "too long to show" in hub.call("run_operation", steps=copy)["steps"][0]["left_out"]
    assert (root / "copy.txt").read_text() == text
    (root / "long.txt").write_text(text * 5)
    assert "too large to pass on whole" in hub.error("run_operation", steps=copy)
    assert (root / "copy.txt").read_text() == text


def test_a_dry_run_changes_nothing_and_says_what_it_cannot_know(hub, root):
    before = snapshot(root)
    steps = [*documented(0)["steps"], write("c.txt"), {"tool": "notify"}, write("d.txt")]
    shown = hub.call("run_operation", steps=steps, dry_run=True)
    statuses = [step["status"] for step in shown["steps"]]
    assert statuses == ["done", "done", "estimated", "not run", "not run"]
    assert "+error at https://a" in shown["steps"][1]["results"][0]["diff"]
    assert "ends before the step 'step4'" in shown["note"]
    later = hub.call("run_operation", steps=[write("c.txt"), read("c.txt")], dry_run=True)
    assert [step["status"] for step in later["steps"]] == ["done", "not run"]
    assert (shown["change"], snapshot(root)) == (None, before)


def start_and_pause(site, *last, interrupts="default"):
    """`mcphub run` in a process of its own, paused after its first changes."""
    pause = {"tool": "wait_for", "args": {"path": str(site.root / "go")}}
    steps = [write("a.txt"), write("b.txt"), write("new/c.txt"), pause, *last]
    (site.folder / "op.json").write_text(json.dumps({"steps": steps}))
    command = site.command("run", site.folder / "op.json", only=PLUGINS[:3])
    command = ["env", f"--{interrupts}-signal=INT", *command]
    process = subprocess.Popen(command, env=site.env, stdout=subprocess.PIPE, text=True)
    until((site.root / "new/c.txt").exists)
    return process


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_cancellation_or_a_crash_rolls_back(hub, root, ending):
    before = snapshot(root)
    # A shell's background job ignores SIGINT, and SIGTERM must still end it.
    interrupts = "default" if ending == signal.SIGINT else "ignore"
    with start_and_pause(hub.site, interrupts=interrupts) as process:
        process.send_signal(ending)
    if ending == signal.SIGKILL:
        assert snapshot(root) != before
        hub.site.run("changes")
    assert process.returncode and snapshot(root) == before


def test_a_roll_back_keeps_what_others_did_meanwhile(hub, root):
    with start_and_pause(hub.site, read("missing")) as process:
        hub.call("ums-writefile", path="other.txt", data="another hub")
        (root / "a.txt").write_text("an editor")
        (root / "new/mine.txt").write_text("an editor")
        (root / "go").touch()
        assert sorted(json.load(process.stdout)["left"]) == ["a.txt", "new"]
    assert set(snapshot(root)) == {"a.txt", "b.txt", "go", "new", "new/mine.txt", "other.txt"}
    assert (root / "a.txt").read_text() == "an editor"
    assert (root / "b.txt").read_text() == "fine at http://b\n"


def test_a_saved_operation_runs_by_name_with_inputs(hub, root):
    site, file = hub.site, hub.site.folder / "any name.json"
    file.write_text("// Mine.\r\n" + json.dumps(documented(1)), encoding="utf-8-sig")
    assert site.run("run", file, "--save").stdout.startswith("Saved rename-word.")
    assert json.loads((site.home / "operations/rename-word.json").read_text())["version"] == 1
    assert 'rename-word old=... new=... [folder="."]' in site.run("run", "--list").stdout
    done = site.run("run", "rename-word", "old=error", "new=404", only=["ums-replace"])
    assert json.loads(done.stdout)["status"] == "done"
    assert (root / "a.txt").read_text() == "404 at http://a\n"
    hub.call("run_operation", name="rename-word", inputs={"old": "404", "new": "ok"})
    assert (root / "a.txt").read_text() == "ok at http://a\n"
    assert "Missing input 'new'" in hub.error(
        "run_operation", name="rename-word", inputs={"old": ""}
    )
    assert "Saved: rename-word" in hub.error("run_operation", name="../config")
    site.run("run", "--remove", "rename-word")
    assert "Saved: none" in hub.error("run_operation", name="rename-word")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"steps": [', "is not valid JSON"),
        ('{"version": 2, "stages": []}', "newer mcphub"),
        ('{"steps": [{"tool": "x", "foreach": "y"}]}', "Did you mean 'for_each'"),
        ('{"name": "../x", "steps": [{"tool": "x"}]}', "name is up to 64"),
    ],
)
def test_a_bad_file_is_one_clear_line(site, text, message):
    done = site.run("run", "-", "--save", input=text)
    assert done.returncode == 1 and message in done.stderr and done.stderr.count("\n") == 1


def test_it_is_offered_only_where_it_is_of_use(hub):
    [tool] = [t for t in hub.rpc("tools/list")["result"]["tools"] if t["name"] == "run_operation"]
    assert len(json.dumps(tool, separators=",:")) <= 900
    with Harness("ums-calc") as alone:
        assert [each["name"] for each in alone.tools()] == ["ums-calc"]


def test_two_thousand_changes_are_reverted_by_one_undo(memory, request):
    site = Site(memory)
    request.addfinalizer(site.close)
    root = site.root
    for name in (names := [f"{number}.txt" for number in range(2000)]):
        (root / name).write_text("draft")
    before, hub = snapshot(root), site.serve("ums-writefile")
    steps = [write({"$from": "item"}, "final", for_each="inputs.names")]
    done = hub.call("run_operation", steps=steps, inputs={"names": names})
    assert {path.read_text() for path in root.iterdir()} == {"final"}
    assert hub.call("undo", change=done["change"])["steps"] == 2000
    assert snapshot(root) == before


def test_steps_span_plugins_and_a_third_party_server(site):
    command, *args = site.command("--stdio", program="ums-calc")
    env = {"MCPHUB_HOME": str(site.user / "other"), "HOME": str(site.user)}
    site.configure(mcpServers={"far": {"command": command, "args": args, "env": env}})
    hub = site.serve("far", "ums-writefile")
    until(lambda: "far_ums-calc" in hub.tools())
    steps = [
        {"id": "sum", "tool": "far_ums-calc", "args": {"expression": "6 * 7"}},
        write("answer.txt", {"$from": "to_string(sum.result)"}),
    ]
    failing = {"id": "zero", "tool": "far_ums-calc", "args": {"expression": "1 / 0"}}
    report = hub.result("run_operation", steps=[*steps, failing])["structuredContent"]
    assert (report["not_rolled_back"], snapshot(site.root)) == (["sum", "zero"], {})
    hub.call("run_operation", steps=steps)
    assert (site.root / "answer.txt").read_text() == "42"
