import json
import os
import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mcphub import ToolError
from mcphub.testing import Harness


@pytest.fixture(scope="module")
def hub():
    with Harness("ums-writefile") as hub:
        yield hub


@pytest.fixture
def file(hub, tmp_path):
    return hub.root / f"{tmp_path.name}.txt"


def edit(hub, file, data, old, new, **more):
    file.write_bytes(data)
    hub.call("edit_file", path=file.name, edits=[{"old": old, "new": new, **more}])
    return file.read_bytes()


def test_a_write_makes_its_folders_and_undo_takes_them_away(hub):
    result = hub.call("ums-writefile", path="new/er/a.txt", data="[1]")
    assert (result["path"], (hub.root / "new/er/a.txt").read_text()) == ("new/er/a.txt", "[1]")
    hub.call("undo", change=result["change"])
    assert not (hub.root / "new").exists()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "shift_jis"])
def test_a_named_encoding_is_written_with_one_mark(hub, file, encoding):
    for _ in range(2):
        hub.call("ums-writefile", path=file.name, data="日\r\n", append=True, encoding=encoding)
    assert file.read_bytes() == "日\r\n日\r\n".encode(encoding)


@pytest.mark.parametrize("codec", ["utf-8", "utf-8-sig", "utf-16", "latin-1"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_an_append_follows_the_encoding_and_line_ends(hub, file, codec, end):
    file.write_bytes(f"café{end}".encode(codec))
    hub.call("ums-writefile", path=file.name, data="thé\n", append=True)
    assert file.read_bytes() == f"café{end}thé{end}".encode(codec)


@pytest.mark.parametrize("codec", ["utf-8", "latin-1"])
@pytest.mark.parametrize("plain", [65_535, 65_539, 131_071, 200_000])
def test_an_append_finds_the_one_accent_in_a_long_file(hub, file, codec, plain):
    text = "x" * plain + "é" + "x" * 70_000
    file.write_bytes(text.encode(codec))
    hub.call("ums-writefile", path=file.name, data="ü", append=True)
    assert file.read_bytes() == f"{text}ü".encode(codec)


def test_text_is_not_appended_to_a_binary(hub, file):
    file.write_bytes(b"%PDF-1.7\n")
    with pytest.raises(ToolError, match="application/pdf"):
        hub.call("ums-writefile", path=file.name, data="x", append=True)


def test_with_writing_alone_nothing_is_read_and_no_folder_is_made():
    denied = {"allowReadFiles": False, "allowCreateDirs": False}
    with Harness("ums-writefile", settings={"permissions": denied}) as hub:
        (hub.root / "f").write_text("private\n")
        for more in ({"dry_run": True}, {"dry_run": True, "append": True}, {"append": True}, {}):
            result = hub.result("ums-writefile", {"path": "f", "data": "new\n", **more})
            assert not result.get("isError")
            assert "private" not in json.dumps(result)
        assert "private" not in json.dumps(hub.call("undo", dry_run=True))
        with pytest.raises(ToolError, match="allowCreateDirs"):
            hub.call("ums-writefile", path="a/b", data="")
        assert "edit_file" not in json.dumps(hub.tools())


@pytest.mark.parametrize(
    ("before", "old", "new", "after"),
    [
        (b"a\r\nb\nc\r\n", "a", "x", b"x\r\nb\nc\r\n"),
        (b"a\r\nb\nc\r\n", "a\nb\nc", "x\nb\nc", b"x\r\nb\nc\r\n"),
        (b"a\r\nb\nc\r\n", "a\nb\nc", "x\ny\nb\nc", b"x\r\ny\r\nb\nc\r\n"),
        (b"a\r\nb\r\n", "a\nb", "1\n2\n3", b"1\r\n2\r\n3\r\n"),
        (b"a\r\nb\r\n", "b", "1\n2", b"a\r\n1\r\n2\r\n"),
        (b"a\r\nb\r\n", "\nb", "", b"a\r\n"),
        (b"a\nb\n", "a\r\nb", "1\r\n2", b"1\n2\n"),
        (b"a\rb\r", "a\nb", "1\n2\n3", b"1\r2\r3\r"),
        (b"a\r\nb\r\n", "a\r\n", "a\n", b"a\nb\r\n"),
        (b"a.*b", ".*", r"\1$&", rb"a\1$&b"),
    ],
)
def test_an_edit_changes_only_what_it_names(hub, file, before, old, new, after):
    assert edit(hub, file, before, old, new) == after


@pytest.mark.parametrize("codec", ["latin-1", "utf-16", "utf-8-sig"])
def test_an_edit_keeps_the_encoding(hub, file, codec):
    assert edit(hub, file, "café 80".encode(codec), "80", "81") == "café 81".encode(codec)


@settings(derandomize=True, max_examples=40, deadline=None, database=None)
@given(*[st.text("ab\n", min_size=1, max_size=size) for size in (8, 3, 4)])
def test_a_crlf_file_is_edited_like_an_lf_one(hub, rest, old, new):
    text = f"x\n{rest}{old}{rest}"
    after = edit(hub, hub.root / "crlf", text.replace("\n", "\r\n").encode(), old, new, all=True)
    assert after.decode() == text.replace(old, new).replace("\n", "\r\n")


@pytest.mark.parametrize(
    ("old", "message"),
    [
        ("", "Edit 2 has an empty old"),
        ("port", "occurs 2 times in .*, at line 2, 3;"),
        ("aa", "overlapping"),
        ("    port = 80", "0 times.*nearest lines:\n2: \tport = 80"),
        ("zebra", "0 times.*No line is like it"),
    ],
)
def test_one_bad_edit_stops_them_all(hub, file, old, message):
    file.write_text("first\n\tport = 80\nexport aaa\n")
    edits = [{"old": "first", "new": "1st"}, {"old": old, "new": "x"}]
    with pytest.raises(ToolError, match=message):
        hub.call("edit_file", path=file.name, edits=edits)
    assert file.read_text() == "first\n\tport = 80\nexport aaa\n"


def test_edits_apply_in_order_and_the_diff_shows_the_sum(hub, file):
    file.write_text("a\na\n")
    edits = [{"old": "a", "new": "b", "all": True}, {"old": "b\nb", "new": "a\nc"}]
    preview = hub.call("edit_file", path=file.name, edits=edits, dry_run=True)
    assert file.read_text() == "a\na\n"
    result = hub.call("edit_file", path=file.name, edits=json.dumps(edits))
    assert (file.read_text(), result["replacements"]) == ("a\nc\n", 3)
    assert result["diff"] == preview["diff"]
    assert result["diff"].endswith("@@ -1,2 +1,2 @@\n a\n-a\n+c\n")


def test_a_misspelt_dry_run_writes_nothing(hub, file):
    with pytest.raises(ToolError, match="dry_run"):
        hub.call("ums-writefile", path=file.name, data="x", dryRun=True)
    assert not file.exists()


def test_twenty_edits_and_twenty_appends_at_once_are_all_kept(hub, file):
    file.write_text("".join(f"<{number}>\n" for number in range(20)))

    def change(number):
        hub.call("edit_file", path=file.name, edits=[{"old": f"<{number}>", "new": f"[{number}]"}])
        hub.call("ums-writefile", path=file.name, data=f"({number})\n", append=True)

    with ThreadPoolExecutor(20) as pool:
        list(pool.map(change, range(20)))
    for pattern in (r"\[(\d+)\]", r"\((\d+)\)"):
        assert sorted(map(int, re.findall(pattern, file.read_text()))) == list(range(20))


@pytest.mark.skipif("MCPHUB_PORTABLE" in os.environ, reason="only Linux keeps them")
def test_an_edit_keeps_the_mode_and_extended_attributes(hub, file):
    file.touch()
    file.chmod(0o755)
    try:
        os.setxattr(file, "user.tag", b"kept")
    except (AttributeError, OSError):
        pytest.skip("This file system has no extended attributes.")
    assert edit(hub, file, b"a", "a", "b") == b"b"
    assert (file.stat().st_mode & 0o777, os.getxattr(file, "user.tag")) == (0o755, b"kept")


def test_an_edit_through_a_link_changes_the_target_and_keeps_the_link(hub, file):
    file.symlink_to(hub.root / "target")
    edit(hub, file, b"a", "a", "b")
    assert (file.is_symlink(), (hub.root / "target").read_text()) == (True, "b")


PAUSING_PLUGIN = """
from threading import Event
from mcphub import Context, Permission, hookimpl, tool
from ums_writefile import edit_file

planned, resumed = Event(), Event()

@tool(needs=[Permission.READ, Permission.WRITE])
def edit_and_pause(ctx: Context):
    edit_file(ctx, "f", [{"old": "old", "new": "ours"}])
    planned.set()
    resumed.wait(30)

@tool
def await_plan():
    return planned.wait(30)

@tool
def resume():
    resumed.set()

@hookimpl
def mcphub_tools():
    return [edit_and_pause, await_plan, resume]
"""


def test_another_programs_change_between_plan_and_commit_survives(tmp_path, monkeypatch):
    (tmp_path / "pausing_editor.py").write_text(PAUSING_PLUGIN)
    monkeypatch.syspath_prepend(tmp_path)
    with Harness("pausing_editor") as hub, ThreadPoolExecutor(1) as pool:
        (hub.root / "f").write_text("old\n")
        editing = pool.submit(hub.call, "edit_and_pause")
        assert hub.call("await_plan")["result"]
        (hub.root / "f").write_text("old\ntheirs\n")
        hub.call("resume")
        with pytest.raises(ToolError, match="has changed since"):
            editing.result()
        assert (hub.root / "f").read_text() == "old\ntheirs\n"
