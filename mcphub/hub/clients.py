"""Named clients: their tokens, the tools that they may use, and how often."""

import hashlib
import math
import re
import time
from collections import deque
from collections.abc import Iterable
from fnmatch import translate
from functools import lru_cache

from mcphub.config.settings import DEFAULT_CLIENT, ClientSetting
from mcphub.config.store import Config
from mcphub.errors import ToolError


def name_matcher(patterns: Iterable[str]) -> re.Pattern[str]:
    return re.compile("|".join(map(translate, patterns)) or "(?!)")


class Client:
    def __init__(self, name: str, setting: ClientSetting, calls: deque[float]) -> None:
        self.name = name
        self.setting = setting
        self.calls = calls
        finders = ("find_tools", "call_tool") if setting.discovery == "search" else ()
        self._matches = name_matcher([*setting.tools, *finders]).match

    def may_use(self, tool: str) -> bool:
        return self._matches(tool) is not None

    def count_call(self) -> None:
        """Raise if one more call would pass the rate limit."""
        if (most := self.setting.calls_per_minute) is None:
            return
        now = time.monotonic()
        while self.calls and self.calls[0] <= now - 60:
            self.calls.popleft()
        if len(self.calls) >= most:
            raise ToolError(
                f"The client {self.name} may make {most} calls a minute (setting "
                f"clients.{self.name}.callsPerMinute). "
                f"Try again in {math.ceil(self.calls[-most] + 60 - now)} s."
            )
        self.calls.append(now)

    def uncount_call(self) -> None:
        """For a call that is about to be counted a second time."""
        if self.calls:
            self.calls.pop()


class Clients:
    """A token counts only while its client is in the settings, or is the default one."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self.by_name: dict[str, Client] = {}
        self._by_digest: dict[bytes, str] = {}
        self._admin = b""
        self.configure()

    def configure(self) -> None:
        settings = {DEFAULT_CLIENT: ClientSetting(), **self._config.settings.clients}
        calls = {name: client.calls for name, client in self.by_name.items()}
        self.by_name = {
            name: Client(name, setting, calls.get(name, deque()))
            for name, setting in settings.items()
        }
        tokens = self._config.secrets.tokens
        self._by_digest = {_digest(tokens[name]): name for name in settings if tokens.get(name)}
        self._admin = _digest(self._config.secrets.admin_token)

    def get(self, name: str) -> Client:
        if client := self.by_name.get(name):
            return client
        raise ToolError(f"There is no client '{name}'. Add it with: mcphub token {name}")

    def holder_of(self, token: str) -> str | None:
        """The name of the client whose token this is."""
        return self._by_digest.get(_digest(token))

    def is_admin(self, token: str) -> bool:
        return bool(token) and _digest(token) == self._admin


@lru_cache(maxsize=256)
def _digest(token: str) -> bytes:
    """Tokens are compared by digest, so the time that it takes tells nothing about them."""
    return hashlib.sha256(token.encode(errors="replace")).digest()
