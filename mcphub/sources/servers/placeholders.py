"""`${KEY}` in a server's entry, and keeping what it stands for out of all that the hub writes."""

import os
import re
from typing import Any, NamedTuple
from urllib.parse import quote

import msgspec

from mcphub.config.secrets import Secrets
from mcphub.config.settings import ServerSetting
from mcphub.errors import HubError

PLACEHOLDER = re.compile(r"\$\{([A-Za-z_][A-Za-z0-9_]*)(?::-([^}]*))?\}")
"""Its groups are the key, and the default or None."""

_FILLED = ("command", "args", "env", "cwd", "url", "headers", "confine", "oauth")
_PUBLIC = frozenset({"HOME", "PATH", "PWD", "USER", "LANG", "TMPDIR"})
_SECRET_NAME = re.compile("key|token|secret|pass|auth|credential|cookie", re.IGNORECASE)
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


def resolve(server: str, setting: ServerSetting, stored: Secrets) -> Resolved:
    """The entry with each key's stored secret, or else its variable, or else its default."""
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

    def filled(value: Any) -> Any:
        if isinstance(value, dict):
            return {name: filled(each) for name, each in value.items()}
        if isinstance(value, list | tuple):
            return [filled(each) for each in value]
        return PLACEHOLDER.sub(value_of, value) if isinstance(value, str) else value

    entry = msgspec.to_builtins(setting)
    setting = msgspec.convert(entry | {key: filled(entry[key]) for key in _FILLED}, ServerSetting)
    for name, value in [*setting.env.items(), *setting.headers.items()]:
        if _SECRET_NAME.search(name):
            secrets.add(re.sub("^(Bearer|Basic) ", "", value))
    lines = {line.strip() for secret in secrets for line in secret.splitlines()}
    forms = {form for line in lines for form in (line, quote(line, safe="", errors="replace"))}
    hidden = (form for form in forms if len(form) >= _SHORTEST_SECRET)
    return Resolved(setting, tuple(sorted(hidden, key=len, reverse=True)))
