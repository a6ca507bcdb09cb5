"""Resolving paths: against the kernel's own resolver, under a race, and rule by rule."""

import ctypes
import os
import struct
import sys
import tempfile
import threading
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mcphub import Permission, ToolError
from mcphub.codec import decode, encode
from mcphub.config.settings import HIDDEN_PATHS, PROTECTED_PATHS
from mcphub.files import Files
from mcphub.files.patterns import PathPatterns
from mcphub.files.sandbox import Root, Rules, Sandbox

NAMES = st.sampled_from(["a", "b", "c", "f", "..", "."])
PATHS = st.lists(NAMES, min_size=1, max_size=5).map("/".join)


def files_in(*roots):
    rules = Rules(
        tuple(r if isinstance(r, Root) else Root(str(r)) for r in roots),
        HIDDEN_PATHS,
        PROTECTED_PATHS,
    )
    return Files(Sandbox(rules), frozenset(Permission))


def kernel_inode(root, path, follow):
    """What openat2 with RESOLVE_BENEATH finds, or None."""
    how = struct.pack("QQQ", os.O_PATH | (0 if follow else os.O_NOFOLLOW), 0, 0x08)
    folder = os.open(root, os.O_PATH)
    found = ctypes.CDLL(None).syscall(437, folder, path.encode(), how, ctypes.c_size_t(len(how)))
    os.close(folder)
    if found < 0:
        return None
    inode = os.fstat(found).st_ino
    os.close(found)
    return inode


@pytest.mark.skipif(sys.platform != "linux", reason="needs openat2")
@settings(max_examples=150)
@given(
    st.dictionaries(st.sampled_from(["b", "c", "a/b", "a/c", "a/a/b"]), PATHS),
    st.lists(PATHS, min_size=10),
)
def test_the_resolver_agrees_with_openat2(links, paths):
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder).resolve() / "root"
        (root / "a" / "a").mkdir(parents=True)
        for place in (root.parent, root, root / "a"):
            (place / "f").touch()
        for link, target in links.items():
            (root / link).symlink_to(target)
        files, descriptors = files_in(root), len(os.listdir("/proc/self/fd"))
        for path in paths:
            for follow in (True, False):
                try:
                    ours = files.stat(path, follow=follow).status.st_ino
                except ToolError:
                    ours = None
                assert ours == kernel_inode(root, path, follow), (path, follow)
        assert len(os.listdir("/proc/self/fd")) <= descriptors


@pytest.fixture
def docs(tmp_path):
    for name in ("docs", "docs2", "docs/sub"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "f").write_text(name)
    return tmp_path.resolve() / "docs"


def test_nothing_outside_is_reached_or_told_apart(docs):
    (docs / "out").symlink_to("../docs2")
    (docs / "absolute").symlink_to(docs.parent / "docs2" / "f")
    for path in (
        "../docs2/f",
        "../absent",
        f"{docs}2/f",
        "out/f",
        "absolute",
        "..",
        "/",
        "sub/../../docs2/f",
    ):
        with pytest.raises(ToolError, match="outside the sandbox"):
            files_in(docs).read_bytes(path)


def test_links_that_stay_in_the_roots_work(docs):
    (docs / "relative").symlink_to("sub/f")
    (docs / "absolute").symlink_to(docs / "sub")
    (docs / "across").symlink_to("../docs2/f")
    (alias := docs.parent / "alias").symlink_to(docs)
    files = files_in(Root(str(docs), alias=str(alias)), docs.parent / "docs2")
    for path in ("relative", "absolute/f", f"{alias}/sub/f", "../docs/sub//./f"):
        assert (files.read_bytes(path), files.stat(path).path) == (b"docs/sub", "sub/f")
    assert files.stat("across").path == f"{docs}2/f"


def test_special_files_loops_and_odd_paths_are_clear_errors(docs):
    os.mkfifo(docs / "pipe")
    (docs / "loop").symlink_to("loop")
    cases = {"pipe": "special", "loop": "too many links", "f/x": "through a file", "a\0": "NUL"}
    for path, words in (cases | {"x" * 300: "too long", "sub": "is a folder"}).items():
        with pytest.raises(ToolError, match=words):
            files_in(docs).read_bytes(path)


def test_swapping_a_folder_with_a_link_never_reads_outside(docs):
    files, stop, seen = files_in(docs), threading.Event(), set()
    (docs / "link").symlink_to(docs.parent / "docs2")

    def swap():
        while not stop.is_set():
            for old, new in (("sub", "away"), ("link", "sub"), ("sub", "link"), ("away", "sub")):
                os.rename(docs / old, docs / new)

    (swapper := threading.Thread(target=swap)).start()
    for _ in range(5000):
        with suppress(ToolError):
            seen.add(files.read_bytes("sub/f"))
    stop.set()
    swapper.join()
    assert seen | {files.read_bytes("sub/f")} == {b"docs/sub"}


def test_a_hidden_file_is_hidden_by_its_own_name_and_by_its_target(docs):
    (docs / ".env").write_text("secret")
    (docs / "innocent").symlink_to(".env")
    (docs / ".env.local").symlink_to("f")
    files = files_in(docs)
    for path in (".env", "innocent", ".env.local", ".ssh/absent"):
        with pytest.raises(ToolError, match="hiddenPaths"):
            files.read_bytes(path)
    assert [entry.path for entry in files.walk(".")] == ["f", "innocent", "sub", "sub/f"]
    assert files.hidden == 2


def test_the_innermost_root_says_whether_a_path_is_writable(docs):
    sandbox = files_in(docs, Root(str(docs / "sub"), read_only=True)).sandbox
    sandbox.check_writable(f"{docs}/subway")
    for path, words in {
        "/sub/f": "read-only",
        "/sub": "is a root",
        "": "is a root",
        "/.git/x": "protected",
    }.items():
        with pytest.raises(ToolError, match=words):
            sandbox.check_writable(f"{docs}{path}")


@pytest.mark.parametrize("name", [b"caf\xe9", b"~", b"~tilde", b" space ", b"line\nbreak"])
def test_any_listed_path_can_be_passed_back(tmp_path, name):
    (tmp_path / os.fsdecode(name)).write_text("found")
    files = files_in(tmp_path.resolve())
    (entry,) = files.walk(".")
    assert files.read_bytes(decode(encode(entry.path))) == b"found"


@pytest.mark.parametrize(
    ("path", "hidden"),
    [
        ("/r/.env", True),
        ("/r/a/.ENV.production", True),
        ("/r/.env.example", False),
        ("/r/.ssh/config.example", True),
        ("/r/.environment", False),
        ("/r/tls/server.pem", True),
        ("/r/.kube/config", True),
        ("/r/config", False),
        ("/private/x/y", True),
        ("/r/private/x", False),
        ("/r/a/b/c/deep.txt", True),
        ("/r/a/deep.txt", True),
    ],
)
def test_patterns(path, hidden):
    assert PathPatterns([*HIDDEN_PATHS, "/private/x", "a/**/deep.txt"]).matches(path) is hidden


@pytest.mark.parametrize(
    ("pattern", "hidden", "shown"),
    [
        ("*.{kdbx, gpg}", ["a.kdbx", "d/A.GPG"], ["a.txt", "gpg"]),
        ("pay[0-9].csv", ["pay1.csv", "pay[0-9].csv"], ["payx.csv"]),
        ("a[^x]b", ["a-b"], ["axb", "a/b"]),
        ("{hr,tax/20*}/", ["hr/a", "tax/2027/a"], ["tax/a"]),
        ("[z-a]{x", ["[z-a]{x"], ["z{x"]),
    ],
)
def test_a_pattern_may_offer_a_choice(pattern, hidden, shown):
    matches = PathPatterns([pattern]).matches
    assert [path for path in hidden + shown if matches(f"/r/{path}")] == hidden
