"""References: checked before a run, equal to plain JMESPath in it, and bounded."""

import jmespath
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mcphub.errors import ToolError
from mcphub.hub.operations.expressions import Budget, Expression, template

NAMES = st.sampled_from(["a", "b", "c"])
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-3, 3) | st.sampled_from(["x", "$from", "a"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(NAMES, inner),
    max_leaves=8,
)
SCOPES = st.fixed_dictionaries(dict.fromkeys("abc", VALUES))
FORMS = [
    *("({0}).a", "({0})[0]", "({0})[1:]", "({0})[*].b", "({0})[]", "({0}).*", "({0})[?c]"),
    *("{0} | b", "[{0}, {1}]", "{{k: {0}}}", "{0} || {1}", "{0} && {1}", "!({0})", "{0} == {1}"),
    *("({0}) < ({1})", "length({0})", "map(&a, {0})", "join('-', {0})", "not_null({0}, {1})"),
]
EXPRESSIONS = st.recursive(
    NAMES | st.sampled_from(["'x'", "`[1, 2]`"]),
    lambda inner: st.builds(str.format, st.sampled_from(FORMS), inner, inner),
    max_leaves=6,
)
PIECES = [*"ab@.*[]{}()|&!<=,:?`'\"-1 ", "sum", "sort_by", "merge", "to_number", "ceil", "contains"]


def outcome(expression, scope):
    try:
        return expression.evaluate(scope, Budget(10**6))
    except ToolError:
        return None


@settings(max_examples=300)
@given(EXPRESSIONS, SCOPES)
def test_an_expression_is_jmespath_and_depends_only_on_the_names_it_reads(text, scope):
    expression = Expression(text, "abc")
    try:
        expected = jmespath.search(text, scope)
    except (ValueError, TypeError):
        expected = None
    assert outcome(expression, scope) == expected
    assert outcome(expression, {name: scope[name] for name in expression.reads}) == expected
    for name in expression.reads:
        with pytest.raises(ToolError, match=f"refers to '{name}'"):
            Expression(text, set("abc") - {name})


@pytest.mark.filterwarnings("ignore:deprecated string literal")
@settings(max_examples=300)
@given(st.lists(st.sampled_from(PIECES), max_size=9).map("".join), SCOPES)
def test_any_text_gives_a_value_or_an_error_that_quotes_it(text, scope):
    try:
        assert Expression(text, "abc").evaluate(scope, Budget(10**6)) is not None
    except ToolError as error:
        assert f"'{text}'" in str(error)


@given(VALUES)
def test_what_a_reference_finds_is_data_and_all_else_is_kept(value):
    found = {"$from": "b", "value": value}
    fill = template({"plain": value, "deep": [{"$from": "a"}]}, "ab")
    assert fill({"a": found, "b": 1}, Budget(10**6)) == {"plain": value, "deep": [found]}


@pytest.mark.parametrize(
    "text",
    [
        "a" + " | [@, @]" * 100 + " | to_string(@)",
        "a" + " | {x: @, y: @}" * 100,
        "a" + " | [@, @][]" * 100,
        "a" + " | join(to_string(@), @) | [@, @, @]" * 20,
    ],
)
def test_an_expression_that_doubles_its_data_is_stopped(text):
    with pytest.raises(ToolError, match="more data than one step may take"):
        Expression(text, "a").evaluate({"a": ["x"] * 1000}, Budget(10**6))


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ({"$from": "nope(a)"}, "no function nope"),
        ({"$from": "a[*].length(b, c)"}, "takes 1 argument"),
        ({"$from": "my-step.files"}, "double quotes"),
        ({"$from": "(" * 999 + "a" + ")" * 999}, "not valid JMESPath"),
        ({"$from": "a" * 2001}, "at most 2000"),
        ({"$from": 3}, "JMESPath string"),
        ({"$from": "a", "default": 1}, "only key"),
    ],
)
def test_a_bad_reference_is_refused_before_it_is_used(value, message):
    with pytest.raises(ToolError, match=message):
        template(value, "a")
