"""A route of the admin API is a typed function. Its parameters are the request's fields."""

import inspect
from collections.abc import Callable
from contextlib import aclosing
from typing import Any

import msgspec
from aiohttp import web

from mcphub.codec import decode, encode
from mcphub.errors import HubError
from mcphub.transports.events import EventStream
from mcphub.transports.guard import read_body

Routes = dict[str, Callable[..., Any]]
"""By method and path below /api/. A coroutine answers with JSON, a generator with events,
of which the last is an `error` if it failed."""


async def answer(
    route: Callable[..., Any], request: web.BaseRequest, limit: int
) -> web.StreamResponse:
    is_query = request.method == "GET"
    try:
        given = dict(request.query) if is_query else decode(await read_body(request, limit) or "{}")
        fields = msgspec.convert(given, _shape(route), strict=not is_query)
    except (ValueError, RecursionError) as error:
        raise HubError(f"The request is not valid: {error}.") from None
    outcome = route(**msgspec.structs.asdict(fields))
    if not inspect.isasyncgen(outcome):
        return web.Response(body=encode(await outcome), content_type="application/json")
    stream = EventStream(request)
    stream.begin()
    try:
        async with aclosing(outcome):
            async for event in outcome:
                stream.send(event)
    except HubError as error:
        stream.send({"type": "error", "text": str(error)})
    except BaseException:
        stream.abort()
        raise
    stream.end()
    return await stream.finished()


def _shape(route: Callable[..., Any]) -> type[msgspec.Struct]:
    fields = [
        (name, each.annotation, msgspec.NODEFAULT if each.default is each.empty else each.default)
        for name, each in inspect.signature(route).parameters.items()
    ]
    return msgspec.defstruct("Request", fields, forbid_unknown_fields=True)
