"""The functions and constants that an expression may name."""

import math
from collections.abc import Callable
from fractions import Fraction
from functools import partial, reduce

from mcphub import ToolError
from ums_calc.values import (
    MOST_DIGITS,
    Value,
    bounded,
    combine,
    is_exact,
    is_noise,
    out_of_range,
    power,
    real,
    reals,
    rounded,
    settled,
)

CONSTANTS = ("pi", "e")
_LARGEST_ANGLE = 10**20
_LARGEST_FACTORIAL = 1500  # Its factorial has more than MOST_DIGITS digits.
_ANY_NUMBER = range(1, 10_000)


def constant(name: str) -> Value:
    return +getattr(reals(), name)


def _whole(value: Value) -> int:
    number = settled(value)
    if number.denominator != 1 or not (is_exact(value) or abs(number) < _LARGEST_ANGLE):
        raise ToolError("Factorials, gcd, lcm, comb, perm and round's digits take whole numbers.")
    return int(number)


def _perm(n: Value, k: Value, count: Callable[[int, int], int] = math.perm) -> int:
    n, k = _whole(n), _whole(k)
    if n < 0 or k < 0:
        raise ToolError("Factorials, comb and perm take no negative numbers.")
    if k > n:
        return 0
    if count is math.comb:
        k = min(k, n - k)
    # The result is at least (n / k) ** k, and for perm at least k factorial.
    if k > MOST_DIGITS / math.log10(max(n // (k or 1), 2)):
        raise out_of_range()
    if count is math.perm and k > _LARGEST_FACTORIAL:
        raise out_of_range()
    return count(n, k)


def _round(value: Value, digits: Value = 0) -> Value:
    """Halves go away from zero, as on paper."""
    scale = power(10, _whole(digits))
    whole = rounded(abs(combine("*", value, scale)), lambda size: (2 * size + 1) // 2)
    return combine("/", -whole if value < 0 else whole, scale)


def _ln(value: Value) -> Value:
    if value <= 0:
        raise ToolError("A logarithm needs a number above zero.")
    return reals().log1p(real(value - 1)) if abs(value - 1) * 2 < 1 else reals().ln(real(value))


def _log(value: Value, base: Value = None) -> Value:
    return _ln(value) if base is None else combine("/", _ln(value), _ln(base))


def _wave(name: str, angle: Value) -> Value:
    if abs(angle) > _LARGEST_ANGLE:
        raise ToolError("An angle can be at most 1e20 radians.")
    value = _real_function(name, angle)
    return 0 * value if is_noise(value, real(angle)) else value


def _tan(angle: Value) -> Value:
    if not (cosine := _wave("cos", angle)):
        raise ToolError("The tangent of a right angle has no value.")
    return _wave("sin", angle) / cosine


def _real_function(name: str, *values: Value) -> Value:
    if name in ("exp", "sinh", "cosh") and abs(values[0]) > 3 * MOST_DIGITS:
        raise out_of_range()
    return getattr(reals(), name)(*map(real, values))


def _fold(step: Callable[[Value, Value], Value], *values: Value) -> Value:
    return reduce(lambda a, b: bounded(step(a, b)), values)


_sum = partial(_fold, partial(combine, "+"))
_PLAIN = ("exp", "asin", "acos", "atan", "sinh", "cosh", "tanh", "degrees", "radians")

# Each name's function, and how many arguments it takes.
FUNCTIONS: dict[str, tuple[Callable[..., Value], range | tuple[int, ...]]] = {
    "abs": (abs, (1,)),
    "sqrt": (lambda x: power(x, Fraction(1, 2)), (1,)),
    "cbrt": (lambda x: power(x, Fraction(1, 3)), (1,)),
    "pow": (power, (2,)),
    "mod": (partial(combine, "%"), (2,)),
    "round": (_round, (1, 2)),
    "floor": (lambda x: rounded(x, math.floor), (1,)),
    "ceil": (lambda x: rounded(x, math.ceil), (1,)),
    "trunc": (lambda x: rounded(x, math.trunc), (1,)),
    "min": (lambda *values: min(values, key=settled), _ANY_NUMBER),
    "max": (lambda *values: max(values, key=settled), _ANY_NUMBER),
    "sum": (_sum, _ANY_NUMBER),
    "mean": (lambda *values: combine("/", _sum(*values), len(values)), _ANY_NUMBER),
    "gcd": (partial(_fold, lambda a, b: math.gcd(_whole(a), _whole(b)), 0), _ANY_NUMBER),
    "lcm": (partial(_fold, lambda a, b: math.lcm(_whole(a), _whole(b)), 1), _ANY_NUMBER),
    "factorial": (lambda n: _perm(n, n), (1,)),
    "perm": (_perm, (2,)),
    "comb": (partial(_perm, count=math.comb), (2,)),
    "ln": (_ln, (1,)),
    "log": (_log, (1, 2)),
    "log2": (partial(_log, base=2), (1,)),
    "log10": (partial(_log, base=10), (1,)),
    "sin": (partial(_wave, "sin"), (1,)),
    "cos": (partial(_wave, "cos"), (1,)),
    "tan": (_tan, (1,)),
    "atan2": (partial(_real_function, "atan2"), (2,)),
    **{name: (partial(_real_function, name), (1,)) for name in _PLAIN},
}


def call(name: str, arguments: list[Value]) -> Value:
    function, counts = FUNCTIONS[name]
    if len(arguments) not in counts:
        wanted = " or ".join(map(str, counts[:2]))
        raise ToolError(f"{name} takes {wanted} argument(s), and was given {len(arguments)}.")
    return bounded(function(*arguments))
