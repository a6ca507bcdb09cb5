"""MCP's revisions, and what differs between them. Their names sort by age."""

from typing import Any

from mcphub import __version__
from mcphub.codec import Json
from mcphub.content import text_block
from mcphub.protocol import jsonrpc
from mcphub.protocol.jsonrpc import INVALID_PARAMS, UNSUPPORTED_VERSION, RpcError

MODERN = "2026-07-28"
LEGACY = ("2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05")
ALL = (MODERN, *LEGACY)
ASSUMED = "2025-03-26"
"""For a request that names no revision and follows no handshake."""

VERSION = "io.modelcontextprotocol/protocolVersion"
CAPABILITIES = "io.modelcontextprotocol/clientCapabilities"
CLIENT_INFO = "io.modelcontextprotocol/clientInfo"
SERVER_INFO = "io.modelcontextprotocol/serverInfo"
LOG_LEVEL = "io.modelcontextprotocol/logLevel"
SUBSCRIPTION_ID = "io.modelcontextprotocol/subscriptionId"

INPUTS = {
    "elicitation/create": "elicitation",
    "sampling/createMessage": "sampling",
    "roots/list": "roots",
}
"""What a server may ask of a client, and the capability that each needs."""
INPUT_CAPABILITIES = frozenset(INPUTS.values())
LOG_LEVELS = ("debug", "info", "notice", "warning", "error", "critical", "alert", "emergency")

IDENTITY = {"name": "mcphub", "version": __version__}
_OUR_META = {SERVER_INFO: IDENTITY}
_CACHEABLE = frozenset(
    {"server/discover", "tools/list", "prompts/list", "resources/list"}
    | {"resources/templates/list", "resources/read"}
)
_NOT_FOUND, _NEEDS_URL = -32002, -32042  # Codes of the old era alone.
_ABOUT_THE_ENVELOPE = (
    *(jsonrpc.PARSE_ERROR, jsonrpc.INVALID_REQUEST, jsonrpc.METHOD_NOT_FOUND),
    *(jsonrpc.HEADER_MISMATCH, UNSUPPORTED_VERSION),
)
_BLOCKS_SINCE = {"audio": "2025-03-26", "resource_link": "2025-06-18"}


def negotiate(requested: object) -> str:
    """The revision with which to answer `initialize`."""
    return str(requested) if requested in LEGACY else LEGACY[0]


def meta_of(params: Json) -> Json:
    meta = params.get("_meta")
    return meta if isinstance(meta, dict) else {}


def is_modern(meta: Json, header: str | None) -> bool:
    """Whether a request, with this version header if it came over HTTP, is of the modern era."""
    return VERSION in meta or (header is not None and header not in LEGACY)


def check_meta(meta: Json) -> None:
    """Raise unless a modern request's `_meta` has what every one must."""
    if not isinstance(meta.get(VERSION), str) or not isinstance(meta.get(CAPABILITIES), dict):
        raise RpcError(INVALID_PARAMS, f"params._meta needs {VERSION} and {CAPABILITIES}.")


def check_version(meta: Json) -> None:
    if meta[VERSION] != MODERN:
        raise RpcError(
            UNSUPPORTED_VERSION,
            f"Unsupported protocol version. Send {MODERN}, or use initialize for an older one.",
            {"supported": list(ALL), "requested": meta[VERSION]},
        )


def modern_result(method: str, result: Json) -> Json:
    """`result` with the fields that the modern revision adds."""
    meta = _OUR_META | result["_meta"] if isinstance(result.get("_meta"), dict) else _OUR_META
    full = {"resultType": "complete", **result, "_meta": meta}
    if method in _CACHEABLE and full["resultType"] == "complete":
        # Lists differ by client and change with the settings, so nothing may be kept.
        return {"ttlMs": 0, "cacheScope": "private", **full}
    return full


def bare_result(result: Json) -> Json:
    """Take from a server's result the fields that hold only between it and the hub."""
    for key in ("resultType", "ttlMs", "cacheScope"):
        result.pop(key, None)
    if (meta := meta_of(result)).pop(SERVER_INFO, None) and not meta:
        del result["_meta"]
    return result


def relayed_error(error: RpcError, revision: str | None) -> RpcError | None:
    """A server's error as a client gets it, or None for one that the client would misread."""
    if error.code == _NOT_FOUND and revision == MODERN:
        return RpcError(INVALID_PARAMS, str(error), error.data)
    of_other_era = _NEEDS_URL if revision == MODERN else jsonrpc.MISSING_CAPABILITY
    return None if error.code in (*_ABOUT_THE_ENVELOPE, of_other_era) else error


def is_content(blocks: Any) -> bool:
    """Whether a result's content is such that code which reads it can rely on its shape."""
    if not isinstance(blocks, list):
        return False
    for block in blocks:
        if not isinstance(block, dict) or not isinstance(kind := block.get("type"), str):
            return False
        if kind == "text" and not isinstance(block.get("text"), str):
            return False
    return True


def legacy_call_result(result: Json, revision: str) -> Json:
    """A tool's result, with whatever an older client would reject put in a form that it takes."""
    if not isinstance(result.get("structuredContent", {}), dict):
        result = {**result, "structuredContent": {"result": result["structuredContent"]}}
    blocks = result.get("content", ())
    if any(_BLOCKS_SINCE.get(block.get("type"), "") > revision for block in blocks):
        result = {**result, "content": [_legacy_block(block, revision) for block in blocks]}
    return result


def _legacy_block(block: Json, revision: str) -> Json:
    if _BLOCKS_SINCE.get(block.get("type", ""), "") <= revision:
        return block
    return text_block(f"[{block['type']}: {block.get('uri') or block.get('mimeType')}]")


def can_fill_forms(capabilities: Json) -> bool:
    """Whether a client takes form elicitation, which an empty capability also means."""
    elicitation = capabilities.get("elicitation")
    return isinstance(elicitation, dict) and ("form" in elicitation or "url" not in elicitation)


def are_questions(requests: Any) -> bool:
    """Whether `requests` has the shape of a result's `inputRequests`."""
    return isinstance(requests, dict) and all(
        isinstance(each, dict)
        and str(each.get("method")) in INPUTS
        and isinstance(each.get("params", {}), dict)
        for each in requests.values()
    )


def undeclared(requests: Json, capabilities: Json) -> Json:
    """The capabilities that a client lacks for these questions."""
    missing: Json = {}
    for request in requests.values():
        name = INPUTS[request["method"]]
        declared = capabilities.get(name)
        if name == "elicitation" and request.get("params", {}).get("mode") == "url":
            if not isinstance(declared, dict) or "url" not in declared:
                missing[name] = {"url": {}}
        elif declared is None or (name == "elicitation" and not can_fill_forms(capabilities)):
            missing[name] = {}
    return missing


def is_logged(level: object, least: object) -> bool:
    """Whether a client that asked for messages from `least` upward gets one of this level."""
    return least in LOG_LEVELS and level in LOG_LEVELS[LOG_LEVELS.index(least) :]
