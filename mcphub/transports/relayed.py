"""The MCP methods that the hub answers only on behalf of third-party servers."""

from mcphub.codec import Json
from mcphub.protocol import revisions
from mcphub.protocol.jsonrpc import INVALID_PARAMS, RpcError
from mcphub.transports.methods import Handler, Request, check_no_cursor


def _lister(kind: str) -> Handler:
    async def list_items(request: Request) -> Json:
        check_no_cursor(request)
        return {kind: await request.session.hub.relay.listing(kind, request.caller)}

    return list_items


async def _get_prompt(request: Request) -> Json:
    return await request.session.hub.relay.get_prompt(request.params, request.caller)


async def _read(request: Request) -> Json:
    return await request.session.hub.relay.read(request.params, request.caller)


async def _complete(request: Request) -> Json:
    return await request.session.hub.relay.complete(request.params, request.caller)


async def _subscribe(request: Request) -> Json:
    session = request.session
    if not session.initialized:
        raise RpcError(INVALID_PARAMS, "Subscribing needs a session. Send initialize first.")
    await session.hub.relay.subscribe(request.params.get("uri"), session.updated, request.caller)
    return {}


async def _unsubscribe(request: Request) -> Json:
    request.session.hub.relay.unsubscribe(request.session.updated, request.params.get("uri") or "")
    return {}


async def _set_level(request: Request) -> Json:
    if (level := request.params.get("level")) not in revisions.LOG_LEVELS:
        raise RpcError(INVALID_PARAMS, f"The level is one of {', '.join(revisions.LOG_LEVELS)}.")
    request.session.log_level = str(level)
    return {}


MODERN: dict[str, Handler] = {
    "prompts/list": _lister("prompts"),
    "prompts/get": _get_prompt,
    "resources/list": _lister("resources"),
    "resources/templates/list": _lister("resourceTemplates"),
    "resources/read": _read,
    "completion/complete": _complete,
}
LEGACY: dict[str, Handler] = {
    **MODERN,
    "resources/subscribe": _subscribe,
    "resources/unsubscribe": _unsubscribe,
    "logging/setLevel": _set_level,
}
