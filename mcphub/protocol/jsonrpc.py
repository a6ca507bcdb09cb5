"""JSON-RPC 2.0 envelopes."""

from typing import Any

from mcphub.codec import Json, decode

PARSE_ERROR = -32700
INVALID_REQUEST = -32600
METHOD_NOT_FOUND = -32601
INVALID_PARAMS = -32602
INTERNAL_ERROR = -32603
HEADER_MISMATCH = -32020
MISSING_CAPABILITY = -32021
UNSUPPORTED_VERSION = -32022

DEEPEST = 64
LARGEST_BATCH = 1000
MOST_VALUES = 1_000_000
"""Keys included. Parsed, `{},` takes 24 times its size, so bytes alone do not bound memory."""

_UNMARKED = bytes(set(range(256)) - set(b'",:[{'))

Id = str | int


class RpcError(Exception):
    """An error response, to be sent or as received."""

    def __init__(self, code: int, message: str, data: Any = None) -> None:
        super().__init__(message)
        self.code = code
        self.data = data

    def response(self, request_id: Id | None = None) -> Json:
        error = {"code": self.code, "message": str(self)}
        if self.data is not None:
            error["data"] = self.data
        return {"jsonrpc": "2.0", "id": request_id, "error": error}


def parse(data: bytes) -> Any:
    """A peer's JSON, within the limits on values and nesting."""
    if len(data) > MOST_VALUES and _has_too_many_values(data):
        raise RpcError(INVALID_REQUEST, f"A message holds at most {MOST_VALUES:,} keys and values.")
    too_deep = f"The message is nested more than {DEEPEST} levels deep."
    try:
        value = decode(data)
    except RecursionError:
        raise RpcError(INVALID_REQUEST, too_deep) from None
    except ValueError as error:
        if data.startswith(b"\xef\xbb\xbf"):
            return parse(data[3:].lstrip(b"\xef\xbb\xbf"))
        raise RpcError(PARSE_ERROR, f"The message is not valid UTF-8 JSON: {error}") from None
    if data.count(b"{") + data.count(b"[") > DEEPEST and _is_too_deep(value):
        raise RpcError(INVALID_REQUEST, too_deep)
    return value


def _has_too_many_values(data: bytes) -> bool:
    """Counts, without parsing, the marks outside strings that come before a key or a value."""
    if len(data.translate(None, _UNMARKED)) <= MOST_VALUES:
        return False
    marks = data.replace(b"\\\\", b"").replace(b'\\"', b"").translate(None, _UNMARKED)
    return sum(map(len, marks.split(b'"', 2 * MOST_VALUES)[::2])) > MOST_VALUES


def _is_too_deep(value: Any) -> bool:
    level = [value] if isinstance(value, dict | list) else []
    for _ in range(DEEPEST):
        level = [
            item
            for each in level
            for item in (each.values() if isinstance(each, dict) else each)
            if isinstance(item, dict | list)
        ]
    return bool(level)


def is_id(value: object) -> bool:
    return type(value) is int or type(value) is str


def id_of(message: Any) -> Id | None:
    """The id to answer a message with, even a malformed one."""
    found = message.get("id") if isinstance(message, dict) else None
    return found if is_id(found) else None


def check(message: Any) -> None:
    """Raise unless `message` is a request, a notification or a response."""
    if not isinstance(message, dict) or message.get("jsonrpc") != "2.0":
        raise RpcError(INVALID_REQUEST, 'A message is an object with "jsonrpc": "2.0".')
    if "method" not in message and ("result" in message or "error" in message):
        return
    if not isinstance(message.get("method"), str):
        raise RpcError(INVALID_REQUEST, 'A request needs a "method", which is a string.')
    if "id" in message and not is_id(message["id"]):
        raise RpcError(INVALID_REQUEST, 'A request\'s "id" is a string or an integer.')
    if not isinstance(message.get("params") or {}, dict):
        raise RpcError(INVALID_REQUEST, '"params" must be an object.')


def request(request_id: Id, method: str, params: Json) -> Json:
    return {"jsonrpc": "2.0", "id": request_id, "method": method, "params": params}


def notification(method: str, params: Json | None = None) -> Json:
    message: Json = {"jsonrpc": "2.0", "method": method}
    return {**message, "params": params} if params else message


def response(request_id: Id, result: Json) -> Json:
    return {"jsonrpc": "2.0", "id": request_id, "result": result}
