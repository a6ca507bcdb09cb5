"""Host names that mean this machine, and the URL at which the hub is reached."""

import ipaddress
from contextlib import suppress

from mcphub.config.settings import Settings


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"


def reachable(host: str) -> str:
    """Where to connect to something that listens on `host`, which may mean every address."""
    return {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)


def url_of(settings: Settings, port: int) -> str:
    host = reachable(settings.host)
    host = f"[{host}]" if ":" in host else host
    return f"{'https' if settings.tls else 'http'}://{host}:{port}"
