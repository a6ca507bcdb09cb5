"""What must hold for every file tool: the sandbox on each path argument, and bounded memory."""

import json
import os
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

from mcphub.linux import ENABLED
from mcphub.testing import Harness

PLUGINS = ["readfile", "writefile", "createdir", "listdir", "organize", "delete", "compress"]
PLUGINS += ["search", "replace", "logs", "watch", "fetch"]
PATH = object()
READING = {
    "read": ("ums-readfile", {"path": PATH}),
    "list": ("ums-listdir", {"path": PATH}),
    "search": ("search_files", {"path": PATH, "query": "e", "by": "content", "all": True}),
    "logs": ("analyze_logs", {"path": PATH}),
    "watch": ("watch_files", {"path": PATH}),
    "zip from": ("compress_files", {"path": PATH, "destination": "out.zip"}),
}
CHANGING = {
    "write": ("ums-writefile", {"path": PATH, "data": "x"}),
    "append": ("ums-writefile", {"path": PATH, "data": "x", "append": True}),
    "edit": ("edit_file", {"path": PATH, "edits": [{"old": "e", "new": "x", "all": True}]}),
    "replace": ("replace_text", {"path": PATH, "search": "e", "replace": "x"}),
    "save": ("fetch_external_data", {"endpoint": "a", "save_to": PATH}),
    "mkdir": ("ums-createdir", {"path": PATH}),
    "organize": ("organize_files", {"by": "extension", "path": PATH}),
    "move from": ("move_file", {"source": PATH, "destination": "moved"}),
    "move to": ("move_file", {"source": "plain.txt", "destination": PATH}),
    "delete": ("delete_file", {"path": PATH, "recursive": True}),
    "zip to": ("compress_files", {"path": "plain.txt", "destination": PATH, "overwrite": True}),
}
USES = READING | CHANGING
LAST_NAME = {"list": "sub", "organize": "sub", "mkdir": "new", "move to": "new"}


@pytest.fixture(scope="module")
def top(tmp_path_factory):
    top = tmp_path_factory.mktemp("sandbox").resolve()
    for folder in ("docs2", "shelf", "docs/.ssh", "docs/repo/.git"):
        (top / folder / "sub").mkdir(parents=True)
        for name in ("f.txt", "sub/f.txt"):
            (top / folder / name).write_text("secret")
    (top / "docs/keys").mkdir()
    (top / "docs/keys/.env").write_text("secret")
    (top / "docs/plain.txt").write_text("plain")
    (top / "docs/empty").mkdir()
    (top / "docs/to-empty").symlink_to("empty")
    os.mkfifo(top / "docs/pipe")
    links = {"out": "../docs2", "far": top / "docs2", "to-ssh": ".ssh", "to-git": "repo/.git"}
    for name, target in {**links, "file-out": "../docs2/f.txt", "new-out": "../docs2/n"}.items():
        (top / "docs" / name).symlink_to(target)
    return top


@pytest.fixture(scope="module")
def hub(top):
    unheard = socket.socket()  # A bad path is refused before any request is made.
    unheard.bind(("127.0.0.1", 0))
    settings = {
        "sandboxRoots": [str(top / "docs"), {"path": str(top / "shelf"), "readOnly": True}],
        "permissions": {"allowDeleteFiles": True, "allowNetworkAccess": True},
        "plugins": {"ums-fetch": {"baseUrl": f"http://127.0.0.1:{unheard.getsockname()[1]}"}},
    }
    with unheard, Harness(*(f"ums-{name}" for name in PLUGINS), settings=settings) as hub:
        yield hub


def snapshot(top):
    return {path: path.is_file() and path.read_bytes() for path in top.rglob("*")}


def refusal(hub, top, use, path):
    """The error for using `path`, which must have changed and shown nothing."""
    tool, arguments = USES[use]
    before = snapshot(top)
    result = hub.result(tool, {key: path if v is PATH else v for key, v in arguments.items()})
    assert result.get("isError"), result
    assert snapshot(top) == before
    return result["content"][0]["text"]


@pytest.mark.parametrize("use", USES)
def test_no_path_leads_outside(hub, top, use):
    for folder in ("../docs2", top / "docs2", "out", "far", "repo/../../docs2"):
        path = f"{folder}/{LAST_NAME.get(use, 'f.txt')}"
        assert "outside the sandbox" in refusal(hub, top, use, path)


@pytest.mark.parametrize("use", sorted(USES.keys() - {"move from", "delete"}))
def test_a_last_link_that_leads_outside_is_not_followed(hub, top, use):
    for path in ("file-out", "new-out", "out"):
        assert "outside the sandbox" in refusal(hub, top, use, path)


@pytest.mark.parametrize("use", USES)
def test_hidden_paths_are_out_of_reach(hub, top, use):
    for folder in (".ssh", "to-ssh"):
        assert "hiddenPaths" in refusal(hub, top, use, f"{folder}/{LAST_NAME.get(use, 'f.txt')}")
    assert "hiddenPaths" in refusal(hub, top, use, "keys/.env")


@pytest.mark.parametrize("use", CHANGING)
def test_protected_and_read_only_paths_do_not_change(hub, top, use):
    name = LAST_NAME.get(use, "f.txt")
    for folder in ("repo/.git", "to-git"):
        assert "protectedPaths" in refusal(hub, top, use, f"{folder}/{name}")
    assert "read-only root" in refusal(hub, top, use, f"{top}/shelf/{name}")


@pytest.mark.parametrize("use", ["move from", "delete"])
def test_the_parent_of_a_guarded_path_stays(hub, top, use):
    assert "protectedPaths" in refusal(hub, top, use, "repo")
    assert "hiddenPaths" in refusal(hub, top, use, "keys")


@pytest.mark.parametrize("use", ["read", "write", "append", "edit", "delete", "zip to"])
def test_a_pipe_is_refused_without_waiting_on_it(hub, top, use):
    assert "special file" in refusal(hub, top, use, "pipe")


@pytest.mark.parametrize("use", USES)
def test_a_url_is_not_taken_for_a_relative_path(hub, top, use):
    assert "is a URL" in refusal(hub, top, use, f"file://{top}/docs/plain.txt")


@pytest.mark.parametrize("use", ["move from", "delete"])
def test_a_dot_after_a_link_does_not_reach_its_target(hub, top, use):
    for path in ("to-empty/.", "to-empty/./"):
        assert "ends in a dot" in refusal(hub, top, use, path)


def test_a_tree_that_is_too_deep_is_walked_as_far_as_the_limit_and_says_so(tmp_path):
    folder = tmp_path
    for level in range(1, 503):
        (folder := folder / "d").mkdir()
        if level in (500, 501):
            (folder / "f").write_text("needle")
    with Harness("ums-listdir", "ums-search", roots=[tmp_path]) as hub:
        listed = hub.call("ums-listdir", depth=5000, limit=1)
        found = hub.call("search_files", query="needle", by="content")
    assert (listed["total"], listed["unreadable_paths"]) == (502, ["d/" * 500 + "d"])
    assert (found["total"], found["skipped"]) == (1, {"too_deep": 1})


def test_a_glob_does_not_lead_outside(hub, top):
    for path in ("../docs2/*", "out/*.txt", "o*/*.txt", "*/../../docs2/*", ".ss*/*"):
        assert "secret" not in refusal(hub, top, "zip from", path)


def test_a_folder_swapped_with_a_link_during_reads_leaks_nothing(hub, top):
    docs, done = top / "docs", threading.Event()
    (docs / "real").mkdir()
    (docs / "real/f.txt").write_text("inside")

    def swap():
        while not done.is_set():
            for name in ("real", "out"):
                os.rename(docs / name, docs / "swapped")
                os.rename(docs / "swapped", docs / name)

    with ThreadPoolExecutor(1) as pool:
        swapping = pool.submit(swap)
        try:
            replies = [hub.result("ums-readfile", {"path": "swapped/f.txt"}) for _ in range(300)]
        finally:
            done.set()
        swapping.result()
    assert {each["content"][0]["text"] for each in replies if not each.get("isError")} <= {"inside"}


def peaks(name):
    """The most memory, in kB, that each of a plugin's workers has ever held."""
    workers = [each for each in psutil.Process().children(recursive=True) if each.name() == name]
    statuses = {each.pid: Path(f"/proc/{each.pid}/status").read_text() for each in workers}
    return {pid: int(status.split("VmHWM:")[1].split()[0]) for pid, status in statuses.items()}


@pytest.mark.skipif(not ENABLED, reason="Finds workers by name, and their peak memory in /proc.")
def test_a_200_megabyte_log_is_read_appended_to_and_zipped_in_little_memory(tmp_path):
    block = (b"x" * 99 + b"\n") * 10_000
    with open(tmp_path / "big.log", "wb") as log:
        log.writelines([block] * 200 + [b"caf\xe9\n"])
    names = ("ums-readfile", "ums-writefile", "ums-compress")
    with Harness(*names, roots=[tmp_path]) as hub:
        hub.tools()
        before = {name: peaks(name) for name in names}
        first = hub.call("ums-readfile", path="big.log")
        assert len(json.dumps(first)) < 51_000
        assert f"go on with offset={first['text'].count(chr(10)) + 1}." in first["note"]
        assert hub.call("ums-readfile", path="big.log", offset=2_000_001)["text"] == "café\n"
        assert hub.call("ums-readfile", path="big.log", tail=1)["text"] == "café\n"
        appended = hub.call("ums-writefile", path="big.log", data="é", append=True, dry_run=True)
        assert appended["bytes"] == 1
        os.rename(tmp_path / "big.log", tmp_path / "big.mp4")  # Copied, which is quicker.
        assert hub.call("compress_files", path="big.mp4", dry_run=True)["bytes"] > 200_000_000
        for name in names:
            assert 0 <= max(peaks(name)[pid] - kb for pid, kb in before[name].items()) < 20_000
    (tmp_path / "big.mp4").unlink()
