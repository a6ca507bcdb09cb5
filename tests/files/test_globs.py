import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mcphub import ToolError
from mcphub.files import Glob


@pytest.mark.parametrize(
    ("pattern", "yes", "no"),
    [
        ("*.py", ["a.py", "src/a.py", ".a.py", "A.PY", "new\nline.py"], ["a.pyc", "a.py/b"]),
        ("*.PNG", ["a.PNG"], ["a.png"]),
        ("*.{js,ts{,x}}", ["a.js", "a.ts", "a.tsx"], ["a.jsx"]),
        ("src/*.py", ["src/a.py"], ["src/b/a.py", "lib/src/a.py"]),
        ("./*.py", ["a.py"], ["src/a.py"]),
        ("src/**/*.py", ["src/a.py", "src/b/c/a.py"], ["a.py"]),
        ("src/", ["src/a", "src/b/c", "lib/src/a"], ["src", "lib/a"]),
        ("!tests", ["a", "tests.py"], ["tests", "tests/a", "b/tests/c/d"]),
        ("!a/b", ["b/c", "c/a/b/d"], ["a/b", "a/b/c"]),
        ("*.js, *.ts", ["a.js", "a.ts"], ["a.py"]),
        ("*, final.doc", ["a, final.doc"], ["a"]),
        ("!*.min.js", ["a.js"], ["lib/a.min.js"]),
        ("log[0-9].?", ["log1.a"], ["logx.a", "log1.ab"]),
        ("café *", ["cafe\u0301\u202f1"], ["cafe 1"]),
        ("[", ["["], ["a"]),
        ("*a" * 40 + "b", ["a" * 40 + "b"], ["a" * 255]),
        ("**/a/" * 40 + "b", ["a/" * 40 + "b"], ["a/" * 200 + "c"]),
    ],
)
def test_matching(pattern, yes, no):
    assert list(filter(Glob(pattern).matches, yes + no)) == yes


@pytest.mark.parametrize("pattern", ["{a,b}" * 40, "*" * 5000])
def test_a_huge_glob_is_refused(pattern):
    with pytest.raises(ToolError, match="at most"):
        Glob(pattern)


@settings(derandomize=True, max_examples=200)
@given(
    st.lists(st.sampled_from(["a", "b", "*", "a*", "?", "**"]), max_size=4),
    st.lists(st.sampled_from(["a", "b", "ab"]), min_size=1, max_size=4),
)
def test_paths_match_as_the_equivalent_regex_does(parts, names):
    regex = "".join(
        "(?:[ab]+/)*" if part == "**" else part.replace("*", "[ab]*").replace("?", "[ab]") + "/"
        for part in parts
    )
    path = "/".join([*names, "x"])
    assert Glob("/".join([".", *parts, "x"])).matches(path) == bool(re.fullmatch(regex + "x", path))
