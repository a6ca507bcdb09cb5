"""Who may use the console.

The credential travels in a header, never a cookie: a browser sends cookies with other sites'
requests and to every port of a host. Links carry it in their fragment, which is never sent.
"""

import hmac
import time

from aiohttp import web

from mcphub.config.secrets import new_token
from mcphub.hub.hub import Hub
from mcphub.transports.guard import Refusal, bearer_token

SUBPROTOCOL = "mcphub-console"
_TICKET_SECONDS = 120


def credential(request: web.BaseRequest) -> str:
    """A browser can set no header on a WebSocket, so there it follows the subprotocol's name."""
    name, _, token = request.headers.get("Sec-WebSocket-Protocol", "").partition(",")
    return token.strip() if name == SUBPROTOCOL else bearer_token(request)


class Access:
    def __init__(self, hub: Hub) -> None:
        self._hub = hub
        self._tickets: dict[str, float] = {}

    def allows(self, token: str) -> bool:
        return self._hub.clients.is_admin(token) or hmac.compare_digest(
            token.encode(errors="replace"), self._session_token().encode()
        )

    def require(self, token: str) -> None:
        if token and not self.allows(token):
            self._hub.refresh()  # It may have been made a moment ago.
        if not self.allows(token):
            raise Refusal(
                401,
                "The console needs the admin token. 'mcphub token --admin' prints it.",
                {"WWW-Authenticate": 'Bearer realm="mcphub console"'},
            )

    def ticket(self) -> str:
        """Signs in once, and soon. It is for a command line, which other users can read."""
        ticket = new_token()
        self._tickets[ticket] = time.monotonic() + _TICKET_SECONDS
        return ticket

    def redeem(self, ticket: str) -> str:
        if self._tickets.pop(ticket, 0) < time.monotonic():
            raise Refusal(401, "This link has been used, or has expired.")
        return self._session_token()

    def _session_token(self) -> str:
        """It holds for as long as the admin token does, and tells nothing of it."""
        admin = self._hub.config.secrets.admin_token or new_token()  # Its file can be deleted.
        return hmac.new(admin.encode(), b"console session", "sha256").hexdigest()
