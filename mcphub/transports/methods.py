"""What the hub answers to each MCP method."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TYPE_CHECKING

import msgspec

from mcphub.codec import Json
from mcphub.errors import HubError
from mcphub.protocol import jsonrpc, revisions
from mcphub.protocol.jsonrpc import INVALID_PARAMS, Id, RpcError
from mcphub.sources.source import Caller, Emit

if TYPE_CHECKING:
    from mcphub.transports.session import Session

_OWN: Json = {"tools": {"listChanged": True}}
_RELAYED: Json = {
    "prompts": {"listChanged": True},
    "resources": {"listChanged": True, "subscribe": True},
    "completions": {},
    "logging": {},
}


def lists(relays: bool) -> tuple[str, ...]:
    """The hub's topics that are lists whose changes a client can follow."""
    return ("tools", "prompts", "resources") if relays else ("tools",)


def _capabilities(request: Request) -> Json:
    return _OWN | _RELAYED if request.session.hub.servers.by_name else _OWN


class Request(msgspec.Struct):
    session: Session
    id: Id
    method: str
    params: Json
    revision: str
    caller: Caller
    emit: Emit | None


async def _initialize(request: Request) -> Json:
    revision = revisions.negotiate(request.params.get("protocolVersion"))
    capabilities = request.params.get("capabilities")
    request.session.initialize(revision, capabilities if isinstance(capabilities, dict) else {})
    return {
        "protocolVersion": revision,
        "capabilities": _capabilities(request),
        "serverInfo": revisions.IDENTITY,
    }


async def _discover(request: Request) -> Json:
    found = {"supportedVersions": list(revisions.ALL), "capabilities": _capabilities(request)}
    return revisions.modern_result(request.method, found)


async def _ping(request: Request) -> Json:
    return {}


def check_no_cursor(request: Request) -> None:
    if request.params.get("cursor") is not None:
        raise RpcError(INVALID_PARAMS, "Unknown cursor. The list has one page.")


async def _list_tools(request: Request) -> Json:
    check_no_cursor(request)
    hub = request.session.hub
    await hub.ready()
    return {"tools": hub.catalog.listing(hub.clients.get(request.caller.client))}


async def _call_tool(request: Request) -> Json:
    name, arguments = request.params.get("name"), request.params.get("arguments")
    if not isinstance(name, str) or not isinstance(arguments, dict | None):
        raise RpcError(INVALID_PARAMS, "tools/call takes a name, and an object of arguments.")
    result = await request.session.hub.call(name, arguments or {}, request.caller)
    if request.revision == revisions.MODERN:
        return result
    return revisions.legacy_call_result(result, request.revision)


async def _listen(request: Request) -> Json:
    wanted, emit = request.params.get("notifications"), request.emit
    if not isinstance(wanted, dict) or emit is None:
        raise RpcError(INVALID_PARAMS, "Listening takes notifications, and an event stream.")
    hub, tag = request.session.hub, {"_meta": {revisions.SUBSCRIPTION_ID: request.id}}
    relays = bool(hub.servers.by_name)
    topics = [topic for topic in lists(relays) if wanted.get(f"{topic}ListChanged")]
    uris = wanted.get("resourceSubscriptions")
    closing = asyncio.Event()

    def hear(topic: str) -> None:
        if topic in topics:
            emit(jsonrpc.notification(f"notifications/{topic}/list_changed", tag))
        elif topic == "closing":
            closing.set()

    def updated(params: Json) -> None:
        if hear in hub.listeners:  # Nothing may come before the acknowledgement.
            emit(jsonrpc.notification("notifications/resources/updated", params | tag))

    await hub.ready()
    granted: Json = {f"{topic}ListChanged": True for topic in topics}
    try:
        for uri in uris if relays and isinstance(uris, list) else ():
            with suppress(HubError, RpcError):
                await hub.relay.subscribe(uri, updated, request.caller)
                granted.setdefault("resourceSubscriptions", []).append(uri)
        acknowledged = {"notifications": granted} | tag
        emit(jsonrpc.notification("notifications/subscriptions/acknowledged", acknowledged))
        hub.listeners.add(hear)
        await closing.wait()
    finally:
        hub.relay.unsubscribe(updated)
        hub.listeners.discard(hear)
    return tag


Handler = Callable[[Request], Awaitable[Json]]
_BOTH: dict[str, Handler] = {
    "server/discover": _discover,
    "tools/list": _list_tools,
    "tools/call": _call_tool,
}
MODERN: dict[str, Handler] = {**_BOTH, "subscriptions/listen": _listen}
LEGACY: dict[str, Handler] = {**_BOTH, "initialize": _initialize, "ping": _ping}
