"""The HTTP headers that mirror a modern request's body."""

import base64
import re
from collections.abc import Iterator, Mapping
from typing import Any

from mcphub.codec import Json, encode
from mcphub.protocol import schemas
from mcphub.protocol.jsonrpc import HEADER_MISMATCH, RpcError
from mcphub.protocol.revisions import VERSION

PROTOCOL_VERSION = "MCP-Protocol-Version"
SESSION_ID = "Mcp-Session-Id"
METHOD = "Mcp-Method"
NAME = "Mcp-Name"
NAMED_BY = {"tools/call": "name", "prompts/get": "name", "resources/read": "uri"}
_OPEN, _CLOSE = "=?base64?", "?="
_TOKEN = re.compile(r"[!#$%&'*+.^_`|~0-9A-Za-z-]+")
_MARK = "x-mcp-header"

Mirrored = list[tuple[str, tuple[str, ...]]]
"""Each `Mcp-Param-*` header of a tool, with the path to its argument."""


def mirrored_arguments(schema: Any) -> Mirrored:
    return [(f"Mcp-Param-{each[_MARK]}", path) for each, path in _marked(schema, ()) if path]


def can_mirror(schema: Any) -> bool:
    """Whether every `x-mcp-header` in a tool's schema keeps to the rules."""
    marked = [each for each, path in _marked(schema, ()) if path]
    names = {
        each[_MARK].lower()
        for each in marked
        if _TOKEN.fullmatch(each[_MARK]) and each.get("type") in ("string", "integer", "boolean")
    }
    return len(names) == sum(_MARK in each for each in schemas.walk(schema))


def _marked(schema: Any, path: tuple[str, ...]) -> Iterator[tuple[Json, tuple[str, ...]]]:
    if isinstance(schema, dict):
        if isinstance(schema.get(_MARK), str):
            yield schema, path
        if isinstance(properties := schema.get("properties"), dict):
            for name, inner in properties.items():
                yield from _marked(inner, (*path, name))


def for_request(method: str, params: Json, tools: Mapping[str, Mirrored]) -> dict[str, str]:
    """The headers that a client sends with a modern request."""
    headers = {PROTOCOL_VERSION: params["_meta"][VERSION], METHOD: method}
    if method in NAMED_BY:
        headers[NAME] = _encoded(name := params[NAMED_BY[method]])
        for header, path in tools.get(name, ()):
            if (value := argument_at(params.get("arguments"), path)) is not None:
                headers[header] = _encoded(value)
    return headers


def _encoded(value: Any) -> str:
    text = value if isinstance(value, str) else encode(value).decode()
    plain = text.isascii() and text.isprintable() and text == text.strip()
    if plain and not (text.startswith(_OPEN) and text.endswith(_CLOSE)):
        return text
    return _OPEN + base64.b64encode(text.encode(errors="replace")).decode() + _CLOSE


def argument_at(arguments: Any, path: tuple[str, ...]) -> Any:
    for name in path:
        arguments = arguments.get(name) if isinstance(arguments, dict) else None
    return arguments


def check(headers: Mapping[str, str], method: str, params: Json, mirrored: Mirrored) -> None:
    """Raise unless each header that a request needs is there and equals the body."""
    for name, value in ((PROTOCOL_VERSION, params["_meta"][VERSION]), (METHOD, method)):
        if headers.get(name, "").strip() != value:
            raise _mismatch(name)
    if method in NAMED_BY and _decoded(headers, NAME) != params.get(NAMED_BY[method]):
        raise _mismatch(NAME)
    for name, path in mirrored:
        if not _agrees(_decoded(headers, name), argument_at(params.get("arguments"), path)):
            raise _mismatch(name)


def _agrees(header: str | None, value: Any) -> bool:
    if header is None or value is None:
        return header is value
    if isinstance(value, bool):
        return header == ("true" if value else "false")
    if isinstance(value, int | float):
        try:
            return (int if header.lstrip("-").isdigit() else float)(header) == value
        except ValueError:
            return False
    return bool(header == value)


def _decoded(headers: Mapping[str, str], name: str) -> str | None:
    if (value := headers.get(name)) is None:
        return None
    value = value.strip()
    try:
        if value.startswith(_OPEN) and value.endswith(_CLOSE):
            return base64.b64decode(value[len(_OPEN) : -len(_CLOSE)], validate=True).decode()
        return value.encode("ascii").decode()
    except ValueError:
        raise _mismatch(name) from None


def _mismatch(name: str) -> RpcError:
    return RpcError(HEADER_MISMATCH, f"The header {name} is missing, malformed or unlike the body.")
