"""One client's conversation in MCP, in either era and over any transport."""

import asyncio
import itertools
from collections.abc import Callable, Coroutine, Mapping
from functools import partial
from typing import Any

from mcphub.codec import Json
from mcphub.errors import HubError, ToolError
from mcphub.faults import log_fault
from mcphub.hub.hub import Hub
from mcphub.protocol import headers as mirror
from mcphub.protocol import jsonrpc, revisions
from mcphub.protocol.jsonrpc import Id, RpcError
from mcphub.protocol.revisions import INPUT_CAPABILITIES, MODERN
from mcphub.sources.source import Caller, Emit
from mcphub.transports import methods, relayed
from mcphub.transports.methods import Handler, Request
from mcphub.transports.questions import Questions

_MAY_ASK = frozenset({"tools/call", "prompts/get", "resources/read"})
_FEATURES = ("form", "url", "context", "tools")
"""Of elicitation and sampling."""


class Session:
    """Holds one client's request ids, so two clients never see each other's replies.

    A request over HTTP without a session id has a session to itself.
    """

    revision = revisions.ASSUMED
    """For requests that do not name their own."""
    initialized = False
    log_level = "debug"
    relays = False
    """Whether the client was told of prompts and resources, which come with servers."""
    push: Emit | None = None
    """Sends a message that belongs to no request, while the transport has a way to."""

    def __init__(self, hub: Hub, questions: Questions, client: str) -> None:
        self.hub = hub
        self.client = client
        self.capabilities: Json = {}
        self.running: dict[Id, asyncio.Task[Any] | None] = {}
        self._questions = questions
        self._asked: dict[Id, asyncio.Future[Json]] = {}

    def initialize(self, revision: str, capabilities: Json) -> None:
        self.revision, self.initialized = revision, True
        # A session may be kept for a day, so it holds nothing whose size the client chose.
        self.capabilities = {
            name: {feature: {} for feature in _FEATURES if feature in declared}
            for name in INPUT_CAPABILITIES
            if isinstance(declared := capabilities.get(name), dict)
        }
        self.relays = bool(self.hub.servers.by_name)
        self._question_ids = itertools.count(1)
        self.hub.listeners.add(self._hear)

    def close(self) -> None:
        """Cancel whatever is in flight."""
        self.hub.listeners.discard(self._hear)
        self.hub.relay.unsubscribe(self.updated)
        self.push = None
        for request_id in list(self.running):
            self._cancel(request_id)

    def updated(self, params: Json) -> None:
        """Tell the client of a change to a resource that it has subscribed to."""
        if self.push:
            self.push(jsonrpc.notification("notifications/resources/updated", params))

    def stop_asking(self) -> None:
        """The client will send nothing more: fail the calls that wait for its answers."""
        self.capabilities = {}
        for answer in self._asked.values():
            if not answer.done():
                answer.set_exception(ToolError("The client left without answering."))

    def handle(
        self, payload: Any, emit: Emit | None, headers: Mapping[str, str] | None = None
    ) -> Coroutine[Any, Any, Json | list[Json] | None]:
        """The answer to a message or batch, if it has one. `emit` sends what comes before it."""
        if isinstance(payload, list):
            return self._handle_batch(payload, emit, headers)
        return self._handle(payload, emit, headers)

    async def _handle_batch(
        self, payload: list[Any], emit: Emit | None, headers: Mapping[str, str] | None
    ) -> Json | list[Json] | None:
        if not 0 < len(payload) <= jsonrpc.LARGEST_BATCH:
            message = f"A batch holds from 1 to {jsonrpc.LARGEST_BATCH} messages."
            return RpcError(jsonrpc.INVALID_REQUEST, message).response()
        answers = await asyncio.gather(
            *(self._handle(each, emit, headers, True) for each in payload)
        )
        return [answer for answer in answers if answer] or None

    async def _handle(
        self,
        message: Any,
        emit: Emit | None,
        headers: Mapping[str, str] | None,
        batched: bool = False,
    ) -> Json | None:
        try:
            jsonrpc.check(message)
            if "method" not in message or "id" not in message:
                self._take(message)
                return None
            if message["id"] in self.running:
                raise RpcError(jsonrpc.INVALID_REQUEST, "A request with this id is in flight.")
            return await self._answer(self._request(message, emit, headers, batched))
        except RpcError as error:
            return error.response(jsonrpc.id_of(message))
        except HubError as error:
            return RpcError(jsonrpc.INVALID_PARAMS, str(error)).response(message["id"])
        except Exception as error:
            text = log_fault(self.hub.log, error, client=self.client)
            return RpcError(jsonrpc.INTERNAL_ERROR, text).response(jsonrpc.id_of(message))

    def _request(
        self, message: Json, emit: Emit | None, headers: Mapping[str, str] | None, batched: bool
    ) -> Request:
        method, params = message["method"], message.get("params") or {}
        meta = revisions.meta_of(params)
        named = headers.get(mirror.PROTOCOL_VERSION) if headers else None
        modern = revisions.is_modern(meta, named)
        if batched and (modern or method == "initialize"):
            what = f"A request of {MODERN}" if modern else "initialize"
            raise RpcError(jsonrpc.INVALID_REQUEST, f"{what} cannot be part of a batch.")
        if modern:
            revisions.check_meta(meta)
            if headers is not None:
                mirror.check(headers, method, params, self._mirrored(method, params))
            revisions.check_version(meta)
            caller, revision = Caller(self.client, meta[revisions.CAPABILITIES], meta), MODERN
        else:
            caller = Caller(self.client, self.capabilities, meta)
            revision = self.revision if self.initialized else named or self.revision
            caller.session = self if self.initialized else None
            if emit and self.capabilities:
                caller.ask = lambda requests, _: self._ask(requests, emit)
        caller.revision, caller.emit, caller.headers = revision, emit, headers
        if emit and "progressToken" in meta and jsonrpc.is_id(token := meta["progressToken"]):
            caller.progress = _progress_to(emit, token)
        return Request(self, message["id"], method, params, revision, caller, emit)

    def _mirrored(self, method: str, params: Json) -> mirror.Mirrored:
        name = params.get("name") if method == "tools/call" else None
        entry = self.hub.catalog.entries.get(name) if isinstance(name, str) else None
        return entry.mirrored if entry else []

    async def _answer(self, request: Request) -> Json | None:
        modern, method, params = request.revision == MODERN, request.method, request.params
        handler = (methods.MODERN if modern else methods.LEGACY).get(method)
        if handler is None and (self.relays or self.hub.servers.by_name):
            handler = (relayed.MODERN if modern else relayed.LEGACY).get(method)
        if handler is None:
            raise RpcError(jsonrpc.METHOD_NOT_FOUND, f"Unknown method '{method[:100]}'.")
        task = self.running[request.id] = asyncio.current_task()
        try:
            asks = "requestState" in params or not INPUT_CAPABILITIES.isdisjoint(
                request.caller.capabilities
            )
            if modern and asks and method in _MAY_ASK:
                work = partial(self._run, handler, request)
                result = await self._questions.run(request.caller, method, params, work)
            else:
                result = await handler(request)
        except asyncio.CancelledError:
            if self.running.get(request.id) is task or not task or task.uncancel():
                raise
            return None
        finally:
            if self.running.get(request.id) is task:
                del self.running[request.id]
        result = revisions.modern_result(method, result) if modern else result
        return jsonrpc.response(request.id, result)

    async def _run(self, handler: Handler, request: Request) -> Json:
        """A request that is repeated to answer a question is one call to the rate limit."""
        if request.caller.given[0] is not None:
            self.hub.clients.get(self.client).uncount_call()
        return await handler(request)

    def _take(self, message: Json) -> None:
        """A notification, or the answer to one of our questions."""
        if message.get("method") == "notifications/cancelled":
            request_id = (message.get("params") or {}).get("requestId")
            if jsonrpc.is_id(request_id):
                self._cancel(request_id)
        elif "method" not in message:
            answer = self._asked.get(jsonrpc.id_of(message) or "")
            if answer and not answer.done():
                answer.set_result(message)

    def _cancel(self, request_id: Any) -> None:
        if task := self.running.pop(request_id, None):
            task.cancel()

    async def _ask(self, requests: Json, emit: Emit) -> Json:
        """Put questions to a legacy client, as requests of our own."""
        answers = {}
        for key, question in requests.items():
            number = f"mcphub-{next(self._question_ids)}"
            pending = self._asked[number] = asyncio.get_running_loop().create_future()
            emit(jsonrpc.request(number, question["method"], question.get("params", {})))
            try:
                reply = await pending
            except asyncio.CancelledError:
                emit(jsonrpc.notification("notifications/cancelled", {"requestId": number}))
                raise
            finally:
                del self._asked[number]
            if not isinstance(reply.get("result"), dict):
                raise ToolError(f"The client refused {question['method']}: {reply.get('error')}")
            answers[key] = reply["result"]
        return answers

    def _hear(self, topic: str) -> None:
        if self.push and topic in methods.lists(self.relays):
            self.push(jsonrpc.notification(f"notifications/{topic}/list_changed"))


def _progress_to(emit: Emit, token: Any) -> Callable[[float, float | None, str | None], None]:
    last = float("-inf")

    def report(done: float, total: float | None, message: str | None) -> None:
        nonlocal last
        if done > last:
            last = done
            fields = {"progressToken": token, "progress": done, "total": total, "message": message}
            params = {key: value for key, value in fields.items() if value is not None}
            emit(jsonrpc.notification("notifications/progress", params))

    return report
