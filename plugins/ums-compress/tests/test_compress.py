import os
import random
import sys
from zipfile import ZipFile

import pytest

from mcphub import ToolError
from mcphub.testing import Harness

PHOTO = random.Random(1).randbytes(600_000)


@pytest.fixture(scope="module")
def hub():
    with Harness("ums-compress") as hub:
        yield hub


@pytest.fixture
def docs(hub, tmp_path):
    docs = hub.root / tmp_path.name / "docs"
    (docs / "sub").mkdir(parents=True)
    (docs / "empty").mkdir()
    (docs / "café.txt").write_text("text " * 1000)
    (docs / "sub/b.txt").write_text("")
    (docs / "sub/c.jpg").write_bytes(PHOTO)
    return docs


def compress(hub, path, **arguments):
    """The result, and what the archive holds."""
    result = hub.call("compress_files", path=str(path), **arguments)
    with ZipFile(hub.root / result["path"]) as archive:
        return result, {name: archive.read(name) for name in archive.namelist()}


def test_a_folder_goes_beside_itself_and_undo_removes_the_archive(hub, docs):
    result, held = compress(hub, docs)
    assert held == {
        "docs/": b"",
        "docs/café.txt": b"text " * 1000,
        "docs/empty/": b"",
        "docs/sub/": b"",
        "docs/sub/b.txt": b"",
        "docs/sub/c.jpg": PHOTO,
    }
    assert (result["files"], result["original_bytes"]) == (3, 605_000)
    assert result["bytes"] == docs.with_suffix(".zip").stat().st_size < 605_000
    hub.call("undo")
    assert not docs.with_suffix(".zip").exists()


@pytest.mark.parametrize(
    ("path", "names"),
    [
        ("sub/b.txt", ["b.txt"]),
        ("*.txt", ["café.txt"]),
        ("**/*.txt", ["café.txt", "sub/b.txt"]),
        ("sub/*.{txt,jpg}", ["b.txt", "c.jpg"]),
    ],
)
def test_files_and_globs(hub, docs, path, names):
    assert list(compress(hub, docs / path, destination=f"{docs}/out/a.zip")[1]) == names


def test_an_archive_is_replaced_only_if_asked_never_holds_itself_and_repeats_exactly(hub, docs):
    target = docs / "a.zip"
    compress(hub, docs / "**", destination=str(target))
    first = target.read_bytes()
    with pytest.raises(ToolError, match="set overwrite"):
        compress(hub, docs / "sub", destination=str(target))
    compress(hub, docs / "**", destination=str(target), overwrite=True)
    assert target.read_bytes() == first
    with pytest.raises(ToolError, match="holds nothing"):
        compress(hub, target, destination=str(target), overwrite=True)


def test_secrets_links_and_pipes_stay_out_and_are_counted(hub, docs, tmp_path):
    (docs / ".env").write_text("secret")
    (tmp_path / "outside").write_text("secret")
    (docs / "to-env").symlink_to(".env")
    (docs / "to-outside").symlink_to(tmp_path)
    os.mkfifo(docs / "pipe")
    result, held = compress(hub, docs)
    assert (result["files"], b"secret" in held.values()) == (3, False)
    assert result["skipped"] == {"hidden": 1, "links": 2, "special_files": 1}
    assert b"secret" not in compress(hub, docs / "*", destination=f"{docs}/a.zip")[1].values()


def test_the_mode_is_kept_and_a_time_before_1980_is_no_obstacle(hub, docs):
    file = docs / "sub/b.txt"
    file.chmod(0o755)
    os.utime(file, (0, 0))
    with ZipFile(hub.root / compress(hub, file)[0]["path"]) as archive:
        [member] = archive.infolist()
    assert (member.external_attr >> 16 & 0o777, member.date_time[0]) == (0o755, 1980)


@pytest.mark.skipif(sys.platform != "linux", reason="Other systems refuse such names.")
def test_names_that_are_not_utf8_stay_distinct(hub, docs):
    for byte in (b"\xe8", b"\xe9"):
        (docs / "empty" / os.fsdecode(byte)).write_bytes(byte)
    held = compress(hub, docs / "empty")[1]
    assert held == {"empty/": b"", "empty/%E8": b"\xe8", "empty/%E9": b"\xe9"}


def test_a_zip_is_not_given_another_archives_name(hub, docs):
    with pytest.raises(ToolError, match="only zip archives"):
        hub.call("compress_files", path=str(docs), destination="docs.tar.gz")


@pytest.mark.parametrize(("path", "message"), [("*.pdf", "No file matches"), ("x", "not exist")])
def test_nothing_to_compress_is_an_error(hub, docs, path, message):
    with pytest.raises(ToolError, match=message):
        compress(hub, docs / path)
