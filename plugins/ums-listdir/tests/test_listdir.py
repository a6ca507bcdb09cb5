import json
import os

import pytest

from mcphub import ToolError
from mcphub.testing import Harness


@pytest.fixture(scope="module")
def hub():
    with Harness("ums-listdir") as hub:
        yield hub


@pytest.fixture
def folder(hub, tmp_path):
    folder = hub.root / tmp_path.name
    (folder / "sub/deep").mkdir(parents=True)
    (folder / "a.txt").write_text("abc")
    return folder


def names(hub, folder, **arguments):
    entries = hub.call("ums-listdir", path=folder.name, **arguments)["entries"]
    return [entry["path"].removeprefix(f"{folder.name}/") for entry in entries]


def test_an_entry_has_its_name_kind_size_and_time(hub, folder):
    os.utime(folder / "a.txt", (0, 86_400))
    listing = hub.call("ums-listdir", path=folder.name)
    assert (listing["total"], listing["entries"][1]["is_dir"]) == (2, True)
    assert listing["entries"][0] == {
        "name": "a.txt",
        "path": f"{folder.name}/a.txt",
        "is_dir": False,
        "is_file": True,
        "size": 3,
        "modified": "1970-01-02T00:00:00Z",
    }


def test_depth_and_pages(hub, folder):
    assert names(hub, folder) == ["a.txt", "sub"]
    assert names(hub, folder, depth=2) == ["a.txt", "sub", "sub/deep"]
    assert names(hub, folder, depth=2, offset=1, limit=1) == ["sub"]
    with pytest.raises(ToolError, match="has 2 entries"):
        names(hub, folder, offset=2)


def test_links_are_described_but_never_entered(hub, folder, tmp_path):
    for name, target in {"l-in": "sub", "l-none": "absent", "l-out": tmp_path}.items():
        (folder / name).symlink_to(target)
    entries = hub.call("ums-listdir", path=folder.name, depth=9)["entries"]
    links = {entry["name"]: entry["is_dir"] for entry in entries if entry.get("is_link")}
    assert (links, len(entries)) == ({"l-in": True, "l-none": False, "l-out": False}, 6)


def test_hidden_files_are_counted_and_not_described(hub, folder):
    (folder / ".env").write_text("KEY=secret")
    (folder / "link").symlink_to(".env")
    listing = hub.call("ums-listdir", path=folder.name)
    assert listing["hidden"] == 1
    assert ".env" not in json.dumps(listing)
    assert listing["entries"][1]["size"] == 0


def test_five_thousand_files_come_in_bounded_pages_with_a_true_total(hub, folder):
    for number in range(5000):
        os.link(folder / "a.txt", folder / f"sub/deep/{number:04}")
    path = f"{folder.name}/sub/deep"
    first = hub.call("ums-listdir", path=path)
    assert (first["total"], first["note"]) == (
        5000,
        "Entries 1-200 of 5000. Go on with offset=200.",
    )
    result = hub.result("ums-listdir", {"path": path, "offset": 200, "limit": 5000})
    assert len(result["content"][0]["text"]) <= 50_000
    page = result["structuredContent"]
    assert page["entries"][0]["name"] == "0200"
    assert page["note"].endswith(f"offset={200 + len(page['entries'])}.")


def test_a_file_is_not_listed(hub, folder):
    with pytest.raises(ToolError, match="not a folder"):
        hub.call("ums-listdir", path=f"{folder.name}/a.txt")
