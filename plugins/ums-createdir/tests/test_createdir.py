import pytest

from mcphub import ToolError
from mcphub.testing import Harness


@pytest.fixture(scope="module")
def hub():
    with Harness("ums-createdir") as hub:
        yield hub


def test_parents_are_made_once_and_undone_together(hub):
    first = hub.call("ums-createdir", path="a/b/c/")
    assert (first["path"], first["created"], (hub.root / "a/b/c").is_dir()) == ("a/b/c", True, True)
    assert hub.call("ums-createdir", path="a/b/c")["created"] is False
    hub.call("undo")
    assert not (hub.root / "a").exists()


def test_a_dry_run_makes_nothing(hub):
    assert hub.call("ums-createdir", path="d", dry_run=True)["plan"][0]["path"] == "d"
    assert not (hub.root / "d").exists()


@pytest.mark.parametrize(("path", "message"), [("f", "not a folder"), ("f/g", "through a file")])
def test_a_file_in_the_way_is_kept(hub, path, message):
    (hub.root / "f").write_text("kept")
    with pytest.raises(ToolError, match=message):
        hub.call("ums-createdir", path=path)
    assert (hub.root / "f").read_text() == "kept"
