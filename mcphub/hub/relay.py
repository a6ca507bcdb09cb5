"""What third-party servers offer besides tools: prompts, resources and completion.

The settings treat a prompt like a tool of its name, and a server's resources like one tool named
`SERVER_resources`. Lists are fetched when a client asks, so none is stale.
"""

from __future__ import annotations

import asyncio
import re
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from mcphub.codec import Json
from mcphub.errors import HubError
from mcphub.hub.approvals import Refused
from mcphub.hub.catalog import Entry
from mcphub.protocol.jsonrpc import INTERNAL_ERROR, INVALID_PARAMS, RpcError
from mcphub.sources.servers.fitting import listed_name, plain, well_formed
from mcphub.sources.source import Approval, Caller
from mcphub.tasks import Tasks
from mcphub.tools import ToolSpec
from mcphub.validation import did_you_mean

if TYPE_CHECKING:
    from mcphub.hub.hub import Hub
    from mcphub.sources.servers.source import ServerSource

Follower = Callable[[Json], object]
_LIST_SECONDS = 2.0
_MOST_SUBSCRIPTIONS = 1000
_ALIAS = "mcphub://{}/"
"""Goes before the URI of a resource that an earlier server offers too."""


class Relay:
    def __init__(self, hub: Hub) -> None:
        self._hub = hub
        self._known: WeakKeyDictionary[ServerSource, dict[str, dict[str, Json]]]
        self._known = WeakKeyDictionary()
        self._followers: dict[tuple[str, str], dict[Follower, tuple[str, Caller]]] = {}
        """By a server's name and its own URI."""
        self._tasks = Tasks()

    async def listing(self, kind: str, caller: Caller) -> list[Json]:
        """`kind` is "prompts", "resources" or "resourceTemplates"."""
        await self._hub.ready()
        await self._fetch(kind, caller)
        key = {"prompts": "name", "resources": "uri"}.get(kind, "uriTemplate")
        listed: dict[str, Json] = {}
        for source, own, item in self._items(kind, caller):
            name = listed_name(source.prefix, own) if kind == "prompts" else own
            if name in listed and kind != "prompts":
                name = _ALIAS.format(plain(source.name)) + own
            listed.setdefault(name, {"name": name, **well_formed(item), key: name})
        return [*listed.values()]

    async def get_prompt(self, params: Json, caller: Caller) -> Json:
        source, own = await self._prompt(params.get("name"), caller)
        sent = {"name": own, "arguments": params.get("arguments") or {}}
        return await self._send(source, params["name"], "prompts/get", sent, caller)

    async def read(self, params: Json, caller: Caller) -> Json:
        source, uri = await self._resource(params.get("uri"), caller)
        return await self._send(source, _resources(source), "resources/read", {"uri": uri}, caller)

    async def complete(self, params: Json, caller: Caller) -> Json:
        if not isinstance(reference := params.get("ref"), dict):
            raise RpcError(INVALID_PARAMS, "completion/complete takes a ref and an argument.")
        if reference.get("type") == "ref/prompt":
            source, own = await self._prompt(name := reference.get("name", ""), caller)
            reference = {**reference, "name": own}
        else:
            source, own = await self._resource(reference.get("uri"), caller)
            name, reference = _resources(source), {**reference, "uri": own}
        if not (source.connection and source.connection.offers("completions")):
            return {"completion": {"values": []}}
        sent = {key: params[key] for key in ("argument", "context") if key in params}
        return await self._send(
            source, name, "completion/complete", sent | {"ref": reference}, caller
        )

    async def subscribe(self, uri: object, follower: Follower, caller: Caller) -> None:
        """Have `follower` called with the parameters of each update."""
        source, own = await self._resource(uri, caller)
        connection = source.connection
        if not connection or len(source.subscribed) >= _MOST_SUBSCRIPTIONS:
            raise RpcError(INVALID_PARAMS, f"The server {source.name} takes no subscriptions now.")
        self._followers.setdefault((source.name, own), {})[follower] = str(uri), caller
        if own not in source.subscribed:
            source.subscribed.add(own)
            try:
                await connection.subscribe(own)
            except BaseException as error:
                self.unsubscribe(follower, uri)
                if isinstance(error, HubError):
                    raise HubError(f"The server {source.name} {source.explain(error)}.") from None
                raise

    def unsubscribe(self, follower: Follower, uri: object = None) -> None:
        """End one of a follower's subscriptions, or without `uri` all."""
        servers = self._hub.servers
        for (name, own), followers in [*self._followers.items()]:
            if follower in followers and uri in (None, followers[follower][0]):
                del followers[follower]
            if not followers:
                del self._followers[name, own]
                servers.subscribed[name].discard(own)
                if source := servers.by_name.get(name):
                    self._tasks.start(_unsubscribe(source, own))

    def updated(self, source: ServerSource, params: Json) -> None:
        changed = str(params.get("uri"))
        for (name, own), followers in self._followers.items():
            within = changed == own or changed.startswith(own.rstrip("/") + "/")
            if name == source.name and within:
                for follower, (uri, caller) in followers.items():
                    if self._allows(source, _resources(source), caller):
                        follower({"uri": uri + changed.removeprefix(own)})

    def may_offer(self, name: str) -> bool:
        """Whether a name in the settings can mean a server's resources, or one of its prompts.

        Prompts are listed only on demand, so any name with their prefix counts, unless it is
        nearly a tool's.
        """
        for source in self._hub.servers.by_name.values():
            if name == _resources(source):
                return True
            own = name.removeprefix(f"{plain(source.prefix)}_")
            prompts = own != name and source.connection and source.connection.offers("prompts")
            if prompts and not did_you_mean(own, source.offer.own_names.values()):
                return True
        return False

    async def _send(
        self, source: ServerSource, name: str, method: str, params: Json, caller: Caller
    ) -> Json:
        hub, started, outcome = self._hub, time.perf_counter(), "error"
        try:
            hub.clients.get(caller.client).count_call()
            if self._entry(source, name).mode == "ask" and method != "completion/complete":
                await hub.approvals.require(Approval(caller.client, name, params), caller)
                hub.calls.check_access(self._entry(source, name), caller)
            result = await source.request(method, params, caller)
            outcome = "ok"
            return result
        except HubError as error:
            code = INVALID_PARAMS if isinstance(error, Refused) else INTERNAL_ERROR
            raise RpcError(code, str(error)) from None
        except Exception as error:
            outcome = getattr(error, "outcome", outcome)
            raise
        finally:
            milliseconds = round((time.perf_counter() - started) * 1000, 3)
            fields = {"client": caller.client, "method": method, "name": name, "outcome": outcome}
            hub.log.info("relayed", **fields, duration_ms=milliseconds)

    async def _prompt(self, name: object, caller: Caller) -> tuple[ServerSource, str]:
        for _ in range(2):
            for source, own, _item in self._items("prompts", caller):
                if listed_name(source.prefix, own) == name:
                    return source, own
            await self.listing("prompts", caller)
        raise RpcError(INVALID_PARAMS, f"Unknown prompt '{str(name)[:100]}'.")

    async def _resource(self, uri: object, caller: Caller) -> tuple[ServerSource, str]:
        """The one server that a URI belongs to. No other gets to see it."""
        if not isinstance(uri, str):
            raise RpcError(INVALID_PARAMS, "A resource is named by its uri.")
        await self._hub.ready()
        sources = self._offering("resources", caller)
        for source in sources:
            if uri.startswith(alias := _ALIAS.format(plain(source.name))):
                return source, uri.removeprefix(alias)
        # It may belong to a server that has failed, or that this client may not use.
        others = (each for each in self._hub.servers.by_name.values() if each not in sources)
        guessable = not any(self._is_known_of(each, uri) for each in others)
        if guessable and len(sources) == 1:
            return sources[0], uri
        await asyncio.gather(*(self._fetch(k, caller) for k in ("resources", "resourceTemplates")))
        listed = [(source, own) for source, own, _ in self._items("resources", caller)]
        templates = [(source, own) for source, own, _ in self._items("resourceTemplates", caller)]
        owners = [source for source, own in listed + templates if own == uri]
        owners += [source for source, own in templates if _fits(own, uri)]
        # A tool's result may link to a resource that is in no list.
        scheme = uri.partition(":")[0] + ":"
        alike = {source for source, own in listed + templates if own.startswith(scheme)}
        if owners or (guessable and len(alike) == 1):
            return (owners or [*alike])[0], uri
        raise RpcError(INVALID_PARAMS, "Resource not found.", {"uri": uri})

    def _is_known_of(self, source: ServerSource, uri: str) -> bool:
        known = self._known.get(source, {})
        return (
            uri.startswith(_ALIAS.format(plain(source.name)))
            or uri in known.get("resources", ())
            or any(_fits(template, uri) for template in known.get("resourceTemplates", ()))
        )

    async def _fetch(self, kind: str, caller: Caller) -> None:
        """Bring a list up to date. A server that is slow to answer keeps the one that it had."""

        async def fetch(source: ServerSource) -> None:
            await source.settled()
            with suppress(HubError, RpcError):
                if connection := source.connection:
                    self._known.setdefault(source, {})[kind] = await connection.list(kind)

        if tasks := [self._tasks.start(fetch(each)) for each in self._offering(kind, caller)]:
            await asyncio.wait(tasks, timeout=_LIST_SECONDS)

    def _offering(self, kind: str, caller: Caller) -> tuple[ServerSource, ...]:
        prompts = kind == "prompts"
        return tuple(
            source
            for source in self._hub.servers.by_name.values()
            if ("prompts" if prompts else "resources") in source.others
            and (prompts or self._allows(source, _resources(source), caller))
        )

    def _items(self, kind: str, caller: Caller) -> Iterator[tuple[ServerSource, str, Json]]:
        for source in self._offering(kind, caller):
            for own, item in self._known.get(source, {}).get(kind, {}).items():
                if kind != "prompts" or self._allows(
                    source, listed_name(source.prefix, own), caller
                ):
                    yield source, own, item

    def _entry(self, source: ServerSource, name: str) -> Entry:
        return Entry(ToolSpec({"name": name}), source, self._hub.config)

    def _allows(self, source: ServerSource, name: str, caller: Caller) -> bool:
        client = self._hub.clients.by_name.get(caller.client)
        return bool(client and client.may_use(name)) and self._entry(source, name).mode != "off"


def _resources(source: ServerSource) -> str:
    return listed_name(source.prefix or source.name, "resources")


async def _unsubscribe(source: ServerSource, uri: str) -> None:
    if source.connection and uri not in source.subscribed:
        await source.connection.unsubscribe(uri)


def _fits(template: str, uri: str) -> bool:
    """Whether a URI has a template's fixed parts, in order. The server judges the rest."""
    first, *rest = re.split(r"\{[^{}]*\}", template)
    if not rest or not uri.startswith(first):
        return False
    at = len(first)
    for part in rest[:-1]:
        if (at := uri.find(part, at)) < 0:
            return False
        at += len(part)
    return uri[at:].endswith(rest[-1])
