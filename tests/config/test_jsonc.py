"""JSON with comments: reading it, and editing it so that all else stays."""

import copy
import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mcphub.config import jsonc

KEYS = st.sampled_from(["a", "b", "c", "", 'q"', "//", "/*", ",}", "é\\"])
SCALARS = st.one_of(st.booleans(), st.integers(), KEYS, st.text(max_size=4))
VALUES = st.recursive(
    SCALARS | st.none(),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=6,
)
GAPS = ["", " ", "\n", "\n\t", "\r\n  ", '// #{} ", }}\n', "/* #{} , // ] */", " // #{}  \r\n"]


@st.composite
def documents(draw):
    """An object, and its text with numbered comments and trailing commas all over."""
    value = draw(st.dictionaries(KEYS, VALUES, max_size=4))
    random, count = draw(st.randoms(use_true_random=True)), iter(range(10**6))

    def gap():
        return random.choice(GAPS).format(next(count))

    def text(item):
        if isinstance(item, dict):
            parts, ends = [f"{text(k)}:{text(v)}" for k, v in item.items()], "{}"
        elif isinstance(item, list):
            parts, ends = list(map(text, item)), "[]"
        else:
            return gap() + json.dumps(item, ensure_ascii=random.random() < 0.5) + gap()
        comma = random.choice(["", ","]) if parts else ""
        return gap() + ends[0] + ",".join(parts) + comma + gap() + ends[1] + gap()

    return value, text(value)


def assigned(value, keys, new):
    value = level = copy.deepcopy(value)
    for key in keys[:-1]:
        if not isinstance(level.get(key), dict):
            if new is None:
                return value
            level[key] = {}
        level = level[key]
    if new is None:
        level.pop(keys[-1], None)
    else:
        level[keys[-1]] = new
    return value


@settings(max_examples=400)
@given(documents(), st.lists(KEYS, min_size=1, max_size=3), VALUES)
def test_an_edit_changes_one_member_and_no_other(document, keys, new):
    value, text = document
    assert jsonc.loads(text) == value
    assert jsonc.loads(jsonc.assign(text, keys, new)) == assigned(value, keys, new)


@settings(max_examples=200)
@given(documents(), VALUES.filter(lambda value: value is not None))
def test_adding_and_removing_a_member_keeps_every_comment(document, new):
    value, text = document
    added = jsonc.assign(text, ["new", "inner"], new)
    removed = jsonc.assign(added, ["new"], None)
    assert jsonc.loads(removed) == value
    for each in (added, removed):
        assert re.findall(r"/[/*] #\d+", each) == re.findall(r"/[/*] #\d+", text)


@given(st.text('{}[]",:/*\\ \n1a', max_size=14))
def test_any_text_is_edited_or_refused(text):
    try:
        edited = jsonc.assign(text, ["k"], 1)
    except ValueError:
        return
    assert jsonc.loads(edited) == jsonc.loads(text) | {"k": 1}


@pytest.mark.parametrize("step", ["  ", "    ", "\t"])
def test_a_new_member_is_indented_like_the_file(step):
    before = json.dumps({"a": {"b": 1}}, indent=step)
    after = json.dumps({"a": {"b": 1, "c": {"d": [2]}}}, indent=step)
    assert jsonc.assign(before, ["a", "c"], {"d": [2]}) == after
    assert jsonc.assign(after, ["a", "c"], None) == before


@pytest.mark.parametrize(
    "text", ["/* " * 300_000, '"' + '\\"' * 300_000, '{"a": NaN}', "1e999", "{} /*"], ids=range(5)
)
def test_what_never_closes_or_is_no_number_is_refused(text):
    with pytest.raises(ValueError, match=r"line 1 column|is not a finite number"):
        jsonc.loads(text)
