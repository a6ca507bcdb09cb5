"""Who may talk to the hub over HTTP: checks on Host, Origin and the token."""

import ipaddress
import re
import socket
from contextlib import suppress

from aiohttp import web

from mcphub.codec import encode
from mcphub.config.addresses import is_loopback
from mcphub.config.settings import Settings
from mcphub.hub.hub import Hub
from mcphub.protocol.jsonrpc import INVALID_REQUEST, RpcError

_HOST = re.compile(r"([\w.-]+|\[[0-9a-f.]*:[0-9a-f:.]+\])(?::[0-9]*)?")


class Refusal(Exception):
    """Raised by any route, to answer with this status and a JSON-RPC error."""

    def __init__(self, status: int, message: str, headers: dict[str, str] | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.headers = headers

    def response(self) -> web.Response:
        body = encode(RpcError(INVALID_REQUEST, str(self)).response())
        return web.Response(
            status=self.status, body=body, content_type="application/json", headers=self.headers
        )


def bearer_token(request: web.BaseRequest) -> str:
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""


async def read_body(request: web.BaseRequest, limit: int) -> bytes:
    """The request's body, refused as soon as it is known to pass `limit` bytes."""
    if request.headers.get("Content-Encoding", "").lower() not in ("", "identity"):
        raise Refusal(415, "Send the body uncompressed.", {"Accept-Encoding": "identity"})
    content, chunks = request.content, list[bytes]()
    try:
        if content.is_eof():  # Most bodies arrive with their headers.
            if content.total_bytes <= limit:
                return content.read_nowait()
        elif (request.content_length or 0) <= limit:
            if request.headers.get("Expect", "").lower() == "100-continue":
                await request.writer.write(b"HTTP/1.1 100 Continue\r\n\r\n")
                request.writer.output_size = 0  # The response proper has not begun.
            while content.total_bytes <= limit:
                if content.at_eof():
                    return b"".join(chunks)
                chunks.append(await content.readany())
    except web.RequestPayloadError:
        raise Refusal(400, "The body does not fit the encoding in its headers.") from None
    raise Refusal(413, f"A request has at most {limit:,} bytes (setting limits.requestMB).")


class Guard:
    """A page on another site can reach loopback through a browser; Host and Origin give it away."""

    def __init__(self, hub: Hub, bound: str) -> None:
        self._hub = hub
        self._bound = bound
        self._passed: tuple[Settings | None, str, str | None] = (None, "", None)

    def check_site(self, request: web.BaseRequest) -> None:
        host, origin = request.headers.get("Host", ""), request.headers.get("Origin")
        settings, passed = self._hub.config.settings, self._passed
        if passed[0] is settings and passed[1] == host and passed[2] == origin:
            return
        if not self._is_ours(host, settings):
            raise Refusal(403, "This Host is not allowed. Add it to the setting allowedHosts.")
        if origin is not None:
            allowed = [f"http://{host}", f"https://{host}", *settings.allowed_origins]
            if origin.lower() not in [each.lower().rstrip("/") for each in allowed]:
                raise Refusal(
                    403, "This Origin is not allowed. Add it to the setting allowedOrigins."
                )
        self._passed = (settings, host, origin)

    def client(self, token: str) -> str:
        """The name of the client that holds `token`."""
        name = self._hub.clients.holder_of(token)
        if name is None and token:
            self._hub.refresh()  # It may have been made a moment ago.
            name = self._hub.clients.holder_of(token)
        if name is None:
            raise Refusal(
                401,
                "A valid token is needed: send 'Authorization: Bearer TOKEN'. "
                "The command 'mcphub token' prints one.",
                {"WWW-Authenticate": 'Bearer realm="mcphub"'},
            )
        return name

    def _is_ours(self, host: str, settings: Settings) -> bool:
        if not (found := _HOST.fullmatch(host.strip().lower())):
            return False
        name = found[1].strip("[]")
        listed = {each.lower() for each in (self._bound, *settings.allowed_hosts)}
        if is_loopback(name) or name in listed or host.lower() in listed:
            return True
        if is_loopback(self._bound):
            return False
        with suppress(ValueError):  # DNS rebinding needs a name, so any address is safe.
            return bool(ipaddress.ip_address(name))
        return name == socket.gethostname().lower()
