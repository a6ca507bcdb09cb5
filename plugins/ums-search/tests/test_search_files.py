import json
import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import datetime
from functools import partial

import psutil
import pytest

from mcphub import ToolError
from mcphub.linux import ENABLED
from mcphub.testing import Harness
from tests.support import empty, fill, until


@pytest.fixture(scope="module")
def hub(tmp_path_factory):
    """The root lies in a repository that ignores everything, which must make no difference."""
    outside = tmp_path_factory.mktemp("outside")
    fill(outside, {".git/HEAD": "", ".gitignore": "*\n", "docs2/leak.txt": "needle outside\n"})
    (outside / "docs").mkdir()
    with Harness("ums-search", roots=[outside / "docs"]) as hub:
        yield hub


@pytest.fixture
def root(hub):
    yield hub.root
    empty(hub.root)


@pytest.fixture
def search(hub, root):
    return lambda query="", **arguments: hub.call("search_files", query=query, **arguments)


@pytest.fixture
def grep(search):
    return lambda query, **arguments: search(query, by="content", **arguments)


def paths(result):
    return [file["path"] for file in result["files"]]


def lines(result):
    return [(each["line"], each["text"]) for file in result["files"] for each in file["matches"]]


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({"query": "*.py"}, ["src/a.py", "src/deep/b.py"]),
        ({"query": "*.png"}, ["A.PNG", "shot 9\u202fAM.png"]),
        ({"query": "*.PNG"}, ["A.PNG"]),
        ({"query": "9 am"}, ["shot 9\u202fAM.png"]),
        ({"query": "café"}, ["cafe\u0301.txt"]),
        ({"query": "eep"}, ["src/deep"]),
        ({"query": "deep/b"}, ["src/deep/b.py"]),
        ({"query": "src/*.py"}, ["src/a.py"]),
        ({"query": "[id].tsx"}, ["[id].tsx"]),
        ({"query": r"^[ab]\.p", "regex": True}, ["A.PNG", "src/a.py", "src/deep/b.py"]),
        ({"query": "a", "glob": "*.py"}, ["src/a.py"]),
        ({"path": "src/*/*.py"}, ["src/deep/b.py"]),
        ({"path": "src/a.py"}, ["src/a.py"]),
        ({"type": "folder"}, ["empty", "src", "src/deep"]),
        ({"type": "link"}, ["shortcut"]),
        ({"min_size": "2KB"}, ["A.PNG"]),
        ({"min_size": 1, "max_size": "1.5 kib"}, ["src/a.py"]),
    ],
)
def test_by_name_and_metadata(root, search, arguments, expected):
    empty = ["src/deep/b.py", "shot 9\u202fAM.png", "cafe\u0301.txt", "[id].tsx"]
    fill(root, {"src/a.py": "x" * 1536, "A.PNG": "x" * 2000, **dict.fromkeys(empty, "")})
    (root / "empty").mkdir()
    (root / "shortcut").symlink_to("src")
    result = search(**arguments)
    assert (paths(result), result["total"]) == (expected, len(expected))


def test_by_date(root, search, grep):
    times = {"dec": datetime(2020, 12, 31, 23, 59), "jan": datetime(2021, 1, 2)}
    fill(root, dict.fromkeys([*times, "new"], "text"))
    for name, moment in times.items():
        os.utime(root / name, (0, moment.timestamp()))
    assert paths(search("2021-01", by="date")) == ["jan"]
    assert paths(search("7 days ago", by="date")) == ["new"]
    assert paths(search(modified_before="2021-01-02")) == ["dec"]
    assert paths(grep("text", modified_after="2021-01-02", modified_before="today")) == ["jan"]
    assert search("jan")["files"][0]["modified"].startswith("2021-01-02T00:00:00")


def test_by_content_with_context_and_smart_case(root, grep):
    fill(root, {"a.log": "Error one\nok\n\nan error (2)", "b.log": "ERROR\n", "c.txt": "fine\n"})
    assert grep("error", context=1) == {
        "files": [
            {
                "path": "a.log",
                "count": 2,
                "matches": [
                    {"line": 1, "text": "Error one", "before": [], "after": ["ok"]},
                    {"line": 4, "text": "an error (2)", "before": [""], "after": []},
                ],
            },
            {
                "path": "b.log",
                "count": 1,
                "matches": [{"line": 1, "text": "ERROR", "before": [], "after": []}],
            },
        ],
        "total": 2,
        "total_matches": 3,
    }
    assert lines(grep("Error")) == [(1, "Error one")]
    assert lines(grep("r (2")) == [(4, "an error (2)")]
    assert lines(grep(r"^\Srror$", regex=True)) == [(1, "ERROR")]
    assert paths(grep("error", glob="b*.{log,txt}")) == ["b.log"]
    assert grep("--help")["total"] == 0


@pytest.mark.parametrize(
    ("query", "regex"),
    [("café", False), ("80", False), (r"^caf. \d+$", True), (r"\w{4} 80\z", True), ("0$", True)],
)
def test_every_usual_encoding_and_line_end_gives_the_same(root, grep, query, regex):
    codecs = ["utf-8", "utf-8-sig", "utf-16", "utf-32", "latin-1"]
    for end in ("\n", "\r\n", "\r"):
        text = f"menu{end}CAFÉ 80{end}end{end}"
        fill(root, {f"{codec}{end.encode().hex()}": text.encode(codec) for codec in codecs})
        fill(root, {f"be{end.encode().hex()}": f"\ufeff{text}".encode("utf-16-be")})
    result = grep(query, regex=regex)
    assert lines(result) == [(2, "CAFÉ 80")] * 18
    assert "skipped" not in result


def test_latin_1_that_starts_like_utf_8_and_named_encodings(root, grep):
    fill(root, {"fr": "café» ".encode("latin-1"), "jp": "x\n日本語 ok\n".encode("shift_jis")})
    assert paths(grep("café")) == ["fr"]
    assert paths(grep("ok")) == ["jp"]
    assert lines(grep("日本", encoding="shift_jis")) == [(2, "日本語 ok")]


@pytest.mark.parametrize(
    ("query", "regex"), [("café", False), ("cafe\u0301", False), ("CAFÉ?$|fé$", True)]
)
def test_accents_are_found_when_decomposed_or_beside_a_damaged_line(root, grep, query, regex):
    fill(root, {"nfc": "café\n", "nfd": "cafe\u0301\n", "none": "cafe\n"})
    fill(root, {"cut": "café\n".encode() + b"\xe2\x82\n", "mixed": b"\xc3\xa0\ncaf\xe9\n"})
    assert paths(grep(query, regex=regex)) == ["cut", "mixed", "nfc", "nfd"]


def test_a_regex_taken_literally_gets_a_hint(root, grep):
    fill(root, {"a": "warning"})
    assert "regex=true" in grep("error|warning")["hint"]
    assert "hint" not in grep("error")


def test_ignored_and_binary_files_are_skipped_and_counted(root, search, grep):
    names = ["app/a.txt", "app/build/b.txt", "app/c.tmp", "app/keep.tmp", ".github/d.txt"]
    fill(root, dict.fromkeys([*names, ".git/e.txt"], "needle"))
    fill(root, {".gitignore": "\ufeff/app/build/\r\n*.tmp\r\n", "app/.ignore": "!keep.tmp"})
    fill(root, {"app/photo.jpg": b"\xff\xd8\xff\0needle", "app/paper.pdf": "%PDF-1.4 needle"})
    found = grep("needle")
    assert paths(found) == [".github/d.txt", "app/a.txt", "app/keep.tmp"]
    assert found["skipped"] == {"binary": 2, "ignored": 3}
    assert "all=true" in found["hint"]
    assert grep("needle", all=True)["total"] == 8
    assert paths(grep("needle", path="app")) == ["app/a.txt", "app/keep.tmp"]
    assert paths(grep("needle", glob="*.tmp")) == ["app/keep.tmp"]
    assert paths(grep("needle", path="app/build")) == ["app/build/b.txt"]
    named = search("*.t??", path="app")
    assert (paths(named), named["skipped"]) == (["app/a.txt", "app/keep.tmp"], {"ignored": 2})


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
@pytest.mark.parametrize(
    "rules",
    [
        "*\n!*/\n!*.c",
        "/a\n!/a/b\nb/",
        "a/**\n!a/x.c\n**/b/*.o",
        "a/*/x.*\n\\#n\n# x.c\n[^x].o  ",
        "*.{c,o}\nsp\\ \n\\*",
        "**/b\n!/b",
    ],
)
def test_ignore_files_mean_what_they_do_to_git(root, search, grep, rules):
    names = ["x.c", "y.o", "#n", "sp ", "*"]
    fill(root, {f"{at}{name}": "needle" for at in ("", "a/", "a/b/", "b/") for name in names})
    fill(root, {".gitignore": rules})
    plain = {"PATH": os.environ["PATH"], "HOME": str(root), "GIT_CONFIG_NOSYSTEM": "1"}
    subprocess.run(["git", "init", "-q"], cwd=root, env=plain, check=True)
    command = ["git", "ls-files", "-oz", "--exclude-standard"]
    listed = subprocess.check_output(command, cwd=root, env=plain, text=True)
    expected = set(listed.split("\0")) - {"", ".gitignore"}
    assert set(paths(search())) - {".gitignore"} == expected
    assert set(paths(grep("needle"))) == expected


@pytest.mark.parametrize(
    "switches", [{}, {"all": True}, {"glob": "{.env,*.pem,**}"}, {"glob": "*.{env,pem,txt}"}]
)
def test_secrets_and_the_outside_change_no_result(root, search, grep, switches):
    fill(root, {"app/plain.txt": "needle", ".gitignore": ".env\n.aws\n!*.pem\n"})

    def results():
        named = search("*", type="file", **switches)
        return named, grep("needle", **switches), grep("needle", encoding="utf-8", **switches)

    before = results()
    fill(root, dict.fromkeys([".env", "app/id_rsa", ".ssh/a.txt", ".aws/b.txt"], "needle"))
    fill(root, {".ssh/binary": b"\0needle"})
    links = {"out": "../docs2", "out.txt": "../docs2/leak.txt", "in.txt": ".env", "keys": ".ssh"}
    for name, target in {**links, ".ignore": ".env"}.items():
        (root / name).symlink_to(target)
    assert results() == before
    assert paths(before[1]) == ["app/plain.txt"]
    for path in [*links, ".env", "../docs2", "../*/*.txt", str(root.parent), "out/*"]:
        with pytest.raises(ToolError, match=r"outside the sandbox|hidden"):
            grep("needle", path=path, **switches)


def test_a_folder_swapped_with_a_link_leaks_nothing(root, search, grep):
    """The kernel cannot help here: the link leads to a hidden folder inside the root."""
    fill(root, {f"work/{n}": "plain" for n in range(30)})
    fill(root, {f".ssh/{name}": "needle" for name in [*range(30), "needle"]})
    (root / "link").symlink_to(".ssh")
    with ThreadPoolExecutor(1) as pool:
        calls = pool.submit(lambda: [(grep("needle"), search("needle")) for _ in range(40)])
        while not calls.done():
            for old, new in [
                ("work", "away"),
                ("link", "work"),
                ("work", "link"),
                ("away", "work"),
            ]:
                os.rename(root / old, root / new)
    assert {result["total"] for pair in calls.result() for result in pair} == {0}


@pytest.mark.parametrize("by", ["name", "content"])
def test_pages_cover_everything_once_in_order(root, search, by):
    names = [f"{folder}/item{n:03}" for folder in ("a", "a b", "a.c") for n in range(400)]
    fill(root, dict.fromkeys(names, "item"))
    first = search("item", by=by)
    assert (paths(first), first["total"]) == (names[:100], 1200)
    assert "offset=100" in first["note"]
    seen, page = [], {"next_offset": 0}
    while "next_offset" in page:
        page = search("item", by=by, offset=page["next_offset"], limit=5000)
        assert len(json.dumps(page, separators=(",", ":"))) <= 50_000
        seen += paths(page)
    assert seen == names


def test_a_large_file_pages_by_line_with_context(root, grep):
    text = "".join(f"row {n} {'x' * 40}\r\n" for n in range(1, 120_001))
    fill(root, {"big.log": text.encode() + "row café\r\n".encode("latin-1")})
    result = grep("row")
    assert (result["total_matches"], len(lines(result))) == (120_001, 10)
    assert "as path" in result["note"]
    assert lines(grep("café")) == [(120_001, "row café")]
    page = grep("row", path="big.log", offset=1240, limit=60, context=2)
    assert page["next_offset"] == 1300
    for line, match in enumerate(page["files"][0]["matches"], 1241):
        around = [*match["before"], match["text"], *match["after"]]
        assert [int(each.split()[1]) for each in around] == list(range(line - 2, line + 3))
        assert match["line"] == line


def test_a_long_line_is_shown_around_its_match(root, grep):
    fill(root, {"one.js": "é" * 2_000_000 + "needle" + "y" * 1_000_000})
    assert lines(grep("needle")) == [(1, f"…{'é' * 100}needle{'y' * 194}…")]


def test_odd_names_and_special_files(root, hub, grep):
    names = ["-e", "new\nline", "~home", os.fsdecode(b"caf\xe9"), "d/" * 300 + "deep"]
    fill(root, dict.fromkeys(names, "needle"))
    os.mkfifo(root / "pipe")
    found = paths(grep("needle"))
    assert len(found) == len(names)
    assert [paths(grep("needle", path=path)) for path in found] == [[path] for path in found]
    assert hub.call("search_files", query="deep")["total"] == 1


@pytest.mark.skipif(os.geteuid() == 0 and not ENABLED, reason="unconfined, root reads anything")
def test_unreadable_files_are_counted_and_an_unreadable_parent_is_no_obstacle(tmp_path):
    root = tmp_path / "parent/root"
    fill(root, dict.fromkeys(["open", "closed", "shut/a"], "needle"))
    modes = {root / "closed": 0, root / "shut": 0, root.parent: 0o100}
    for path, mode in modes.items():
        path.chmod(mode)
    try:
        with Harness("ums-search", roots=[root]) as hub:
            result = hub.call("search_files", query="needle", by="content")
    finally:
        for path in modes:
            path.chmod(0o700)
    assert (paths(result), result["skipped"]) == (["open"], {"unreadable": 2})


def test_nested_quantifiers_return(root, search, grep):
    fill(root, {"a" * 200 + "!": "a" * 100_000 + "!"})
    assert grep("^(a+)+$", regex=True)["total"] == search("^(a+)+$", regex=True)["total"] == 0


def test_without_reading_names_can_still_be_searched(tmp_path):
    fill(tmp_path, {"a.txt": "needle"})
    settings = {"permissions": {"allowReadFiles": False}}
    with Harness("ums-search", roots=[tmp_path], settings=settings) as hub:
        assert paths(hub.call("search_files", query="a")) == ["a.txt"]
        with pytest.raises(ToolError, match="allowReadFiles"):
            hub.call("search_files", query="needle", by="content")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"query": "(a", "by": "content", "regex": True}, "unclosed group"),
        ({"query": "(?<=a)b", "regex": True}, "look-around"),
        ({"query": "(a{999}){999}{999}", "by": "content", "regex": True}, "size limit"),
        ({"query": "a\nb", "by": "content"}, "within one line"),
        ({"query": "a\0", "by": "content"}, "NUL"),
        ({"by": "content"}, "Give the text"),
        ({"query": "a", "by": "content", "path": "a.pdf"}, "application/pdf"),
        ({"query": "a", "by": "content", "encoding": "klingon"}, "Unknown encoding"),
        ({"query": "01/02/2027", "by": "date"}, "ambiguous"),
        ({"by": "date"}, "Give a date"),
        ({"min_size": "big"}, "not a size"),
        ({"modified_after": "2027", "modified_before": "2026"}, "earlier"),
        ({"query": r"\r$", "by": "content", "regex": True}, "without their ends"),
        ({"path": "missing"}, "does not exist"),
    ],
)
def test_bad_input_names_the_cause(root, search, arguments, message):
    fill(root, {"a.pdf": "%PDF-1.4"})
    with pytest.raises(ToolError, match=message):
        search(**arguments)


def test_a_call_past_its_deadline_ends_ripgrep_and_holds_up_no_other(tmp_path):
    """ripgrep waits for ever to open an ignore file that is a pipe."""
    fill(tmp_path, {"stuck/a": "needle", "fine/b": "needle"})
    os.mkfifo(tmp_path / "stuck/.ignore")

    def searching():
        children = psutil.Process().children(recursive=True)
        with suppress(psutil.Error):
            return [each for each in children if each.name() == "rg"]

    with (
        Harness("ums-search", roots=[tmp_path], settings={"limits": {"callSeconds": 2}}) as hub,
        ThreadPoolExecutor(1) as pool,
    ):
        call = partial(hub.call, "search_files", query="needle", by="content")
        stuck = pool.submit(call, path="stuck")
        until(searching)
        assert paths(call(path="fine")) == ["fine/b"]
        assert isinstance(stuck.exception(), ToolError)
        until(lambda: searching() == [])
