import os
import time

import pytest

from mcphub import ToolError
from mcphub.testing import Harness


@pytest.fixture(scope="module")
def hub():
    with Harness("ums-organize") as hub:
        yield hub


@pytest.fixture
def folder(hub, tmp_path):
    (hub.root / tmp_path.name).mkdir()
    return hub.root / tmp_path.name


def fill(folder, *names):
    """Each file holds its first path, so `tree` tells where it went."""
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(name)


def tree(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and not path.is_symlink())
    return {path.read_text(): str(path.relative_to(folder)) for path in files}


def organize(hub, folder, by="extension", **arguments):
    return hub.call("organize_files", by=by, path=folder.name, **arguments)


@pytest.mark.parametrize("recursive", [False, True])
def test_by_extension_once_and_back(hub, folder, recursive):
    expected = {
        "a.pdf": "pdf/a (2).pdf",
        "pdf/a.pdf": "pdf/a.pdf",
        "pdf/taxes/b.pdf": "pdf/taxes/b.pdf",
        "B.PDF": "pdf/B.PDF",
        "c.zip": "ZIP/c.zip",
        "ZIP/d.zip": "ZIP/d.zip",
        "src-1.2.tar.gz": "tar.gz/src-1.2.tar.gz",
        "app.log.1": "log/app.log.1",
        "README": "no_extension (2)/README",
        "Dr. Who": "no_extension (2)/Dr. Who",
        "no_extension": "no_extension (2)/no_extension",
        "txt": "no_extension (2)/txt",
        "e.txt": "txt (2)/e.txt",
        "sub/a.pdf": "pdf/a (3).pdf" if recursive else "sub/a.pdf",
    }
    fill(folder, *expected)
    result = organize(hub, folder, recursive=recursive)
    assert tree(folder) == expected
    assert result["moved"] == sum(was != now for was, now in expected.items())
    assert result["renamed"] == 1 + recursive
    assert organize(hub, folder, recursive=recursive)["moved"] == 0
    hub.call("undo", change=result["change"])
    assert tree(folder) == {name: name for name in expected}
    assert not (folder / "log").exists()


def test_what_must_stay_is_counted(hub, folder):
    staying = [".env", ".notes.txt", ".git/a.txt", "mcp.json", "film.mp4.part"]
    fill(folder, "a.txt", *staying)
    (folder / "link.txt").symlink_to(".notes.txt")
    os.mkfifo(folder / "pipe.txt")
    result = organize(hub, folder, recursive=True)
    assert tree(folder) == {"a.txt": "txt/a.txt"} | {name: name for name in staying}
    assert result["skipped"] == {
        "hidden": 1,
        "dotfiles": 2,
        "refused": 1,
        "unfinished_downloads": 1,
        "links": 1,
        "special_files": 1,
    }
    assert "mcp.json is protected" in result["refused_examples"][0]
    assert not (folder / "json").exists()


def test_a_link_named_like_the_subfolder_is_not_entered(hub, folder):
    fill(folder, "a.txt", "elsewhere/b")
    (folder / "txt").symlink_to("elsewhere")
    organize(hub, folder)
    assert tree(folder)["a.txt"] == "txt (2)/a.txt"


@pytest.mark.parametrize(
    ("period", "name"), [("year", "2020"), ("month", "2020-03"), ("day", "2020-03-15")]
)
def test_by_modification_time(hub, folder, period, name):
    fill(folder, "a")
    os.utime(folder / "a", (0, time.mktime((2020, 3, 15, 12, 0, 0, 0, 0, -1))))
    assert organize(hub, folder, "modified", period=period)["dated_by"] == "modification time"
    assert tree(folder) == {"a": f"{name}/a"}
    assert organize(hub, folder, "modified", period=period, recursive=True)["moved"] == 0


def test_by_date_says_which_time_it_used(hub, folder):
    fill(folder, "a")
    created = time.strftime("%Y-%m", time.localtime((folder / "a").stat().st_mtime))
    os.utime(folder / "a", (0, time.mktime((2100, 3, 15, 12, 0, 0, 0, 0, -1))))
    used = organize(hub, folder, "date")["dated_by"]
    month = {"creation time": created, "modification time": "2100-03"}[used]
    assert tree(folder) == {"a": f"{month}/a"}
    assert organize(hub, folder, "date", recursive=True)["moved"] == 0


def move(hub, folder, source, destination):
    paths = {"source": f"{folder.name}/{source}", "destination": f"{folder.name}/{destination}"}
    return hub.call("move_file", **paths)["path"].removeprefix(f"{folder.name}/")


@pytest.mark.parametrize(
    ("source", "destination", "path"),
    [
        ("a", "b", "b"),
        ("a", "sub", "sub/a"),
        ("a", "new/", "new/a"),
        ("a", "new/er/b", "new/er/b"),
        ("sub", "renamed", "renamed"),
    ],
)
def test_moving(hub, folder, source, destination, path):
    fill(folder, "a", "sub/c")
    inode = (folder / source).stat().st_ino
    assert move(hub, folder, source, destination) == path
    assert ((folder / path).stat().st_ino, (folder / source).exists()) == (inode, False)


@pytest.mark.parametrize(
    ("source", "destination", "message"),
    [
        ("a", "sub/a", "already exists"),
        ("a", "sub", "already exists"),
        ("a", "dangling", "already exists"),
        ("sub", "sub/inner", "into itself"),
        ("absent", "b", "does not exist"),
    ],
)
def test_a_move_replaces_nothing(hub, folder, source, destination, message):
    fill(folder, "a", "sub/a")
    (folder / "dangling").symlink_to("absent")
    with pytest.raises(ToolError, match=message):
        move(hub, folder, source, destination)
    assert tree(folder) == {"a": "a", "sub/a": "sub/a"}


def test_a_link_moves_and_its_target_stays(hub, folder):
    fill(folder, "a")
    (folder / "link").symlink_to("a")
    move(hub, folder, "link", "moved")
    assert (os.readlink(folder / "moved"), tree(folder)) == ("a", {"a": "a"})
