"""The tools of a running hub, over MCP."""

import asyncio
import math
import os
import re
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import datetime
from typing import NamedTuple
from urllib.parse import urlsplit

from mcphub.chat.toolbox import COMMIT_SECONDS, Outcome, StoppedTooLate, tool_called
from mcphub.codec import Json
from mcphub.config.addresses import reachable
from mcphub.config.secrets import TOKEN_VARIABLE
from mcphub.config.settings import DEFAULT_CLIENT, Settings
from mcphub.config.store import Config
from mcphub.errors import HubError
from mcphub.protocol.jsonrpc import RpcError
from mcphub.sources.servers.channel import ServerError
from mcphub.sources.servers.connection import Connection
from mcphub.sources.servers.http import connect
from mcphub.sources.source import Caller

_CONNECT_SECONDS = 30.0
_INQUIRY_SECONDS = 5.0
_SAME_HOST = ("127.0.0.1", "localhost")


class RunningHub(NamedTuple):
    url: str
    token: str
    is_own: bool
    """Whether it is at the address in this home's settings, and so shares its journal."""


def locate(config: Config, url: str, token: str | None, client: str) -> RunningHub:
    """The hub that `--url` names. A stored token goes to no address but the home's own."""
    try:
        parts = urlsplit(url.strip())
        port = parts.port or (443 if parts.scheme == "https" else 80)
        if parts.scheme not in ("http", "https") or not parts.hostname or "@" in parts.netloc:
            raise ValueError
    except ValueError:
        raise HubError("--url should look like http://127.0.0.1:5000.") from None
    # Also takes the MCP endpoint, or the console's link.
    url = f"{parts.scheme}://{parts.netloc}{parts.path.rstrip('/').removesuffix('/mcp')}"
    is_own = (parts.scheme, parts.hostname, port) in _own_addresses(config.settings)
    if client != DEFAULT_CLIENT and (token or not is_own):
        raise HubError(f"The token decides the client. Pass that of {client}, without --client.")
    known = config.secrets.tokens.get(client) if is_own else os.environ.get(TOKEN_VARIABLE)
    if not (token := (token or known or "").strip()):
        raise HubError(
            f"The hub at {url} needs a token. Pass --token, or set {TOKEN_VARIABLE}, "
            f"to what 'mcphub token {client}' prints there."
        )
    return RunningHub(url, token, is_own)


def _own_addresses(settings: Settings) -> list[tuple[str, str, int]]:
    own = reachable(settings.host)
    hosts = _SAME_HOST if own in _SAME_HOST else (own,)
    return [("https" if settings.tls else "http", host, settings.server_port) for host in hosts]


class RemoteTools:
    """A `Toolbox` with the token's rights. It connects when needed, and again after a restart.

    `confirm` gets the text of each approval, and has `patience` seconds. Without it, the hub
    asks whoever has its console open.
    """

    def __init__(
        self,
        hub: RunningHub,
        confirm: Callable[[str], Awaitable[bool]] | None = None,
        progress: Callable[[float, float | None, str | None], object] | None = None,
        patience: float = 300.0,
    ) -> None:
        self._hub, self._confirm, self._patience = hub, confirm, patience
        self._caller = Caller(
            capabilities={"elicitation": {"form": {}}},
            progress=progress,
            ask=self._answer if confirm else None,
        )
        self._connection: Connection | None = None
        self._reported: set[str] = set()

    async def close(self) -> None:
        if self._connection:
            await self._connection.close()

    async def definitions(self) -> list[Json]:
        tools: list[Json] = (await self._request("tools/list", {}))["tools"]
        return tools

    async def call(self, name: str, arguments: Json) -> Outcome:
        tool, started = tool_called(name, arguments), time.time()
        result: Json = {}
        try:
            result = await self._call(name, arguments)
            change = await self._journaled(tool, result)
        except asyncio.CancelledError:
            since = started if result else max(started, time.time() - COMMIT_SECONDS)
            if late := await self._made_since(tool, since):
                self._reported.add(late)
                raise StoppedTooLate(late) from None
            raise
        if change:
            self._reported.add(change)
        return Outcome(result, change)

    async def _journaled(self, tool: str, result: Json) -> str | None:
        """The result's `change`, if the hub made it. A server behind it may have ids of its own."""
        data = result.get("structuredContent")
        change = data.get("change") if isinstance(data, dict) else None
        if not isinstance(change, str) or not re.fullmatch("c[0-9]{1,8}", change):
            return None
        found = await self._inquire("list_changes", limit=1, before=f"c{int(change[1:]) + 1}")
        if not found:  # Only a hub with servers behind it offers prompts.
            return change if self._connection and not self._connection.offers("prompts") else None
        listed = [(each["change"], each["tool"]) for each in found["changes"]]
        return change if listed == [(change, tool)] else None

    async def _made_since(self, tool: str, moment: float) -> str | None:
        """A commit that has begun runs to its end, though its caller has hung up."""
        for last in (await self._inquire("list_changes", limit=1)).get("changes", ()):
            change: str = last["change"]
            is_recent = datetime.fromisoformat(last["time"]).timestamp() >= int(moment)
            if is_recent and last["tool"] == tool and change not in self._reported:
                ours = await self._inquire("undo", dry_run=True)  # It names this client's last.
                return change if ours.get("undone") == change else None
        return None

    async def _inquire(self, name: str, **arguments: object) -> Json:
        """What one of the hub's own tools says, or nothing if this client cannot use it."""
        with suppress(HubError, TimeoutError):
            async with asyncio.timeout(_INQUIRY_SECONDS):
                return (await self._call(name, arguments)).get("structuredContent") or {}
        return {}

    async def _call(self, name: str, arguments: Json) -> Json:
        return await self._request("tools/call", {"name": name, "arguments": arguments})

    async def _request(self, method: str, params: Json) -> Json:
        try:
            connection = await self._connected()
            # The hub has its own deadlines, which may differ from this home's.
            return await connection.request(method, params, self._caller, math.inf)
        except ServerError as error:
            raise HubError(_explained(self._hub.url, str(error))) from None
        except RpcError as error:
            raise HubError(str(error)) from None

    async def _connected(self) -> Connection:
        if self._connection and not self._connection.channel.ended.done():
            return self._connection
        await self.close()
        headers = {"Authorization": f"Bearer {self._hub.token}"}
        try:
            async with asyncio.timeout(_CONNECT_SECONDS):
                self._connection = await connect(f"{self._hub.url}/mcp", headers)
        except TimeoutError:
            raise ServerError(f"did not answer in {_CONNECT_SECONDS:g} s") from None
        self._connection.audience.patience = self._patience
        return self._connection

    async def _answer(self, requests: Json, _: str | None) -> Json:
        """Approvals go to the person. The chat has no way to fill in a server's own form."""
        answers = {}
        for key, request in requests.items():
            params = request.get("params", {})
            fields = params.get("requestedSchema", {}).get("properties", ())
            is_approval = list(fields) == ["approve"]
            if is_approval and self._confirm and await self._confirm(str(params.get("message"))):
                answers[key] = {"action": "accept", "content": {"approve": True}}
            else:
                answers[key] = {"action": "decline"}
        return answers


def _explained(url: str, problem: str) -> str:
    """The MCP client's words, which are about a third-party server, as they apply to a hub."""
    if "HTTP 401" in problem:
        return f"The hub at {url} refused the token. 'mcphub token' prints the right one there."
    if "HTTP 403" in problem:
        return f"The hub at {url} refused access. Add this host name to its setting allowedHosts."
    if problem.startswith("cannot be reached"):
        return f"The hub {problem}. Start it with 'mcphub serve', or leave out --url."
    return f"The hub at {url} {problem}."
