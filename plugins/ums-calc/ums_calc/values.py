"""Numbers and their operators. A value stays an exact integer or fraction for as long as it can.

One that cannot, such as a root of 2, becomes an mpmath float, and all that is computed from it too.
"""

import operator
from collections.abc import Callable
from decimal import Context, Decimal, Inexact
from fractions import Fraction
from functools import cache
from typing import Any

from mcphub import ToolError

Value = Any
"""An int, a Fraction that is not whole, or an mpmath float, which has no static type."""

MOST_DIGITS = 4000
TRUSTED_DIGITS = 40
_WORKING_DIGITS = 60
_TOO_LARGE = 10**MOST_DIGITS
_MOST_BITS = _TOO_LARGE.bit_length()
_LARGEST_SAFE_INTEGER = 2**53
_DOUBLE_RANGE = 10**307
_OPERATORS: dict[str, Callable[[Value, Value], Value]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
}


@cache
def reals() -> Any:
    """mpmath, which is slow to load and seldom needed."""
    from mpmath import MPContext  # type: ignore[import-untyped,unused-ignore]

    context = MPContext()
    context.dps = _WORKING_DIGITS
    return context


def is_exact(value: Value) -> bool:
    return type(value) is int or type(value) is Fraction


def exact(number: float | str) -> Value:
    """The number as it was written: 0.1 is one tenth, not the double nearest to it."""
    if isinstance(number, int):
        return bounded(number)
    written = str(number)
    if len(written) > MOST_DIGITS or len(written.partition("e")[2].lstrip("+-0")) > 4:
        raise out_of_range()
    return bounded(Fraction(*Decimal(written).as_integer_ratio()))


def real(value: Value) -> Value:
    return reals().mpf(value.numerator) / value.denominator if is_exact(value) else value


def settled(value: Value) -> Value:
    """An exact value, without the noise in an approximate one's last digits."""
    return value if is_exact(value) else Fraction(reals().nstr(value, TRUSTED_DIGITS))


def out_of_range() -> ToolError:
    return ToolError(
        f"A number would need more than {MOST_DIGITS:,} digits. Work with its logarithm instead."
    )


def bounded(value: Value) -> Value:
    """`value` in its simplest form. Refusing large ones keeps every later step quick."""
    if is_exact(value):
        if abs(value.numerator) < _TOO_LARGE and value.denominator < _TOO_LARGE:
            return value.numerator if value.denominator == 1 else value
        value = real(value)
    if not isinstance(value, reals().mpf) or not reals().isfinite(value):
        raise ToolError("That has no real value. Check each root, logarithm, asin and acos.")
    if value and not 1 / reals().mpf(_TOO_LARGE) < abs(value) < reals().mpf(_TOO_LARGE):
        raise out_of_range()
    return value


def is_noise(value: Value, scale: Value) -> bool:
    """Whether an approximate result is only the rounding error of numbers of size `scale`."""
    return bool(abs(value) * 10 ** (_WORKING_DIGITS - 3) < abs(scale))


def combine(sign: str, a: Value, b: Value) -> Value:
    """Apply one of + - * / // %. The last two round down, as in Python."""
    both_exact = is_exact(a) and is_exact(b)
    if not both_exact:
        a, b = real(a), real(b)
    if sign in _OPERATORS:
        value = _OPERATORS[sign](a, b)
        return bounded(value if both_exact or sign == "*" or not is_noise(value, a) else 0 * value)
    if not b:
        raise ToolError("Division by zero has no result. Check the divisor.")
    quotient = bounded(Fraction(a, b) if both_exact else a / b)
    if sign == "/":
        return quotient
    times = a // b if both_exact else rounded(quotient, lambda value: value // 1)
    if sign == "//":
        return bounded(times)
    if not is_exact(times):
        raise ToolError("That remainder needs more digits than an approximate number has.")
    return combine("-", a, combine("*", times, b))


def rounded(value: Value, to_whole: Callable[[Value], int]) -> Value:
    """Round to an integer, which is exact unless it has more digits than `value` can vouch for."""
    whole = to_whole(settled(value))
    return whole if is_exact(value) or abs(whole) < 10 ** (TRUSTED_DIGITS - 5) else value


def power(base: Value, exponent: Value) -> Value:
    if not base:
        return combine("/", 1, base) if exponent < 0 else int(not exponent)
    if is_exact(base) and is_exact(exponent):
        root = _root(Fraction(base), exponent.denominator)
        if root is not None:
            bits = max(root.numerator.bit_length(), root.denominator.bit_length()) - 1
            if bits * abs(exponent.numerator) <= _MOST_BITS:
                return bounded(root**exponent.numerator)
    if base < 0 and is_exact(exponent) and exponent.denominator % 2:
        return power(-base, exponent) * (-1 if exponent.numerator % 2 else 1)
    # A base as near to 1 as 1 + 1e-70 would round to 1, so its distance from 1 is what is used.
    near_one = abs(base - 1) * 2 < 1
    logarithm = reals().log1p(real(base - 1)) if near_one else reals().ln(real(base))
    logarithm *= real(exponent)
    if abs(logarithm) > _MOST_BITS:
        raise out_of_range()
    return bounded(reals().exp(logarithm))


def _root(value: Fraction, degree: int) -> Fraction | None:
    """The root, if it is a fraction."""
    if degree == 1:
        return value
    if value < 0 or degree > 100:
        return None
    top, bottom = _whole_root(value.numerator, degree), _whole_root(value.denominator, degree)
    return Fraction(top, bottom) if Fraction(top, bottom) ** degree == value else None


def _whole_root(number: int, degree: int) -> int:
    guess: int = 1 << -(-number.bit_length() // degree)
    while (better := ((degree - 1) * guess + number // guess ** (degree - 1)) // degree) < guess:
        guess = better
    return guess


def describe(value: Value) -> dict[str, Any]:
    """The tool's result. Many clients hold a JSON number in a double, so text backs it up."""
    if type(value) is int and abs(value) <= _LARGEST_SAFE_INTEGER:
        return {"result": value}
    number = settled(value)
    top, bottom = abs(number.numerator), number.denominator
    fits = not top or (top < bottom * _DOUBLE_RANGE and bottom < top * _DOUBLE_RANGE)
    if not is_exact(value):
        return {"result": float(number) if fits else reals().nstr(value, 17), "approximate": True}
    if type(value) is int:
        return {"result": value if fits else str(value), "exact": str(value)}
    if fits and Decimal(repr(top / bottom)).as_integer_ratio() == (top, bottom):
        return {"result": float(value)}
    decimals = Context(prec=MOST_DIGITS)
    digits = decimals.divide(value.numerator, value.denominator)
    return {
        "result": float(value) if fits else str(Context(prec=17).plus(digits)),
        "exact": str(value if decimals.flags[Inexact] else digits),
    }
