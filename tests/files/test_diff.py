"""A diff turns the old text into the new, and shows little else."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mcphub.files import unified_diff

quick = settings(derandomize=True, max_examples=300, deadline=None, database=None)
pieces = st.sampled_from(["a\n", "b\n", "c\r\n", "\n", "é", "\r", "-\n", "@@\n", "\\\n", "\u2028"])
texts = st.lists(pieces | st.integers(0, 9).map("{}\n".format), max_size=25).map("".join)
padding = st.builds(
    lambda line, size: line * (size // len(line)),
    st.sampled_from(["a\n", "\n", "x", "a\nb\n", "y" * 3000 + "\n"]),
    st.sampled_from([0, 4090, 4096, 4100, 9000]),
)


def lines_of(text):
    return re.findall(r"[^\n]*\n|[^\n]+", text)


def applied(diff, old):
    """As strict as `patch --fuzz=0`, and no hunk may be moved."""
    source, result, at = lines_of(old), [], 0
    hunks = re.split(r"(?m)^@@ -(\d+),?(\d*) \+(\d+),?(\d*) @@\n", diff)[1:]
    for start, count, new_start, new_count, body in zip(*[iter(hunks)] * 5, strict=True):
        lines = [
            line.removesuffix("\n") if marker else line
            for line, marker in re.findall(r"([ +-][^\n]*\n)(\\ No newline.*\n)?", body)
        ]
        before = [line[1:] for line in lines if line[0] != "+"]
        after = [line[1:] for line in lines if line[0] != "-"]
        assert (len(before), len(after)) == (int(count or 1), int(new_count or 1))
        first = int(start) - bool(before)
        assert first >= at
        result += source[at:first]
        assert len(result) == int(new_start) - bool(after)
        at = first + len(before)
        assert source[first:at] == before
        signs = "".join(line[0] for line in lines)
        assert signs.startswith("   ") or first == 0
        assert signs.endswith("   ") or at == len(source)
        result += after
    return "".join(result + source[at:])


@quick
@given(texts, texts)
def test_a_diff_applies_back(old, new):
    assert applied(unified_diff(old, new, "f"), old) == new


@settings(quick, max_examples=120)
@given(padding, texts, texts, padding)
def test_a_diff_inside_a_long_text_applies_back(start, old, new, end):
    old, new = start + old + end, start + new + end
    assert applied(unified_diff(old, new, "f"), old) == new


def test_one_changed_line_among_many_is_shown_with_three_on_each_side():
    old = "".join(f"{number}\n" for number in range(1, 100_000))
    assert unified_diff(old, old.replace("\n50000\n", "\nx\n"), "f") == (
        "--- f\n+++ f\n@@ -49997,7 +49997,7 @@\n"
        " 49997\n 49998\n 49999\n-50000\n+x\n 50001\n 50002\n 50003\n"
    )


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (None, "a\n", "--- /dev/null\n+++ f\n@@ -0,0 +1 @@\n+a\n"),
        ("a", None, "--- f\n+++ /dev/null\n@@ -1 +0,0 @@\n-a\n\\ No newline at end of file\n"),
        ("a", "a", ""),
    ],
)
def test_new_deleted_and_unchanged_files(old, new, expected):
    assert unified_diff(old, new, "f") == expected


@pytest.mark.parametrize("new", ["x" * 5000, "x\n" * 5000], ids=["one line", "many lines"])
def test_a_long_diff_is_cut_to_the_limit_and_says_so(new):
    diff = unified_diff("a\n", new, "f", 200)
    assert 190 < len(diff) <= 200
    assert diff.endswith("\n[The rest of this diff is left out.]\n")


def test_changes_too_far_apart_are_not_compared_under_a_limit():
    middle = "x\n" * 250_000
    diff = unified_diff(f"a\n{middle}b\n", f"c\n{middle}d\n", "f", 8000)
    assert diff == "--- f\n+++ f\n[The changes span over 200,000 lines, too many to show.]\n"


def test_a_file_name_cannot_add_lines():
    assert unified_diff(None, "", "a\n+b") == '--- /dev/null\n+++ "a\\n+b"\n'
