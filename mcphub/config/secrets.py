"""Tokens and API keys. They live in secrets.json, so that config.json can be shared."""

import os
from base64 import urlsafe_b64encode
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from mcphub.config.settings import DEFAULT_CLIENT
from mcphub.config.storage import locked, version_of, write_atomically
from mcphub.errors import HubError

TOKEN_VARIABLE = "MCP_SERVER_AUTH_TOKEN"
_FORMAT = 1


class _Stored(msgspec.Struct):
    version: int = _FORMAT
    admin: str = ""
    tokens: dict[str, str] = {}
    keys: dict[str, str] = {}


def new_token() -> str:
    # The prefix keeps a token from looking like an option, and lets scanners spot it.
    return "mh_" + urlsafe_b64encode(os.urandom(30)).decode()


class Secrets:
    """Reads come from memory; `refresh` picks up what other processes wrote."""

    def __init__(self, home: Path) -> None:
        self.path = home / "secrets.json"
        self._stored = _Stored()
        self._version: object = None
        self.refresh()
        if not self._stored.admin:
            with self._editing() as stored:
                if not stored.admin:
                    stored.admin = new_token()
                    stored.tokens.setdefault(DEFAULT_CLIENT, new_token())

    def refresh(self) -> None:
        if (version := version_of(self.path)) != self._version:
            self._version = version
            self._stored = self._read()

    @property
    def version(self) -> object:
        """Differs whenever the secrets do."""
        return self._version

    @property
    def admin_token(self) -> str:
        return self._stored.admin

    @property
    def tokens(self) -> dict[str, str]:
        """Each client's token, by the client's name."""
        given = os.environ.get(TOKEN_VARIABLE, "").strip()
        return self._stored.tokens | ({DEFAULT_CLIENT: given} if given else {})

    def issue_token(self, client: str, *, replace: bool = False) -> str:
        """The client's token, made now if it has none or `replace` is set."""
        if replace or client not in self.tokens:
            self._check_stored(client)
            with self._editing() as stored:
                if replace or client not in stored.tokens:
                    stored.tokens[client] = new_token()
        return self.tokens[client]

    def revoke_token(self, client: str) -> bool:
        """False if the client had no token."""
        self._check_stored(client)
        with self._editing() as stored:
            return stored.tokens.pop(client, None) is not None

    def replace_admin_token(self) -> None:
        with self._editing() as stored:
            stored.admin = new_token()

    @property
    def keys(self) -> dict[str, str]:
        return dict(self._stored.keys)

    def key(self, name: str) -> str | None:
        """A stored API key or other secret text."""
        return self._stored.keys.get(name)

    def set_key(self, name: str, value: str | None) -> None:
        """Store a secret, or with None forget it."""
        with self._editing() as stored:
            if value is None:
                stored.keys.pop(name, None)
            else:
                stored.keys[name] = value

    def _check_stored(self, client: str) -> None:
        if client == DEFAULT_CLIENT and os.environ.get(TOKEN_VARIABLE, "").strip():
            raise HubError(f"The default token comes from {TOKEN_VARIABLE}. Change it there.")

    def _read(self) -> _Stored:
        try:
            stored = msgspec.json.decode(self.path.read_bytes(), type=_Stored)
        except FileNotFoundError:
            return _Stored()
        except (OSError, ValueError) as error:
            raise HubError(
                f"{self.path} cannot be read: {error}. Mend it, or move it away to get new tokens."
            ) from None
        if stored.version > _FORMAT:
            raise HubError(f"{self.path} was written by a newer mcphub. Upgrade this one.")
        return stored

    @contextmanager
    def _editing(self) -> Iterator[_Stored]:
        with locked(self.path.with_suffix(".lock")):
            stored = self._read()
            yield stored
            write_atomically(self.path, msgspec.json.format(msgspec.json.encode(stored)) + b"\n")
            self._stored, self._version = stored, version_of(self.path)
