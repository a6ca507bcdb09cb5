"""The hub as an MCP client, in either era. Results pass through as plain data."""

import asyncio
import math
import os
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from mcphub.codec import Json, decode, encode
from mcphub.protocol import headers, jsonrpc, revisions, tracing
from mcphub.protocol.jsonrpc import RpcError
from mcphub.protocol.revisions import MODERN
from mcphub.sources.servers.audience import Audience
from mcphub.sources.servers.channel import MISSED, Channel, Exchange, ServerError
from mcphub.sources.source import Caller, back_off

LISTS = {
    "tools": ("tools/list", "name"),
    "prompts": ("prompts/list", "name"),
    "resources": ("resources/list", "uri"),
    "resourceTemplates": ("resources/templates/list", "uriTemplate"),
}
"""Each list's method, and the field that names an item."""

_SECONDS = 30.0
_START_SECONDS = 120.0
_PROBE_SECONDS = 3.0
_MOST_PAGES = 10_000
_MOST_ROUNDS = 100
_RESUMABLE = "server "
_OFFERED: Json = {"elicitation": {"form": {}, "url": {}}, "sampling": {}, "roots": {}}
_OUR_META: Json = {revisions.VERSION: MODERN, revisions.CLIENT_INFO: revisions.IDENTITY}
_NOT_PASSED_ON = frozenset(
    {*_OUR_META, revisions.CAPABILITIES, revisions.LOG_LEVEL, "progressToken"}
)


class Connection:
    """Its methods raise `ServerError`, or `RpcError` with the server's own error."""

    def __init__(self, channel: Channel) -> None:
        self.channel = channel
        self.capabilities: Json = {}
        self.audience = Audience(channel)
        self.on_notification: Callable[[str, Json], object] = lambda *_: None
        """Hears the method and parameters of whatever is meant for no one client."""
        self._subscriptions: dict[str, asyncio.Task[None]] = {}
        self._acknowledged = asyncio.Event()
        channel.on_message = self._hear

    @property
    def modern(self) -> bool:
        return self.channel.revision == MODERN

    async def open(self, *, legacy: bool = False) -> None:
        """Find the server's era, or with `legacy` go straight to the handshake."""
        probe = None if legacy else asyncio.ensure_future(self._discover())
        attempts = {probe} if probe else set()
        try:
            if probe:
                # Silence may be an old server ignoring the probe, or any server still loading.
                await asyncio.wait(
                    [probe], timeout=None if self.channel.has_streams else _PROBE_SECONDS
                )
                if probe.done() and probe.result():
                    return
            attempts.add(handshake := asyncio.ensure_future(self._initialize()))
            while not handshake.done():
                pending = [each for each in attempts if not each.done()]
                await asyncio.wait(pending, return_when=asyncio.FIRST_COMPLETED)
                if self.modern:
                    return
            await handshake
        finally:
            for attempt in attempts:
                if not attempt.cancel() and not attempt.cancelled():
                    attempt.exception()

    async def close(self) -> None:
        await self.channel.close()

    def offers(self, capability: str, feature: str | None = None) -> bool:
        found = self.capabilities.get(capability)
        return isinstance(found, dict) and (feature is None or bool(found.get(feature)))

    async def request(
        self, method: str, params: Json, caller: Caller | None = None, seconds: float = _SECONDS
    ) -> Json:
        """A request's result. Progress, logs and questions go to `caller` meanwhile."""
        meta: Json = {}
        if caller:
            self.audience.admit(caller)
            meta = {key: value for key, value in caller.meta.items() if key not in _NOT_PASSED_ON}
            if caller.headers:
                meta = tracing.context_in(caller.headers) | meta
        if self.modern:
            return await self._converse(method, params, meta, caller, seconds)
        subject = params.get("name")
        if caller and caller.ask:
            await self.audience.take_turn(caller, subject)
        params = {**params, "_meta": meta} if meta else {**params}
        result = await self.channel.exchange(method, params, caller, seconds)
        if method == "tools/call":
            self.audience.asks.setdefault(subject, False)
        return result

    async def list(self, kind: str) -> dict[str, Json]:
        """One of `LISTS`, to its last page, by name. Items without a name are left out."""
        method, key = LISTS[kind]
        params: Json = {}
        items: dict[str, Json] = {}
        cursors: set[str] = set()
        while True:
            try:
                page = await self.request(method, params)
            except RpcError as error:
                if error.code != jsonrpc.METHOD_NOT_FOUND or cursors:
                    raise
                break
            for item in found if isinstance(found := page.get(kind), list) else ():
                if isinstance(item, dict) and isinstance(item.get(key), str):
                    items.setdefault(item[key], item)
            if not isinstance(cursor := page.get("nextCursor"), str) or cursor in cursors:
                break
            if len(cursors) == _MOST_PAGES:
                raise ServerError(f"lists more than {_MOST_PAGES:,} pages of {kind}")
            cursors.add(cursor)
            params = {"cursor": cursor}
        if kind == "tools" and self.modern and self.channel.has_streams:
            schemas = {name: tool.get("inputSchema") for name, tool in items.items()}
            items = {name: items[name] for name in items if headers.can_mirror(schemas[name])}
            self.channel.mirrored = {n: headers.mirrored_arguments(schemas[n]) for n in items}
        return items

    async def follow_lists(self) -> None:
        """Have changes to the lists reach `on_notification`, as they do unasked in the old era."""
        kinds = [kind for kind in LISTS if self.offers(kind, "listChanged")]
        if self.modern and kinds:
            await self._listen({f"{kind}ListChanged": True for kind in kinds})

    async def subscribe(self, uri: str) -> None:
        if not self.modern:
            await self.request("resources/subscribe", {"uri": uri})
        elif uri not in self._subscriptions:
            self._subscriptions[uri] = await self._listen({"resourceSubscriptions": [uri]})

    async def unsubscribe(self, uri: str) -> None:
        if not self.modern:
            with suppress(ServerError, RpcError):
                await self.request("resources/unsubscribe", {"uri": uri})
        elif task := self._subscriptions.pop(uri, None):
            task.cancel()

    async def _discover(self, again: bool = True) -> bool:
        params = {"_meta": _OUR_META | {revisions.CAPABILITIES: _OFFERED}}
        try:
            found = await self.channel.exchange("server/discover", params, None, _START_SECONDS)
        except RpcError as error:
            supported = error.data.get("supported") if isinstance(error.data, dict) else None
            return again and _has_modern(supported) and await self._discover(again=False)
        if self.channel.revision or not _has_modern(found.get("supportedVersions")):
            return False
        self._agree(MODERN, found)
        return True

    async def _initialize(self) -> bool:
        params = {"protocolVersion": revisions.LEGACY[0], "capabilities": _OFFERED}
        params["clientInfo"] = revisions.IDENTITY
        found = await self.channel.exchange("initialize", params, None, _START_SECONDS)
        if (revision := found.get("protocolVersion")) not in revisions.LEGACY:
            raise ServerError(f"speaks the unknown protocol revision {str(revision)[:40]}")
        self._agree(revision, found)
        await self.channel.deliver(jsonrpc.notification("notifications/initialized"))
        if self.offers("logging"):  # Each client's own level is applied here.
            with suppress(RpcError):
                await self.request("logging/setLevel", {"level": "debug"})
        return True

    def _agree(self, revision: str, found: Json) -> None:
        self.channel.revision = revision
        if isinstance(capabilities := found.get("capabilities"), dict):
            self.capabilities = capabilities

    async def _converse(
        self, method: str, params: Json, meta: Json, caller: Caller | None, seconds: float
    ) -> Json:
        """A modern request, repeated with the answers for as long as the server has questions."""
        declared = (caller.capabilities if caller.ask else {}) if caller else _OFFERED
        meta |= _OUR_META
        meta[revisions.CAPABILITIES] = {key: declared[key] for key in _OFFERED if key in declared}
        if caller and caller.emit and caller.log_level:
            meta[revisions.LOG_LEVEL] = caller.log_level
        # Unless the call is a step of something larger, it can end at a question. The server's
        # state then travels in the hub's own, and any hub on this home can take the answer.
        resumable = caller is not None and not (caller.whole or caller.batch)
        answers, relisted = _resumed(*caller.given) if caller and resumable else {}, False
        for rounds in range(_MOST_ROUNDS):
            try:
                sent = {**params, **answers, "_meta": meta}
                result = await self.channel.exchange(method, sent, caller, seconds)
            except RpcError as error:
                if error.code != jsonrpc.HEADER_MISMATCH or method != "tools/call" or relisted:
                    raise
                relisted = True
                self.on_notification("notifications/tools/list_changed", {})
                await self.list("tools")
                continue
            if (kind := result.get("resultType", "complete")) == "complete":
                return revisions.bare_result(result)
            requests, state = result.get("inputRequests") or {}, result.get("requestState")
            if kind != "input_required" or not revisions.are_questions(requests):
                raise ServerError("sent a result of an unknown kind")
            answers = {} if state is None else {"requestState": state}
            if requests:
                about = _RESUMABLE + encode([os.urandom(8).hex(), answers]).decode()
                asked = self.audience.ask(caller, requests, about if resumable else None)
                answers["inputResponses"] = await asked
            else:
                await asyncio.sleep(min(1.0, back_off(rounds)))
        raise ServerError(f"still wanted input after {_MOST_ROUNDS} rounds")

    async def _listen(self, wanted: Json) -> asyncio.Task[None]:
        """Keep a stream of notifications open. Waits, briefly, until the server has agreed to."""

        async def listen() -> None:
            params = {"notifications": wanted, "_meta": _OUR_META | {revisions.CAPABILITIES: {}}}
            while not self.channel.ended.done():
                try:
                    await self.channel.exchange("subscriptions/listen", params, None, math.inf)
                except RpcError:
                    acknowledged.set()
                    return
                except ServerError:
                    pass
                await asyncio.sleep(1)
                if wanted.get("toolsListChanged"):  # A change may fall into the gap.
                    self.on_notification(MISSED, {})

        acknowledged = self._acknowledged = asyncio.Event()
        task = self.channel.spawn(listen())
        with suppress(TimeoutError):
            await asyncio.wait_for(acknowledged.wait(), 1)
        return task

    def _hear(self, message: Json, exchange: Exchange | None) -> None:
        method, params = message["method"], message.get("params") or {}
        if jsonrpc.is_id(message.get("id")):
            self.audience.question(message, exchange)
        elif method == "notifications/progress":
            self._progress(params)
        elif method == "notifications/subscriptions/acknowledged":
            self._acknowledged.set()
        elif method == "notifications/elicitation/complete":
            self.audience.elicited(message)
        elif method == "notifications/cancelled" and not self.modern:
            self.audience.withdraw(params.get("requestId"))
        elif method == "notifications/cancelled":
            if ended := self._exchange(params.get("requestId")):
                ended.fail(ServerError("cancelled the request"))
        elif method != "notifications/message" or not self.audience.log(params, exchange):
            self.on_notification(method, params)

    def _exchange(self, number: object) -> Exchange | None:
        return self.channel.exchanges.get(number) if jsonrpc.is_id(number) else None

    def _progress(self, params: Json) -> None:
        exchange, done = self._exchange(params.get("progressToken")), params.get("progress")
        caller = exchange.caller if exchange else None
        if caller and caller.progress and isinstance(done, int | float):
            total, text = params.get("total"), params.get("message")
            caller.progress(
                done,
                total if isinstance(total, int | float) else None,
                text if isinstance(text, str) else None,
            )


def _has_modern(versions: Any) -> bool:
    return isinstance(versions, list) and MODERN in versions


def _resumed(about: str | None, responses: Json) -> Json:
    """What a repeated request adds, where the client has answered this server's questions."""
    if about is None:
        return {"inputResponses": responses} if responses else {}
    if not about.startswith(_RESUMABLE):
        return {}
    return {**decode(about.removeprefix(_RESUMABLE))[1], "inputResponses": responses}
