"""Exact arithmetic, on two numbers or an expression."""

from typing import Annotated, Any, Literal

from mcphub import Tool, ToolError, hookimpl, tool
from ums_calc.expression import evaluate
from ums_calc.values import combine, describe, exact

_SIGNS = {"add": "+", "subtract": "-", "multiply": "*", "divide": "/"}


@tool(name="ums-calc", category="math")
def calculate(
    a: float | None = None,
    b: float | None = None,
    operation: Literal["add", "subtract", "multiply", "divide"] | None = None,
    expression: Annotated[
        str | None, "Has + - * / // % ^ ! pi e sqrt ln log10 sin (radians) round min and the like"
    ] = None,
) -> dict[str, Any]:
    """Exact arithmetic. Give a, b and operation, or an expression."""
    if not expression and a is not None and b is not None and operation:
        return describe(combine(_SIGNS[operation], exact(a), exact(b)))
    if expression and a is None and b is None and not operation:
        return describe(evaluate(expression))
    raise ToolError("Give either a, b and operation, or an expression alone, such as 2*(3+4).")


@hookimpl
def mcphub_tools() -> list[Tool]:
    return [calculate]
