import math
from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mcphub import ToolError
from mcphub.testing import Harness
from ums_calc import calculate
from ums_calc.functions import FUNCTIONS

quick = settings(derandomize=True, max_examples=200, deadline=None, database=None)


@pytest.fixture(scope="module")
def hub():
    with Harness("ums-calc") as hub:
        yield hub


@pytest.mark.parametrize(
    ("a", "operation", "b", "expected"),
    [
        (0.1, "add", 0.2, {"result": 0.3}),
        (0, "subtract", 0, {"result": 0}),
        (1.1, "multiply", 1.1, {"result": 1.21}),
        (6, "divide", 3, {"result": 2}),
        (1, "divide", 3, {"result": 1 / 3, "exact": "1/3"}),
        (10**30, "add", 1, {"result": 10**30 + 1, "exact": str(10**30 + 1)}),
        (1e20, "add", 0.1, {"result": 1e20, "exact": "100000000000000000000.1"}),
        (1e300, "multiply", 1e300, {"result": str(10**600), "exact": str(10**600)}),
    ],
)
def test_two_numbers(hub, a, operation, b, expected):
    assert hub.call("ums-calc", a=a, b=b, operation=operation) == expected


@pytest.mark.parametrize(
    ("expression", "result"),
    {
        "0.1 + 0.2": 0.3,
        "1/3*3": 1,
        "2+3*4": 14,
        "-2^2": -4,
        "2**3**2": 512,
        "2^-2": 0.25,
        "10-2-3": 5,
        "-7 // 2 + 7 % 3": -3,
        "6 × 7 − 4 ÷ 2 =": 40,
        "1_000 + 0xFF + 1e3 + .5": 2255.5,
        "5! + comb(52, 5) + perm(5, 2)": 2_599_100,
        "sqrt(2.25) + (-8)^(1/3)": -0.5,
        "round(2.675, 2)": 2.68,
        "round(-2.5)": -3,
        "round(1250, -2)": 1300,
        "floor(log(1000, 10))": 3,
        "floor(sqrt(2)^2)": 2,
        "gcd(12, 18) * lcm(4, 6)": 72,
        "mean(1, 2, 6) + MAX(1, 2) + min(pi, 3)": 8,
        "sqrt(10^200) - 10^100": 0,
    }.items(),
)
def test_exact_expressions(hub, expression, result):
    assert hub.call("ums-calc", expression=expression) == {"result": result}


@pytest.mark.parametrize(
    ("expression", "result"),
    {
        "sqrt(2)": math.sqrt(2),
        "sqrt(2)^2 - 2": 0,
        "sin(pi)": 0,
        "cos(radians(60))": 0.5,
        "ln(e)": 1,
        "(1 + 1e-70)^(10^70)": math.e,
        "exp(1000)": "1.970071114017047e+434",
    }.items(),
)
def test_what_cannot_be_exact_says_so(hub, expression, result):
    assert hub.call("ums-calc", expression=expression) == {"result": result, "approximate": True}


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        *((each, "Division by zero") for each in ("1/0", "1%0", "0^-1", "1/sin(pi)")),
        *((each, "4,000 digits") for each in ("9^9^9", "1e999999999", "(10^9)!", "exp(1e99)")),
        ("comb(10^100, 10^50)", "4,000 digits"),
        ("(10^3999)!", "4,000 digits"),
        ("1e99 % pi", "needs more digits"),
        ("sqrt(-1)", "no real value"),
        ("ln(0)", "above zero"),
        ("tan(pi/2)", "right angle"),
        ("2.5!", "whole numbers"),
        ("5!!", "not '!!'"),
        ("1,000 + 1", "no separators"),
        ("max(1,000, 2)", "no separators"),
        ("50% + 10", "Write 15% as 0.15"),
        ("2(3)", "Expected an operator"),
        ("(1+2", r"Expected '\)' after '\( 1 \+ 2', not the end"),
        ("sqrt(1, 2)", "takes 1 argument"),
        ("open('f')", "'open' is unknown"),
        pytest.param("(" * 500, "nests at most", id="deep"),
        pytest.param("1+" * 6000, "at most 10,000", id="long"),
    ],
)
def test_mistakes_are_explained(hub, expression, message):
    with pytest.raises(ToolError, match=message):
        hub.call("ums-calc", expression=expression)


@pytest.mark.parametrize("arguments", [{}, {"a": 1, "b": 2}, {"a": 1, "expression": "2"}])
def test_half_of_each_form_is_refused(hub, arguments):
    with pytest.raises(ToolError, match="Give either"):
        hub.call("ums-calc", **arguments)


def joined(left, sign, right):
    value = {"+": Fraction.__add__, "-": Fraction.__sub__, "*": Fraction.__mul__}[sign]
    return f"({left[0]} {sign} {right[0]})", value(left[1], right[1])


@quick
@given(
    st.recursive(
        st.decimals(-1000, 1000, places=3).map(lambda number: (str(number), Fraction(number))),
        lambda inner: st.builds(joined, inner, st.sampled_from("+-*"), inner),
        max_leaves=8,
    )
)
def test_no_digit_is_lost(case):
    answer = calculate(expression=case[0])
    assert Fraction(str(answer.get("exact", answer["result"]))) == case[1]


@settings(quick, max_examples=400)
@given(
    st.recursive(
        st.sampled_from(["0", "1", "-1", "2", "0.5", "pi", "1e3999", "1e-3999", "1500", "²", "."]),
        lambda inner: (
            st.builds("({}){}({})".format, inner, st.sampled_from([*"+-*/%^", "//"]), inner)
            | st.builds("{}({})".format, st.sampled_from(list(FUNCTIONS)), inner)
            | st.builds("{}({},{})".format, st.sampled_from(list(FUNCTIONS)), inner, inner)
        ),
        max_leaves=4,
    )
)
def test_every_expression_has_an_answer_or_an_explanation(expression):
    try:
        result = calculate(expression=expression)["result"]
    except ToolError as error:
        assert str(error).endswith(".")
    else:
        assert isinstance(result, str) or math.isfinite(result)
