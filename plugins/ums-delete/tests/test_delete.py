import pytest

from mcphub import ToolError
from mcphub.testing import Harness


@pytest.fixture(scope="module")
def hub():
    with Harness("ums-delete", settings={"permissions": {"allowDeleteFiles": True}}) as hub:
        yield hub


@pytest.fixture
def folder(hub, tmp_path):
    folder = hub.root / tmp_path.name
    (folder / "inner").mkdir(parents=True)
    (folder / "inner/f").write_text("kept")
    return folder


def test_deleting_is_off_by_default():
    with Harness("ums-delete") as hub:
        (hub.root / "f").touch()
        with pytest.raises(ToolError, match="allowDeleteFiles"):
            hub.call("delete_file", path="f")
        assert (hub.root / "f").exists()


def test_a_folder_needs_recursive_and_comes_back_with_undo(hub, folder):
    with pytest.raises(ToolError, match="Set recursive"):
        hub.call("delete_file", path=folder.name)
    assert hub.call("delete_file", path=folder.name, recursive=True)["deleted"] == folder.name
    assert not folder.exists()
    hub.call("undo")
    assert (folder / "inner/f").read_text() == "kept"


@pytest.mark.parametrize(("target", "typed"), [("inner/f", "link"), ("inner", "link/")])
def test_a_link_goes_and_its_target_stays(hub, folder, target, typed):
    (folder / "link").symlink_to(target)
    hub.call("delete_file", path=f"{folder.name}/{typed}", recursive=True)
    assert not (folder / "link").is_symlink()
    assert (folder / "inner/f").read_text() == "kept"


def test_a_link_inside_a_deleted_folder_is_not_followed(hub, folder, tmp_path):
    (tmp_path / "outside").write_text("kept")
    (folder / "link").symlink_to(tmp_path)
    hub.call("delete_file", path=folder.name, recursive=True)
    assert (folder.exists(), (tmp_path / "outside").read_text()) == (False, "kept")


@pytest.mark.parametrize("path", [".", "", "{name}/.."])
def test_a_root_is_never_deleted(hub, folder, path):
    with pytest.raises(ToolError, match="is a root"):
        hub.call("delete_file", path=path.format(name=folder.name), recursive=True)
    assert folder.exists()


@pytest.mark.parametrize(("name", "message"), [(".env", "hidden"), (".bashrc", "protected")])
def test_a_folder_with_a_guarded_file_stays_whole(hub, folder, name, message):
    (folder / name).touch()
    with pytest.raises(ToolError, match=message):
        hub.call("delete_file", path=folder.name, recursive=True)
    assert (folder / "inner/f").exists()


def test_a_missing_file_is_an_error(hub):
    with pytest.raises(ToolError, match="does not exist"):
        hub.call("delete_file", path="absent")
