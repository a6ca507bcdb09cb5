"""OAuth tokens for a remote server, got and refreshed by the official SDK's OAuth client.

The SDK is an extra and slow to import, so a server that nobody has logged in to never loads it.
Tokens are kept in the home, where every hub shares them and only one refreshes at a time.
"""

from __future__ import annotations

import asyncio
import hashlib
import shutil
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Literal
from urllib.parse import quote

import msgspec

from mcphub.codec import Json, decode, encode
from mcphub.config.store import Config
from mcphub.errors import HubError
from mcphub.sources.servers.placeholders import secret_name

if TYPE_CHECKING:
    from mcp.client.oauth import Challenge, Tokens, UserAuth

Visit = Callable[[str], Awaitable[object]]
"""Sends a person's browser to a URL."""


class OAuthSetting(msgspec.Struct, frozen=True, rename="camel", forbid_unknown_fields=True):
    """A server's `oauth` object. Most servers need none of it."""

    client_id: str | None = None
    client_secret: str | None = None
    issuer: str | None = None
    scopes: list[str] | None = None
    redirect_uri: str | None = None
    client_metadata_url: str | None = None
    grant: Literal["authorization_code", "client_credentials"] = "authorization_code"


class LoginNeeded(HubError):
    def __init__(self, server: str, why: str = "needs a login") -> None:
        super().__init__(f"{why}. Run: mcphub servers login {server}")


def forget_tokens(config: Config, server: str) -> None:
    shutil.rmtree(_folder(config, server), ignore_errors=True)


class Login:
    """One server's access token. With `visit`, a missing login is made on the spot."""

    def __init__(
        self, config: Config, server: str, url: str, oauth: Json | None, visit: Visit | None = None
    ) -> None:
        self._config, self._server, self._url, self._visit = config, server, url, visit
        try:
            self._setting = msgspec.convert(oauth or {}, OAuthSetting)
        except msgspec.ValidationError as error:
            raise HubError(f"The setting mcpServers.{server}.oauth is wrong: {error}.") from None
        self._by_itself = self._setting.grant == "client_credentials"
        if self._by_itself and not self._setting.client_id:
            raise HubError(f"The grant in mcpServers.{server}.oauth needs a clientId beside it.")
        self._auth: UserAuth | None = None
        self._tokens: Tokens | None = None
        self._tokens_of: str | None = None
        self._turn = asyncio.Lock()

    async def token(self) -> str | None:
        """The token to send, refreshed if it is about to expire; None if there is no login."""
        login = self._note("login")
        if self._tokens and self._tokens_of == login and not self._tokens.expires_soon:
            return self._tokens.access_token
        if not login and not self._by_itself:
            return None
        return await self._fetch(None, None)

    async def renew(self, rejected: str | None, status: int, www_authenticate: str | None) -> bool:
        """Answer a server's refusal. True if the request is worth repeating with `token()`."""
        if status != 401 and "insufficient_scope" not in (www_authenticate or ""):
            return False
        if not (self._note("login") or self._by_itself or self._visit):
            raise LoginNeeded(self._server)
        await _load_sdk()
        from httpx2 import Response
        from mcp.client.oauth import Challenge

        header = (www_authenticate or "").encode(errors="replace")
        response = Response(status, headers={b"WWW-Authenticate": header})
        if (challenge := Challenge.from_response(response, self._url)) is None:
            return False
        return await self._fetch(rejected, challenge) != rejected

    async def log_in(self, challenge: Challenge | None = None) -> None:
        """Have a person approve in a browser: through `visit`, or else in this machine's."""
        auth = await self._client()
        from mcp.client.oauth import Challenge, authorize_in_browser

        if challenge is None and (wanted := self._note("challenge")):
            challenge = Challenge(server_url=self._url, params=decode(wanted))
        with self._explained():
            if self._by_itself:
                await auth.refresh()
            else:
                await authorize_in_browser(auth, challenge, open_url=self._visit)
        self._set_note("challenge", None)
        self._set_note("login", str(time.time()))  # Running hubs see the secrets change.

    async def _fetch(self, rejected: str | None, challenge: Challenge | None) -> str:
        auth = await self._client()
        from mcp.client.oauth import AuthorizationRequiredError

        async with self._turn:
            with self._explained():
                try:
                    token = await auth.get_access_token(
                        rejected_token=rejected, challenge=challenge
                    )
                except AuthorizationRequiredError:
                    if not self._visit:
                        raise self._login_needed(challenge) from None
                    await self.log_in(challenge)
                    token = await auth.get_access_token()
                self._tokens, self._tokens_of = await auth.get_tokens(), self._note("login")
        return token

    def _login_needed(self, challenge: Challenge | None) -> LoginNeeded:
        if challenge and challenge.insufficient_scope:
            # The next login happens in another process, and must know what to ask for.
            self._set_note("challenge", encode(challenge.params).decode())
            return LoginNeeded(self._server, "needs wider access than its login gave")
        self._tokens = None
        return LoginNeeded(self._server, "needs a new login")

    async def _client(self) -> UserAuth:
        if self._auth is None:
            await _load_sdk()
            with self._explained():
                self._auth = self._make_client(await self._issuer())
        return self._auth

    async def _issuer(self) -> str | None:
        """Whose client `clientId` is. Once found it is kept, so its secret goes nowhere else."""
        if self._setting.issuer or not self._setting.client_id:
            return self._setting.issuer
        note = f"issuer.{quote(self._setting.client_id, safe='')}"
        if not self._note(note):
            discovery = await self._make_client(None).discover()
            self._set_note(note, discovery.authorization_server.issuer)
        return self._note(note)

    def _make_client(self, issuer: str | None) -> UserAuth:
        from mcp.client import oauth

        setting, client = self._setting, None
        if issuer and setting.client_id:
            client = oauth.RegisteredClient(
                issuer=issuer, client_id=setting.client_id, client_secret=setting.client_secret
            )
        granted = self._by_itself and bool(issuer)
        settings = oauth.ServerSettings(
            client=client,
            issuer=setting.issuer,
            grant=oauth.client_credentials if granted else None,
            scopes=(setting.scopes or []) if granted else setting.scopes,
            redirect_uri=setting.redirect_uri,
            allow_fixed_redirect_uri=bool(setting.redirect_uri or setting.client_metadata_url),
        )
        app = oauth.OAuthApp(
            "mcphub",
            store=oauth.FileOAuthStore(_folder(self._config, self._server), encryption_key=None),
            client_metadata_url=setting.client_metadata_url,
            server_settings={self._url: settings},
        )
        return app.auth(self._url, user_id="owner")

    @contextmanager
    def _explained(self) -> Iterator[None]:
        from mcp.client.oauth import OAuthError, PreRegistrationRequiredError

        where = f"mcpServers.{self._server}.oauth"
        try:
            yield
        except PreRegistrationRequiredError as error:
            raise HubError(
                f"{error.issuer} does not register clients by itself. Register one there, and set "
                f"its clientId, clientSecret and redirectUri under {where} in config.json."
            ) from None
        except OAuthError as error:
            raise HubError(f"Authorization for {self._server} failed: {error}.") from None
        except ValueError as error:
            raise HubError(f"The setting {where} is wrong: {error}.") from None

    def _note(self, name: str) -> str | None:
        return self._config.secrets.key(secret_name(self._server, f"oauth.{name}"))

    def _set_note(self, name: str, value: str | None) -> None:
        if value != self._note(name):
            self._config.secrets.set_key(secret_name(self._server, f"oauth.{name}"), value)


def _folder(config: Config, server: str) -> Path:
    return config.home / "oauth" / hashlib.sha256(server.encode()).hexdigest()[:32]


async def _load_sdk() -> None:
    try:
        await asyncio.to_thread(import_module, "mcp.client.oauth")
    except ImportError as error:
        raise HubError(
            'OAuth is not installed. In mcphub\'s source folder, run: pip install ".[oauth]"'
        ) from error
