"""Reaching a server over Streamable HTTP, or the 2024 transport of one event stream."""

import asyncio
import urllib.request
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from typing import Protocol

import aiohttp
from yarl import URL

from mcphub.codec import Json, encode
from mcphub.config.addresses import is_loopback
from mcphub.errors import HubError
from mcphub.protocol import headers as mirror
from mcphub.protocol import jsonrpc, revisions, tracing
from mcphub.protocol.jsonrpc import RpcError
from mcphub.protocol.sse import EventParser
from mcphub.sources.servers.channel import (
    LARGEST_MESSAGE,
    MISSED,
    Channel,
    Exchange,
    ServerError,
    Unsent,
    error_in,
    parse,
)
from mcphub.sources.servers.connection import Connection

_EVENTS = "text/event-stream"
_POSTING = {"Accept": f"application/json, {_EVENTS}", "Content-Type": "application/json"}
_MOST_RENEWALS = 3


class Tokens(Protocol):
    """A source of bearer tokens. Either method may raise `HubError`."""

    async def token(self) -> str | None: ...

    async def renew(self, token: str | None, status: int, challenge: str, /) -> bool:
        """Hear that a token was refused, and say whether another try is of use."""


class _NotHere(ServerError):
    """The address answers, but not to Streamable HTTP."""


async def connect(
    url: str,
    headers: Mapping[str, str] | None = None,
    tokens: Tokens | None = None,
    *,
    sse: bool = False,
    legacy: bool = False,
) -> Connection:
    """An open connection, over whichever transport and in whichever era the server speaks."""
    channel = (_Sse if sse else _Streamable)(url, headers or {}, tokens)
    connection = Connection(channel)
    try:
        if isinstance(channel, _Sse):
            await channel.open()
        await connection.open(legacy=legacy or sse)
    except BaseException as error:
        await channel.close()
        if isinstance(error, _NotHere | RpcError) and not (sse or legacy):
            with suppress(_NotHere):
                return await connect(url, headers, tokens, sse=True)
        raise
    return connection


class _Http(Channel):
    def __init__(self, url: str, headers: Mapping[str, str], tokens: Tokens | None) -> None:
        super().__init__()
        try:
            self._url = URL(url.strip())
        except ValueError:
            self._url = URL()
        if self._url.scheme not in ("http", "https") or not self._url.host:
            raise ServerError("needs a url that starts with http:// or https://")
        # A path or query may hold a key, so errors name only the host.
        host = self._host = self._url.host
        direct = is_loopback(host) or urllib.request.proxy_bypass(host)
        self._tokens = tokens
        self._client = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=4),
            headers={"User-Agent": "mcphub", **{k: v.strip() for k, v in headers.items()}},
            proxy=None if direct else urllib.request.getproxies().get(self._url.scheme),
            timeout=aiohttp.ClientTimeout(connect=15),
            cookie_jar=aiohttp.CookieJar(unsafe=True),
        )

    async def _release(self) -> None:
        await self._client.close()

    @asynccontextmanager
    async def _request(
        self, method: str, url: URL, headers: dict[str, str], body: bytes | None = None
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        try:
            async with await self._authorized(method, url, headers, body) as response:
                yield response
        except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError) as error:
            cause = getattr(error, "os_error", None) or "no answer"
            raise Unsent(f"cannot be reached at {self._host}:{url.port} ({cause})") from None
        except (aiohttp.ClientError, OSError) as error:
            raise ServerError(f"broke off the connection ({type(error).__name__})") from None
        except ValueError:
            raise ServerError("has a url or headers that HTTP cannot carry") from None

    async def _authorized(
        self, method: str, url: URL, headers: dict[str, str], body: bytes | None
    ) -> aiohttp.ClientResponse:
        for renewals in range(_MOST_RENEWALS):
            token = await self._tokens.token() if self._tokens else None
            sent = headers | {"Authorization": f"Bearer {token}"} if token else headers
            response = await self._client.request(
                method, url, headers=sent, data=body, allow_redirects=False
            )
            if response.status not in (307, 308, 401, 403):
                return response
            response.release()
            if response.status < 400:
                url = self._beside(response.headers.get("Location", ""))
                continue
            challenge = ", ".join(response.headers.getall("WWW-Authenticate", ()))
            tokens = self._tokens if renewals + 1 < _MOST_RENEWALS else None
            if not tokens or not await tokens.renew(token, response.status, challenge):
                raise ServerError(
                    f"refused access (HTTP {response.status}). Check its key or login"
                )
        raise ServerError("redirects again and again")

    def _beside(self, location: str) -> URL:
        """An address that the server names. The headers hold keys, so they go to no other site."""
        url, ours = self._url.join(URL(location)), self._url
        if (url.scheme, url.host, url.port) != (ours.scheme, ours.host, ours.port):
            raise ServerError(f"points to another site, {url.origin()}. Put that in its url")
        return url

    async def _read_events(
        self, response: aiohttp.ClientResponse, parser: EventParser, exchange: Exchange | None
    ) -> None:
        parser.restart()
        async for block in response.content.iter_any():
            for kind, data in parser.feed(block):
                self._event(kind, data, exchange)
            if parser.size > LARGEST_MESSAGE:
                raise ServerError("sent a message that is too large")

    def _event(self, kind: bytes, data: bytes, exchange: Exchange | None) -> None:
        if kind == b"message":
            self.receive(parse(data), exchange)


class _Streamable(_Http):
    has_streams = True

    def __init__(self, url: str, headers: Mapping[str, str], tokens: Tokens | None) -> None:
        super().__init__(url, headers, tokens)
        self._session: str | None = None
        self._posts: dict[int, asyncio.Task[None]] = {}

    def send(self, message: Json, exchange: Exchange | None = None) -> None:
        task = self.spawn(self._post(message, exchange))
        if exchange:
            self._posts[exchange.id] = task
            task.add_done_callback(lambda _: self._posts.pop(exchange.id))
            # A stream that is read to its end leaves its connection fit for the next request.
            exchange.reply.add_done_callback(lambda _: self._hang_up(exchange, 1))

    async def deliver(self, message: Json) -> None:
        await self._post(message, None)
        self.spawn(self._follow())

    def _hang_up(self, exchange: Exchange, seconds: float) -> None:
        if task := self._posts.get(exchange.id):
            timer = self._loop.call_later(seconds, task.cancel)
            task.add_done_callback(lambda _: timer.cancel())

    def _cancel(self, exchange: Exchange) -> None:
        self._hang_up(exchange, 0)
        if self.revision != revisions.MODERN:
            super()._cancel(exchange)

    async def _release(self) -> None:
        try:
            with suppress(HubError, TimeoutError):
                if self._session:
                    ending = self._request("DELETE", self._url, self._session_headers())
                    async with asyncio.timeout(1), ending:
                        pass
        finally:
            await super()._release()

    def _session_headers(self) -> dict[str, str]:
        headers = {mirror.PROTOCOL_VERSION: self.revision} if self.revision else {}
        return headers | {mirror.SESSION_ID: self._session} if self._session else headers

    async def _post(self, message: Json, exchange: Exchange | None) -> None:
        params = message.get("params", {})
        meta = revisions.meta_of(params)
        headers = _POSTING | self._session_headers() | tracing.context_in(meta)
        if revisions.VERSION in meta:
            mirrored = self.mirrored if message["method"] == "tools/call" else {}
            headers |= mirror.for_request(message["method"], params, mirrored)
        parser = EventParser()
        try:
            with suppress(*() if exchange else (RpcError,)):
                await self._answer(message, headers, parser, exchange)
            while exchange and not exchange.reply.done():
                if not parser.last_id or self.revision == revisions.MODERN:
                    raise ServerError("ended its answer without a result")
                await asyncio.sleep(parser.retry)
                if not await self._get(parser, exchange):
                    raise ServerError("would not resume its answer")
        except (HubError, RpcError) as error:
            if exchange:
                if isinstance(error, RpcError | Unsent):  # There is nothing left to cancel.
                    self.exchanges.pop(exchange.id, None)
                exchange.fail(error)
            if isinstance(error, Unsent):
                self._lose(error)

    async def _answer(
        self, message: Json, headers: dict[str, str], parser: EventParser, exchange: Exchange | None
    ) -> None:
        async with self._request("POST", self._url, headers, encode(message)) as response:
            if message.get("method") == "initialize":
                self._session = response.headers.get(mirror.SESSION_ID)
            if response.ok and response.content_type == _EVENTS:
                await self._read_events(response, parser, exchange)
                return
            body = bytearray()
            async for block in response.content.iter_any():
                body += block
                if len(body) > LARGEST_MESSAGE:
                    raise ServerError("sent a message that is too large")
        reply, status = parse(bytes(body)), response.status
        if status < 300:
            if not self.receive(reply, exchange) and exchange:
                raise _NotHere("does not answer in MCP. Check its url")
        elif (
            self._session and status in (400, 404) and jsonrpc.id_of(reply) != message.get("id", 0)
        ):
            if exchange:
                raise Unsent("ended its session")
        elif error := error_in(reply):
            raise error
        elif message.get("method") == "server/discover" and status < 500:
            raise RpcError(jsonrpc.METHOD_NOT_FOUND, "This is a server of the old era.")
        else:
            kind = _NotHere if status in (400, 404, 405) else ServerError
            raise kind(f"answered with HTTP {status}. Check its url")

    async def _get(self, parser: EventParser, exchange: Exchange | None) -> bool:
        """Read a stream of events to its end. False if the server offers none."""
        headers = {"Accept": _EVENTS} | self._session_headers()
        headers |= {"Last-Event-ID": parser.last_id} if parser.last_id else {}
        async with self._request("GET", self._url, headers) as response:
            if not response.ok or response.content_type != _EVENTS:
                return False
            await self._read_events(response, parser, exchange)
        return True

    async def _follow(self) -> None:
        """Hear what belongs to no request."""
        parser, offered = EventParser(), True
        while offered:
            try:
                offered = await self._get(parser, None)
            except Unsent as error:
                self._lose(error)
                return
            except HubError:
                pass
            if offered:
                await asyncio.sleep(max(1, parser.retry))
                self.on_message(jsonrpc.notification(MISSED), None)

    def _lose(self, error: Unsent) -> None:
        """Take no more requests. Those in flight each find out for themselves."""
        if not self.ended.done():
            self.ended.set_result(str(error))


class _Sse(_Http):
    async def open(self) -> None:
        self._endpoint: asyncio.Future[URL] = self._loop.create_future()
        self.spawn(self._follow())
        await self._endpoint

    def send(self, message: Json, exchange: Exchange | None = None) -> None:
        self.spawn(self.deliver(message, exchange))

    async def deliver(self, message: Json, exchange: Exchange | None = None) -> None:
        headers = _POSTING | tracing.context_in(revisions.meta_of(message.get("params", {})))
        try:
            url = self._endpoint.result()
            async with self._request("POST", url, headers, encode(message)) as response:
                await response.read()
                if not response.ok:
                    raise ServerError(f"answered with HTTP {response.status}")
        except HubError as error:
            if exchange:
                exchange.fail(error)

    async def _follow(self) -> None:
        try:
            async with self._request("GET", self._url, {"Accept": _EVENTS}) as response:
                if not response.ok or response.content_type != _EVENTS:
                    raise _NotHere(
                        f"offers no event stream (HTTP {response.status}). Check its url"
                    )
                await self._read_events(response, EventParser(), None)
            raise ServerError("closed its event stream")
        except HubError as error:
            if not self._endpoint.done():
                self._endpoint.set_exception(error)
            self.end(str(error))

    def _event(self, kind: bytes, data: bytes, exchange: Exchange | None) -> None:
        if kind == b"endpoint" and not self._endpoint.done():
            self._endpoint.set_result(self._beside(data.decode(errors="replace").strip()))
        super()._event(kind, data, exchange)
