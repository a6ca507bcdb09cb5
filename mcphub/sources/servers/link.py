"""One run of a server: the connection that its entry describes, from opening to closing."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from mcphub.codec import Json
from mcphub.config.settings import ServerSetting
from mcphub.errors import HubError
from mcphub.protocol import revisions
from mcphub.protocol.jsonrpc import RpcError
from mcphub.sources.servers.channel import ServerError
from mcphub.sources.servers.connection import Connection
from mcphub.sources.servers.stdio import Process
from mcphub.sources.source import Caller, Source

_CONNECT_SECONDS = 30.0


class Link:
    connection: Connection

    def __init__(
        self, source: Source, setting: ServerSetting, hear: Callable[[str, Json], object]
    ) -> None:
        self.process: Process | None = None
        self._source = source
        self._setting = setting
        self._hear = hear
        self._opened: list[Connection] = []
        self._older: Connection | None = None
        self._turn = asyncio.Lock()

    async def open(self) -> None:
        setting = self._setting
        if bool(setting.command) == bool(setting.url):
            raise ServerError("needs either a command or a url in config.json")
        if setting.url and setting.confine:
            raise ServerError("has a url, so it cannot be confined. Remove confine from its entry")
        self.connection = await (self._reach if setting.url else self._run)(setting.legacy)

    async def for_caller(self, caller: Caller) -> Connection:
        """Speak the client's own era where that matters, and costs no second process.

        A server that speaks both may ask its questions in the middle of a call, as only the old
        era allows. It can then ask a legacy client, and must not lose that for the hub's sake.
        """
        asks = caller.session and not revisions.INPUT_CAPABILITIES.isdisjoint(caller.capabilities)
        if not asks or self.process or not self.connection.modern:
            return self.connection
        async with self._turn:
            if self._older and self._older.channel.ended.done():
                self._opened.remove(self._older)
                self.connection.channel.spawn(_retire(self._older))
                self._older = None
            if self._older is None:
                try:
                    self._older = await self._reach(legacy=True)
                except (HubError, RpcError):
                    self._older = self.connection
            return self._older

    @property
    def used(self) -> bool:
        """Whether any client has used it."""
        return any(each.audience.used for each in self._opened)

    async def close(self) -> None:
        """Close, once the calls in flight have ended."""
        await asyncio.gather(*map(_retire, self._opened))

    def interrupt(self) -> None:
        for connection in self._opened:
            connection.channel.end("was stopped")

    async def _run(self, legacy: bool) -> Connection:
        self.process = process = Process(self._source.services, self._source.printed)
        connection = self._adopt(Connection(process))
        await process.start(self._setting)
        try:
            await connection.open(legacy=legacy)
        except ServerError:
            if legacy or not process.ended.done():
                raise
            await connection.close()
            self._opened.clear()
            self._source.output.clear()
            return await self._run(legacy=True)  # Some old servers die of the probe.
        return connection

    async def _reach(self, legacy: bool) -> Connection:
        from mcphub.sources.oauth import Login
        from mcphub.sources.servers.http import connect

        setting, source, url = self._setting, self._source, self._setting.url or ""
        has_key = any(name.lower() == "authorization" for name in setting.headers)
        login = None if has_key else Login(source.services.config, source.name, url, setting.oauth)
        sse = setting.type == "sse"
        with suppress(TimeoutError):
            async with asyncio.timeout(_CONNECT_SECONDS):
                return self._adopt(
                    await connect(url, setting.headers, login, sse=sse, legacy=legacy)
                )
        raise ServerError(f"did not answer in {_CONNECT_SECONDS:g} s")

    def _adopt(self, connection: Connection) -> Connection:
        connection.on_notification = self._hear
        self._opened.append(connection)
        return connection


async def _retire(connection: Connection) -> None:
    try:
        while calls := [e.reply for e in connection.channel.exchanges.values() if e.caller]:
            await asyncio.wait(calls)
            await asyncio.sleep(0)
    finally:
        await connection.close()
