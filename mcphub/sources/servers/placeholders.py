"""`${KEY}` in a server's entry, and keeping what it stands for out of all that the hub writes."""

import json
import os
import re
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple
from urllib.parse import quote

import msgspec

from mcphub.config.secrets import Secrets
from mcphub.config.settings import ServerSetting
from mcphub.errors import HubError

PLACEHOLDER = re.compile(r"\$\{([A-Za-z_][A-Za-z0-9_]*)(?::-([^}]*))?\}")
"""Its groups are the key, and the default or None."""
SECRET_NAME = re.compile(
    r"key|token|secret|pass(w|phrase|code|[^a-z]|$)|pwd|credential|auth|bearer|cookie|session"
    r"|signature|(^|[^a-z])(pat|pin|sig|dsn)($|[^a-z])",
    re.IGNORECASE,
)
"""Finds the variables, headers and options whose names say that they hold a secret."""

_FILLED = ("command", "args", "env", "cwd", "url", "headers", "confine", "oauth")
_PUBLIC = frozenset({"HOME", "PATH", "PWD", "USER", "LANG", "TMPDIR"})
_SHORTEST_SECRET = 4


class Resolved(NamedTuple):
    setting: ServerSetting
    secrets: tuple[str, ...] = ()
    """The longest first."""

    def redact(self, text: str) -> str:
        for secret in self.secrets:
            text = text.replace(secret, "***")
        return text


def secret_name(server: str, key: str) -> str:
    """The name under which a server's key is stored."""
    return f"servers/{server}/{key}"


def with_texts(value: Any, change: Callable[[str], str]) -> Any:
    """An entry with `change` applied to each text in it."""
    if isinstance(value, dict):
        return {key: with_texts(item, change) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [with_texts(item, change) for item in value]
    return change(value) if isinstance(value, str) else value


def resolve(
    server: str, setting: ServerSetting, stored: Secrets, masked: tuple[str, ...] = ()
) -> Resolved:
    """The entry with each key's stored secret, or else its variable, or else its default.

    What was `masked` before stays so.
    """
    secrets: set[str] = set()

    def value_of(match: re.Match[str]) -> str:
        key, default = match.groups()
        value = stored.key(secret_name(server, key)) or os.environ.get(key)
        if value and key not in _PUBLIC:
            secrets.add(value)
        if value or default is not None:
            return value or default
        if value is None:
            raise HubError(
                f"needs {key}. Set that variable for the hub, or store it with: "
                f"mcphub servers key {server}"
            )
        return value

    entry = msgspec.to_builtins(setting)
    filled = with_texts({key: entry[key] for key in _FILLED}, partial(PLACEHOLDER.sub, value_of))
    setting = msgspec.convert(entry | filled, ServerSetting)
    for name, value in [*setting.env.items(), *setting.headers.items()]:
        if SECRET_NAME.search(name):
            secrets.add(re.sub("^(Bearer|Basic) ", "", value))
    lines = {line.strip() for secret in secrets for line in secret.splitlines()}
    hidden = {form for line in lines for form in _spellings(line) if len(form) >= _SHORTEST_SECRET}
    return Resolved(setting, tuple(sorted(hidden.union(masked), key=len, reverse=True)))


def _spellings(secret: str) -> set[str]:
    """As it is, in a URL, and in JSON."""
    in_json = {json.dumps(secret, ensure_ascii=escaped)[1:-1] for escaped in (True, False)}
    return {secret, quote(secret, safe="", errors="replace"), *in_json}
