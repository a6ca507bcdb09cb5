"""The HTTP headers that mirror a modern request's body."""

import base64
from collections.abc import Iterator, Mapping
from typing import Any

from mcphub.codec import Json
from mcphub.protocol.jsonrpc import HEADER_MISMATCH, RpcError
from mcphub.protocol.revisions import VERSION

PROTOCOL_VERSION = "MCP-Protocol-Version"
SESSION_ID = "Mcp-Session-Id"
METHOD = "Mcp-Method"
NAME = "Mcp-Name"
NAMED_BY = {"tools/call": "name", "prompts/get": "name", "resources/read": "uri"}
_OPEN, _CLOSE = "=?base64?", "?="

Mirrored = list[tuple[str, tuple[str, ...]]]
"""Each `Mcp-Param-*` header of a tool, with the path to its argument."""


def mirrored_arguments(schema: Json) -> Mirrored:
    return list(_mirrored(schema, ()))


def _mirrored(schema: Any, path: tuple[str, ...]) -> Iterator[tuple[str, tuple[str, ...]]]:
    if isinstance(schema, dict):
        if path and isinstance(header := schema.get("x-mcp-header"), str):
            yield f"Mcp-Param-{header}", path
        if isinstance(properties := schema.get("properties"), dict):
            for name, inner in properties.items():
                yield from _mirrored(inner, (*path, name))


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
            return float(header) == value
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
