"""The reusable server. The hub, a plugin that runs alone and an embedded hub are each one."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING, Self

from mcphub.codec import Json
from mcphub.config.settings import DEFAULT_CLIENT
from mcphub.config.store import Config
from mcphub.hub.hub import Hub
from mcphub.logs import Logs
from mcphub.sources import discovery
from mcphub.sources.launcher import Launcher
from mcphub.sources.prelaunch import LauncherProcess
from mcphub.sources.source import Caller
from mcphub.transports import stdio
from mcphub.transports.questions import Questions
from mcphub.transports.session import Session

if TYPE_CHECKING:
    from aiohttp.web import BaseRequest, StreamResponse

    from mcphub.console.app import Console
    from mcphub.transports.web import Web


class Server:
    """Use it as `async with Server() as server`, then call tools, `listen`, or both.

    `plugins` names installed plugins, importable modules or configured servers; by default it is
    all that are installed and configured. `settings` has the shape of config.json, and is laid
    over that file for this run. `terminal` is the least level that is logged to standard error.
    With `alone`, the hub adds no tool of its own but `undo`, and no console.
    """

    hub: Hub

    def __init__(
        self,
        plugins: Iterable[str] | None = None,
        *,
        settings: Json | None = None,
        home: str | os.PathLike[str] | None = None,
        config_file: str | os.PathLike[str] | None = None,
        alone: bool = False,
        terminal: str | None = None,
        launcher: LauncherProcess | None = None,
    ) -> None:
        self.config = Config(home, config_file, settings)
        self._only = None if plugins is None else frozenset(plugins)
        if self._only is None:
            self._plugins = discovery.installed()
        else:
            self._plugins = discovery.select(
                sorted(self._only - set(self.config.settings.mcp_servers))
            )
        self._alone = alone
        self._terminal = terminal
        self._launcher = Launcher(launcher)
        self._questions = Questions(self.config)
        self._web: Web | None = None

    async def __aenter__(self) -> Self:
        logs = Logs(self.config.home, self.config.settings.logging, self._terminal)
        self.hub = Hub(
            self.config,
            logs,
            self._plugins,
            self._launcher,
            self._ask_model,
            alone=self._alone,
            only=self._only,
        )
        await self.hub.start()
        return self

    async def __aexit__(self, *_: object) -> None:
        try:
            if self._web:
                await self._web.close()
        finally:
            await self.hub.close()
            self.hub.logs.close()

    @property
    def token(self) -> str:
        """The default client's token."""
        return self.config.secrets.tokens.get(DEFAULT_CLIENT, "")

    async def tools(self, client: str = DEFAULT_CLIENT) -> list[Json]:
        """The tools, as `tools/list` gives them."""
        await self.hub.ready()
        return self.hub.catalog.listing(self.hub.clients.get(client))

    async def call(
        self, tool: str, arguments: Json | None = None, client: str = DEFAULT_CLIENT
    ) -> Json:
        """A tool's MCP result, which has `isError` if it failed. An unknown tool raises."""
        return await self.hub.call(tool, arguments or {}, Caller(client))

    async def listen(self) -> str:
        """Serve HTTP on the configured host and port until the server closes. Returns the URL."""
        from mcphub.transports.web import Web

        self._bound = self.config.settings
        web = Web(self.hub, self._questions, None if self._alone else self._serve_console)
        await web.listen()
        self._web = web
        return web.url

    def console_link(self, *, once: bool = False) -> str:
        """A link that signs the owner in to the console, after `listen`.

        It holds the admin token, unless it is to work only `once`, within two minutes.
        """
        assert self._web
        if once:
            return f"{self._web.url}/#ticket={self._console.access.ticket()}"
        return f"{self._web.url}/#token={self.config.secrets.admin_token}"

    async def serve_stdio(
        self, client: str = DEFAULT_CLIENT, stopping: asyncio.Event | None = None
    ) -> None:
        """Serve one client on standard input and output, until that ends or `stopping` is set."""
        self.hub.clients.get(client)
        stopping = stopping or asyncio.Event()
        await stdio.serve(Session(self.hub, self._questions, client), self._questions, stopping)

    @cached_property
    def _console(self) -> Console:
        """Loaded when first wanted, so that it costs the start nothing."""
        from mcphub.console.app import Console

        assert self._web
        return Console(self.hub, self._web.url, self._bound)

    async def _serve_console(self, request: BaseRequest) -> StreamResponse:
        return await self._console.handle(request)

    async def _ask_model(self, prompt: str, schema: Json, system: str) -> Json:
        from mcphub.chat.structured import ask

        return await ask(self.config, prompt, schema, system)
