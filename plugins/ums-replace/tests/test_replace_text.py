import os
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from mcphub import ToolError
from mcphub.testing import Harness
from tests.support import empty, fill


@pytest.fixture(scope="module")
def hub(tmp_path_factory):
    with Harness("ums-replace", roots=[tmp_path_factory.mktemp("root")]) as hub:
        yield hub


@pytest.fixture
def root(hub):
    yield hub.root
    empty(hub.root)


@pytest.fixture
def replace(hub, root):
    return lambda old, new, **more: hub.call("replace_text", search=old, replace=new, **more)


def contents(root):
    files = [path for path in root.rglob("*") if path.is_file() and not path.is_symlink()]
    return {str(path.relative_to(root)): path.read_bytes() for path in files}


REGEX, WORD = {"regex": True}, {"whole_word": True}


@pytest.mark.parametrize(
    ("before", "old", "new", "options", "after"),
    [
        ("a\r\nb\nc\r\n", "a", "x", {}, "x\r\nb\nc\r\n"),
        ("a\r\nb\nc\r\n", "$", ";", REGEX, "a;\r\nb;\nc;\r\n"),
        ("a\r\nb\r\nc", "a\nb", "x\ny\nz", {}, "x\r\ny\r\nz\r\nc"),
        ("a\nb\n", "a\r\nb", "x\r\ny", {}, "x\ny\n"),
        ("é\r\na\r\nb\r\n", r"(a)\n(b)", r"$2\n$1", REGEX, "é\r\nb\r\na\r\n"),
        ("a\r\nb\r\n", r"a\r?\n", "", REGEX, "b\r\n"),
        ("a\r\nb\r\n", r"a\r\n", "", REGEX, "b\r\n"),
        ("a\rb\r", "^b$", "x\ny", REGEX, "a\rx\ry\r"),
        ("a \r\n\r\nb\t", r"\s+$", "", REGEX, "a\r\n\r\nb"),
        ("a\n\nb", "^", "# ", REGEX, "# a\n# \n# b"),
        ("a\nb", "$", ";", REGEX, "a;\nb;"),
        ("é中", "x*", "-", REGEX, "-é-中-"),
        ("a.b axb A.B", "a.b", r"$1\n", {}, r"$1\n axb A.B"),
        ("a.b A.B", r"(?i)a\.b", "-", REGEX, "- -"),
        ("cat cats écat cat_ (cat)", "cat", "$1", WORD, "$1 cats écat cat_ ($1)"),
        ("f(x) f(x)y", "f(x)", "g", WORD, "g f(x)y"),
        ("12px", r"(\d+)px", "$1pt", REGEX, "12pt"),
        ("ab", r"(?P<n>a)(?:)(b)", r"\2\g<n>${n}$n $$5 $& \\ $", REGEX, "baaa $5 ab \\ $"),
        ("http https", "http", "https", {}, "https https"),
        ("http https", "http", "https", REGEX, "https https"),
        ("log app.log", "log", "app.log", WORD, "app.log app.log"),
        ("https http", "https", "http", {}, "http http"),
        ("café cafe\u0301 cafe", "café", "tea", {}, "tea tea cafe"),
        ("é1 e\u03012", r"(?P<é>é)(\d)", "$2", REGEX, "1 2"),
        ("<a\r\nb>c", "(?s)<.*>", "", REGEX, "c"),
        ("<a\nb>c", r"<[\s\S]*?>", "", REGEX, "c"),
        ("a\n\nb", r"[\r\n]+", ",", REGEX, "a,b"),
        (r"a\r\n", r"\r\n", r"\n", {}, r"a\n"),
        ("-e --x", "--x", "-y", WORD, "-e -y"),
    ],
)
@pytest.mark.parametrize("path", [".", "a.txt"])
def test_only_the_matches_change(root, replace, before, old, new, options, after, path):
    fill(root, {"a.txt": before})
    replace(old, new, path=path, **options)
    assert (root / "a.txt").read_bytes().decode() == after


@settings(derandomize=True, max_examples=40, deadline=None, suppress_health_check=list(HealthCheck))
@given(
    st.lists(st.tuples(st.text("ab é中", max_size=5), st.sampled_from(["\n", "\r\n"])), max_size=6),
    st.sampled_from(["a+", r"\w$", "^.", r"[^a\n]b?", r"\b\S"]),
)
def test_a_regex_does_to_each_line_what_python_would(root, replace, lines, regex):
    fill(root, {"a.txt": "".join(line + end for line, end in lines)})
    replace(regex, "<$0>", regex=True)
    expected = "".join(re.sub(regex, r"<\g<0>>", line) + end for line, end in lines)
    assert (root / "a.txt").read_bytes().decode() == expected


@pytest.mark.parametrize(
    ("old", "new", "options"),
    [("80", "81", {}), ("é 80", "é 81", {}), (r"(\w{4}) 80$", "$1 81", REGEX), ("80", "81", WORD)],
)
def test_encodings_and_marks_stay(root, replace, old, new, options):
    def files(text):
        codecs = ["utf-8", "utf-8-sig", "utf-16", "utf-32", "latin-1"]
        return {"be": f"\ufeff{text}".encode("utf-16-be")} | {c: text.encode(c) for c in codecs}

    fill(root, files("café 80\r\n£\r\n"))
    assert replace(old, new, **options)["files_changed"] == 6
    assert contents(root) == files("café 81\r\n£\r\n")


def test_a_named_encoding(root, replace):
    fill(root, {"a": "日本語\n".encode("shift_jis")})
    replace("日本", "英", encoding="shift_jis")
    assert contents(root) == {"a": "英語\n".encode("shift_jis")}


def test_a_file_that_is_only_partly_utf8_takes_only_ascii(root, replace):
    fill(root, {"a": "café 80\n".encode() + b"\xe2\x82\n"})
    for old, new in (("café", "tea"), ("80", "é")):
        assert replace(old, new)["skipped_files"] == [{"path": "a", "reason": "encoding"}]
    replace("80", "81")
    assert contents(root) == {"a": "café 81\n".encode() + b"\xe2\x82\n"}


def test_a_replacement_that_would_fill_the_memory_is_refused(root, replace):
    fill(root, {"a": "a" * 1_000_000})
    with pytest.raises(ToolError, match="would grow by over 256 MB"):
        replace("a", "b" * 1_000_000)


def test_a_tree_is_previewed_changed_and_undone_as_one(hub, root, replace):
    fill(root, {"b/c.md": "http://a https://b http://c\n", "a.sh": "http://d\n", "e.md": "none"})
    (root / "a.sh").chmod(0o755)
    before = contents(root)
    preview = replace("http", "https", dry_run=True)
    assert "-http://d\n+https://d\n" in preview["diff"]
    assert contents(root) == before
    result = replace("http", "https")
    assert (result["files_changed"], result["replacements"], result["skipped"]) == (2, 3, 1)
    assert result["files"] == [
        {"path": "a.sh", "replacements": 1},
        {"path": "b/c.md", "replacements": 2},
    ]
    assert (root / "b/c.md").read_text() == "https://a https://b https://c\n"
    assert (root / "a.sh").stat().st_mode & 0o777 == 0o755
    again = replace("http", "https")
    assert (again["files_changed"], again["skipped_because"]) == (0, {"already_replaced": 4})
    hub.call("undo", change=result["change"])
    assert contents(root) == before


def test_what_cannot_change_is_skipped_and_counted(root, replace, tmp_path):
    names = ["a.txt", "locked.txt", ".bashrc", ".env", ".ssh/config", "build/b", ".git/config"]
    fill(root, dict.fromkeys(names, "old"))
    fill(root, {"photo": b"\0old", "latin": b"old \xe9", ".gitignore": "build\n.env"})
    fill(tmp_path, {"outside": "old"})
    (root / "out").symlink_to(tmp_path)
    (root / "in").symlink_to(".env")
    (root / "locked.txt").chmod(0o444)
    before = contents(root)
    result = replace("old", "中")
    assert contents(root) == before | {"a.txt": "中".encode()}
    reasons = {"binary": 1, "encoding": 1, "protected": 1, "read_only": 1}
    assert (result["skipped"], result["skipped_because"]) == (6, reasons | {"ignored": 2})
    assert [each["path"] for each in result["skipped_files"]] == [".bashrc", "latin", "locked.txt"]
    assert replace("old", "中", all=True)["skipped_because"] == reasons | {"protected": 2}
    assert contents(root) == before | dict.fromkeys(["a.txt", "build/b"], "中".encode())
    for path, message in {
        "photo": "binary",
        "latin": "has no '中'",
        "locked.txt": "read-only",
        ".bashrc": "protected",
        "in": "hidden",
        "out": "outside",
        "out/outside": "outside",
        "../*": "outside",
    }.items():
        with pytest.raises(ToolError, match=message):
            replace("old", "中", path=path)
    assert contents(tmp_path) == {"outside": b"old"}


def test_many_files_have_true_totals_and_a_short_list(root, replace):
    fill(root, {f"{n // 50}/{n}.{'md' if n % 10 else 'py'}": f"v{n} v{n}\n" for n in range(600)})
    result = replace(r"v(\d+)", "w$1", regex=True, glob="*.md")
    assert (result["files_changed"], result["replacements"]) == (540, 1080)
    assert len(result["files"]) == 50
    assert "540" in result["note"]
    for name, text in contents(root).items():
        word = ("w" if name.endswith("md") else "v") + Path(name).stem
        assert text.decode() == f"{word} {word}\n"


def test_twenty_replacements_in_one_file_at_once_all_land(root, replace):
    fill(root, {"a": "".join(f"<{n}>\n" for n in range(20))})
    with ThreadPoolExecutor(20) as pool:
        list(pool.map(lambda n: replace(f"<{n}>", f"[{n}]", path="a"), range(20)))
    assert (root / "a").read_text() == "".join(f"[{n}]\n" for n in range(20))


def test_nested_quantifiers_return(root, replace):
    fill(root, {"a": "a" * 100_000 + "!"})
    assert replace("^(a+)+$", "", regex=True, path="a")["replacements"] == 0


@pytest.mark.parametrize(
    ("old", "new", "options", "message"),
    [
        ("", "x", {}, "Give the text"),
        ("(a", "x", REGEX, "unclosed group"),
        ("(a", "x", REGEX | {"path": "a"}, "unclosed group"),
        (r"(a)\1", "x", REGEX, "backreferences"),
        (r"(a)[(]?\(?", "$2", REGEX, "no such group"),
        ("a", "$HOME", REGEX, "no such group"),
        (r"(?-u:\xc3)", "x", REGEX, "part of a character"),
        ("\r\n", "\n", {}, "use edit_file"),
        ("\n", "\r\n", {}, "use edit_file"),
        (r"\r?\n", "\n", REGEX, "use edit_file"),
        (r"\r$", "", REGEX, "use edit_file"),
        ("(a)", r"\U$1", REGEX, "letter case"),
        ("a", "x", {"encoding": "klingon"}, "Unknown encoding"),
        ("a", "x", {"path": "missing"}, "does not exist"),
        ("a", "x", {"path": "pipe"}, "special file"),
        ("a", "x", {"dryRun": True}, "dry_run"),
    ],
)
def test_bad_input_names_the_cause_and_changes_nothing(root, replace, old, new, options, message):
    fill(root, {"a": "aé"})
    os.mkfifo(root / "pipe")
    with pytest.raises(ToolError, match=message):
        replace(old, new, **options)
    assert contents(root) == {"a": "aé".encode()}


def test_a_read_only_root_inside_the_tree_is_skipped(tmp_path):
    fill(tmp_path, {"a": "old", "archive/b": "old"})
    roots = [tmp_path, {"path": str(tmp_path / "archive"), "readOnly": True}]
    with Harness("ums-replace", roots=roots) as hub:
        result = hub.call("replace_text", search="old", replace="new")
    assert result["skipped_files"] == [{"path": "archive/b", "reason": "protected"}]
    assert contents(tmp_path) == {"a": b"new", "archive/b": b"old"}
