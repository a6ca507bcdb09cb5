"""The JSON Schema of a function's arguments, from its type annotations."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints
from typing import is_typeddict as is_typed_dict

from mcphub.codec import Json
from mcphub.context import Context

_SCALARS = {str: "string", int: "integer", float: "number", bool: "boolean"}


def context_argument(function: Callable[..., object]) -> str | None:
    """The name of the argument that takes the `Context`, if there is one."""
    hints = get_type_hints(function)
    return next((name for name, hint in hints.items() if hint is Context), None)


def arguments_schema(function: Callable[..., object]) -> Json:
    """The schema that every client accepts: no references, no null types, no root unions."""
    hints = get_type_hints(function, include_extras=True)
    properties, required = {}, []
    for name, parameter in inspect.signature(function).parameters.items():
        if hints.get(name) is Context:
            continue
        where = f"Argument '{name}' of {function.__name__}()"
        if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
            raise TypeError(f"{where} cannot be passed by name. Change it, or pass schema=.")
        if name not in hints:
            raise TypeError(f"{where} has no type. Annotate it, as in `{name}: str`.")
        properties[name] = _schema(hints[name], where)
        if parameter.default is parameter.empty:
            required.append(name)
        elif parameter.default:
            properties[name]["default"] = parameter.default
    return _object(properties, required)


def _object(properties: Json, required: list[str]) -> Json:
    schema = {"type": "object", "properties": properties, "additionalProperties": False}
    return {**schema, "required": required} if required else schema


def _schema(hint: Any, where: str) -> Json:
    origin, arguments = get_origin(hint) or hint, get_args(hint)
    if origin is Annotated:
        schema = _schema(arguments[0], where)
        for extra in arguments[1:]:
            schema.update({"description": extra} if isinstance(extra, str) else extra)
        return schema
    if origin in _SCALARS:
        return {"type": _SCALARS[origin]}
    if origin is Literal:
        return {"type": _SCALARS[type(arguments[0])], "enum": list(arguments)}
    if origin in (Union, UnionType):
        options = [_schema(option, where) for option in arguments if option is not NoneType]
        return options[0] if len(options) == 1 else {"anyOf": options}
    if origin in (list, Sequence):
        return {"type": "array", "items": _schema(arguments[0] if arguments else Any, where)}
    if origin in (dict, Mapping):
        values = _schema(arguments[1], where) if arguments else {}
        return {"type": "object", "additionalProperties": values} if values else {"type": "object"}
    if is_typed_dict(hint):
        return _typed_dict(hint, where)
    if hint in (Any, object):
        return {}
    raise TypeError(f"{where} has the type {hint!r}, which JSON lacks. Change it, or pass schema=.")


def _typed_dict(hint: Any, where: str) -> Json:
    properties, required = {}, []
    for name, field in get_type_hints(hint, include_extras=True).items():
        # __required_keys__ overlooks these markers under `from __future__ import annotations`.
        marker = getattr(get_origin(field), "_name", None)
        marked = marker in ("Required", "NotRequired")
        properties[name] = _schema(get_args(field)[0] if marked else field, where)
        if marker == "Required" if marked else name in hint.__required_keys__:
            required.append(name)
    return _object(properties, required)
