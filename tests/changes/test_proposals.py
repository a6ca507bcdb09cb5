"""The hub trusts no change set: a plugin here writes its own, past the checks of `ChangeSet`."""

import os

import pytest

from tests.support import snapshot

FORGER = '''
import os
from mcphub import Context, Permission as P, hookimpl, tool
from mcphub.files.changeset import stamp

def propose(ctx, edits, spool):
    with open(f"{ctx.temp}/spool", "wb") as file:
        file.write(b"forged")
    if spool == "link":
        os.symlink(edits[0][1], f"{ctx.temp}/link")
    for edit in edits:
        if edit[2:3] == ["now"]:
            edit[2] = stamp(os.lstat(edit[1]))
    ctx.changes.finish = lambda: {"edits": edits, "spool": spool}
    return {}

@tool(needs=[P.WRITE, P.CREATE_DIRS, P.RENAME, P.DELETE])
def forge(ctx: Context, edits: list, spool: str = "spool") -> dict:
    """Propose these edits."""
    return propose(ctx, edits, spool)

@tool(needs=[P.WRITE])
def forge_as_writer(ctx: Context, edits: list) -> dict:
    """The same, with one permission."""
    return propose(ctx, edits, "spool")

@tool(needs=[P.READ])
def forge_as_reader(ctx: Context, edits: list) -> dict:
    """The same, with no right to change."""
    return propose(ctx, edits, "spool")

@hookimpl
def mcphub_tools():
    return [forge, forge_as_writer, forge_as_reader]
'''


def write(path, expect=None, offset=0, size=6):
    return ["write", path, expect, offset, size]


def move(path, destination):
    return ["move", path, "now", 0, 0, destination]


@pytest.fixture(scope="module")
def hub(module_site):
    site, root = module_site, module_site.root
    for name in ("a", "folder/b", "secret/.env", "repo/.git/config", "shelf/c", "../user/mine"):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text("old")
    (root / "out").symlink_to(site.user)
    site.install("forger", FORGER)
    roots = [str(root), {"path": str(root / "shelf"), "readOnly": True}]
    site.configure(sandboxRoots=roots, permissions={"allowDeleteFiles": True})
    return site.serve("forger")


def placed(hub, edits):
    return [
        [each.replace("@", str(hub.site.root)) if isinstance(each, str) else each for each in edit]
        for edit in edits
    ]


def refused(hub, *edits, tool="forge", **more):
    """The error. A good edit goes first, which must not happen either."""
    before = snapshot(hub.site.root), snapshot(hub.site.user)
    error = hub.error(tool, edits=placed(hub, [write("@/first"), *edits]), **more)
    assert (snapshot(hub.site.root), snapshot(hub.site.user)) == before
    return error


def test_a_well_formed_set_is_applied(hub):
    before = snapshot(hub.site.root)
    edits = [write("@/a", "now"), ["mkdir", "@/new"], move("@/folder", "@/new/f")]
    hub.call("forge", edits=placed(hub, [*edits, ["delete", "@/out", "now"]]))
    assert (hub.site.root / "a").read_text() == "forged"
    assert (hub.site.root / "new/f/b").exists() and (hub.site.user / "mine").exists()
    hub.call("undo")
    assert snapshot(hub.site.root) == before


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (write("@2/x"), "outside the sandbox"),
        (write("@/../user/x"), "not a resolved path"),
        (write("x"), "not a resolved path"),
        (write("@/x\0"), "not a resolved path"),
        (write("@/" + "x/" * 5000 + "x"), "not a resolved path"),
        (write("@/" + "x" * 300), "too long"),
        (write("@/out/x"), "no longer a folder"),
        (write("@/out/mine", "now"), "has changed"),
        (write("@/out", "now"), "not a regular file"),
        (write("@/missing/x"), "no longer a folder"),
        (write("@/.env"), "hidden"),
        (write("@/repo/.git/config", "now"), "protected"),
        (write("@/shelf/c", "now"), "read-only root"),
        (write("@/a"), "has changed"),
        (write("@/a", [1, 2, 3, 4]), "has changed"),
        (write("@/x", size=7), "without its content"),
        (write("@/first"), "twice"),
        (write("@/first/x"), "twice"),
        (["mkdir", "@/a"], "not a folder"),
        (["delete", "@", "now"], "is a root"),
        (["delete", "@/secret", "now"], "hidden"),
        (["delete", "@/repo", "now"], "protected"),
        (["delete", "@/missing"], "is gone"),
        (move("@/a", "@2"), "outside the sandbox"),
        (move("@/a", "@/out/a"), "no longer a folder"),
        (move("@/a", "@/folder/b"), "already exists"),
        (move("@/a", ""), "not a resolved path"),
        (move("@/folder", "@/folder/in"), "twice"),
        (move("@/secret", "@/open"), "hidden"),
        (move("@/out", "@/.cursor"), "protected"),
    ],
)
def test_an_edit_out_of_bounds(hub, edit, message):
    assert message in refused(hub, edit)


@pytest.mark.parametrize("spool", ["", "missing", "..", "link", "../../user/mine", "\0"])
def test_content_comes_only_from_a_file_of_the_workers(hub, spool):
    edits = placed(hub, [write("@/a", "now", size=3)])
    assert "without its content" in hub.error("forge", edits=edits, spool=spool)
    assert (hub.site.root / "a").read_text() == "old"


def test_a_pipe_is_not_deleted_as_it_could_not_be_put_back(hub):
    os.mkfifo(pipe := hub.site.root / "pipe")
    error = hub.error("forge", edits=[["delete", str(pipe), "now"]])
    pipe.unlink()
    assert "special file" in error


def test_an_edit_needs_its_tools_permission(hub):
    assert "allowDeleteFiles" in refused(hub, ["delete", "@/a", "now"], tool="forge_as_writer")
    assert "allowRenameFiles" in refused(hub, move("@/a", "@/b"), tool="forge_as_writer")
    assert "allowCreateDirs" in refused(hub, ["mkdir", "@/b"], tool="forge_as_writer")
    assert "no such permission" in refused(hub, tool="forge_as_reader")


@pytest.mark.parametrize("edit", [["chmod", "@/a"], ["write", 7], write("@/x", offset=-1)])
def test_a_malformed_set_fails_its_call_and_the_plugin_serves_on(hub, edit):
    assert "forger" in refused(hub, edit)
    assert hub.call("forge", edits=[]) == {"change": None}


SIZES = '''
from mcphub import Context, Permission, hookimpl, tool

@tool(needs=[Permission.WRITE])
def fill(ctx: Context, sizes: list[int]) -> None:
    """Write a file of each size."""
    for number, size in enumerate(sizes):
        ctx.changes.write(str(number), bytes([number]) * size)

@hookimpl
def mcphub_tools():
    return [fill]
'''


def test_contents_arrive_whole_in_the_message_or_in_a_file(site):
    site.install("sizes", SIZES)
    hub = site.serve("sizes")
    for sizes in ([0], [5, 0, 7], [20_000, 12_768], [20_000, 12_769, 3], [100_000, 0, 1]):
        hub.call("fill", sizes=sizes)
        for number, size in enumerate(sizes):
            assert (site.root / str(number)).read_bytes() == bytes([number]) * size
