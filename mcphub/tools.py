"""The `tool` decorator: a typed, documented function becomes a tool."""

import inspect
from collections.abc import Callable, Iterable
from typing import Any, overload

import msgspec

from mcphub.codec import Json
from mcphub.permissions import CHANGING, OUTSIDE, Permission
from mcphub.signatures import arguments_schema, context_argument

NAME_PATTERN = r"[A-Za-z_][A-Za-z0-9_-]{0,50}"
"""Every client and model accepts these, and they leave room for a client's own prefix."""

DRY_RUN = {"type": "boolean", "description": "Preview only"}


class ToolSpec(msgspec.Struct, frozen=True):
    """What the hub knows of a tool. It is plain data, so it can come from another process."""

    definition: Json
    """The tool as `tools/list` shows it."""
    category: str = "general"
    needs: frozenset[Permission] = frozenset()
    may_use: frozenset[Permission] = frozenset()
    schema: Json | None = None
    """The schema that calls are checked against, where it was not derived from a signature."""

    @property
    def name(self) -> str:
        return str(self.definition["name"])

    @property
    def permissions(self) -> frozenset[Permission]:
        return self.needs | self.may_use


class Tool:
    """A function and its description. Calling the tool calls the function."""

    def __init__(self, function: Callable[..., Any], spec: ToolSpec) -> None:
        self.function = function
        self.spec = spec
        self.is_async = inspect.iscoroutinefunction(function)
        self.context_argument = context_argument(function)
        properties = spec.definition["inputSchema"].get("properties", {}).items()
        self.integers = [
            name
            for name, each in properties
            if isinstance(each, dict) and each.get("type") == "integer"
        ]
        """JSON Schema counts 3.0 as an integer; Python does not, so these are converted."""

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.function(*args, **kwargs)


@overload
def tool(function: Callable[..., Any], /) -> Tool: ...
@overload
def tool(
    *,
    name: str | None = None,
    category: str = "general",
    needs: Iterable[Permission] = (),
    may_use: Iterable[Permission] = (),
    schema: Json | None = None,
    annotations: Json | None = None,
) -> Callable[[Callable[..., Any]], Tool]: ...
def tool(
    function: Callable[..., Any] | None = None,
    /,
    *,
    name: str | None = None,
    category: str = "general",
    needs: Iterable[Permission] = (),
    may_use: Iterable[Permission] = (),
    schema: Json | None = None,
    annotations: Json | None = None,
) -> Tool | Callable[[Callable[..., Any]], Tool]:
    """Make a tool of a plain or async function. Its docstring is the description.

    The tool is listed only while the settings grant all that it `needs`; it also gets those
    of `may_use` that they grant. `schema` replaces the one derived from the signature, and
    `annotations` add to the MCP hints derived from the permissions.
    """
    needed, optional = frozenset(map(Permission, needs)), frozenset(map(Permission, may_use))

    def make(function: Callable[..., Any]) -> Tool:
        inputs = schema or arguments_schema(function)
        if (needed | optional) & CHANGING:
            inputs = {**inputs, "properties": {**inputs.get("properties", {}), "dry_run": DRY_RUN}}
        definition = {
            "name": name or function.__name__,
            "description": " ".join((function.__doc__ or "").split()),
            "inputSchema": inputs,
            "annotations": _hints(needed | optional) | (annotations or {}),
        }
        spec = ToolSpec(definition, category, needed, optional, inputs if schema else None)
        return Tool(function, spec)

    return make(function) if function else make


def _hints(permissions: frozenset[Permission]) -> Json:
    """The hints that differ from MCP's defaults, which assume the worst."""
    hints: Json = {}
    if not permissions & (CHANGING | {Permission.EXEC, Permission.NETWORK}):
        hints["readOnlyHint"] = True
    elif not permissions & {Permission.WRITE, Permission.DELETE, Permission.EXEC}:
        hints["destructiveHint"] = False
    if not permissions & OUTSIDE:
        hints["openWorldHint"] = False
    return hints
