"""References between steps: JMESPath, checked before anything runs and bounded when it does."""

from collections.abc import Callable, Collection, Iterator
from typing import Any, TypeVar

import jmespath
from jmespath.exceptions import JMESPathError, JMESPathTypeError
from jmespath.functions import Functions, signature
from jmespath.visitor import TreeInterpreter

from mcphub.codec import Json, encode
from mcphub.errors import ToolError
from mcphub.validation import did_you_mean

REFERENCE = "$from"
_T = TypeVar("_T")
_LONGEST = 2000
_DEEPEST = 64
_COST_OF_A_NODE = 32
# These look at the scope with their first child alone; the others see what that child gave.
_CHAINS = {
    *("subexpression", "index_expression", "pipe"),
    *("projection", "value_projection", "filter_projection"),
}


class Budget:
    """Bounds the work for one step's arguments: a short expression can build without end."""

    def __init__(self, size: int) -> None:
        self._left = size

    def spend(self, size: int) -> None:
        self._left -= size
        if self._left < 0:
            raise ToolError(
                "The references build more data than one step may take. "
                "Select less, or raise the setting limits.requestMB."
            )

    def spend_on(self, value: Any) -> None:
        self.spend(len(encode(value)))

    def each(self, parts: Collection[_T]) -> Collection[_T]:
        self.spend(_COST_OF_A_NODE * len(parts))
        return parts


class _Functions(Functions):
    def __init__(self, budget: Budget) -> None:
        self._budget = budget

    @signature({"types": ["string"]}, {"types": ["array-string"]})
    def _func_join(self, separator: str, parts: list[str]) -> str:
        self._budget.spend(len(separator) * len(parts))
        return separator.join(parts)


class _Interpreter(TreeInterpreter):
    def __init__(self, budget: Budget) -> None:
        super().__init__(jmespath.Options(custom_functions=_Functions(budget)))
        self._budget = budget

    def visit(self, node: Any, *args: Any, **kwargs: Any) -> Any:
        self._budget.spend(_COST_OF_A_NODE)
        value = super().visit(node, *args, **kwargs)
        if node["type"] == "multi_select_list":
            for each in value or ():
                self._budget.spend_on(each)
        elif node["type"] in ("key_val_pair", "function_expression", "literal"):
            self._budget.spend_on(value)
        return value


class Expression:
    """Raises `ToolError` unless `text` is JMESPath that reads only the `known` names."""

    def __init__(self, text: object, known: Collection[str]) -> None:
        if not isinstance(text, str) or len(text) > _LONGEST:
            raise ToolError(f"A reference is a JMESPath string of at most {_LONGEST} characters.")
        self.text = text
        try:
            self._tree = jmespath.compile(text).parsed
            self.reads = set(_names(self._tree, in_scope=True))
        except (ValueError, RecursionError) as error:
            hint = ' Put a name that has "-" in double quotes.' if "-" in text else ""
            reason = str(error).partition("\n")[0].rstrip(":")
            raise ToolError(f"'{text}' is not valid JMESPath: {reason}.{hint}") from None
        for name in sorted(name for name in self.reads if name not in known):
            hint = did_you_mean(name, known) or (
                " It can use the ids of earlier steps, inputs, and item in a step with for_each."
            )
            raise ToolError(f"'{text}' refers to '{name}', which is not known here.{hint}")

    def evaluate(self, scope: Json, budget: Budget) -> Any:
        try:
            value = _Interpreter(budget).visit(self._tree, scope)
            budget.spend_on(value)
        except JMESPathTypeError as error:  # Its own message quotes the whole value.
            wanted = " or ".join(error.expected_types)
            reason = f"{error.function_name}() takes {wanted}, not {error.actual_type}"
            raise ToolError(f"'{self.text}' failed: {reason}.") from None
        except (JMESPathError, TypeError, ValueError, ArithmeticError, RecursionError) as error:
            raise ToolError(f"'{self.text}' failed: {str(error)[:200]}.") from None
        # Null would pass for "not given", and a mistyped path would then mean the whole root.
        if value is None:
            fields = [
                f" {name} has {', '.join(scope[name])[:300]}."
                for name in sorted(self.reads)
                if isinstance(scope[name], dict) and scope[name]
            ]
            raise ToolError(f"'{self.text}' found nothing.{''.join(fields)}")
        return value


def _names(node: Any, in_scope: bool) -> Iterator[str]:
    """The names that an expression looks up in its scope. Checks its functions on the way."""
    if not isinstance(node, dict):  # A slice's bounds.
        return
    kind = node["type"]
    if kind == "field" and in_scope:
        yield node["value"]
    if kind == "function_expression":
        _check_function(node["value"], len(node["children"]))
    for at, child in enumerate(node["children"]):
        yield from _names(child, in_scope and kind != "expref" and not (at and kind in _CHAINS))


def _check_function(name: str, given: int) -> None:
    table: Json = Functions.FUNCTION_TABLE
    if name not in table:
        raise ValueError(f"there is no function {name}()")
    wanted = table[name]["signature"]
    if given < len(wanted) or (given > len(wanted) and not wanted[-1].get("variadic")):
        raise ValueError(f"{name}() takes {len(wanted)} argument(s), not {given}")


Template = Callable[[Json, Budget], Any]
"""Gives a value with every reference in it replaced. What they find is data, never a reference."""


def template(value: Any, known: Collection[str], depth: int = 0) -> Template:
    if depth > _DEEPEST:
        raise ToolError(f"The arguments are nested more than {_DEEPEST} deep.")
    if isinstance(value, list):
        items = [template(each, known, depth + 1) for each in value]
        return lambda scope, budget: [each(scope, budget) for each in budget.each(items)]
    if not isinstance(value, dict):
        return lambda scope, budget: value
    if REFERENCE not in value:
        members = {key: template(each, known, depth + 1) for key, each in value.items()}
        return lambda scope, budget: {
            key: each(scope, budget) for key, each in budget.each(members.items())
        }
    if len(value) > 1:
        raise ToolError(f"{REFERENCE} must be the only key of its object.")
    return Expression(value[REFERENCE], known).evaluate
