"""Options of a listening TCP socket that only Linux has. Elsewhere these do nothing."""

import socket
from contextlib import suppress

from mcphub.linux import ENABLED

_LEAST_HOPS_LEFT = {
    socket.AF_INET: (socket.IPPROTO_IP, 21),  # IP_MINTTL
    socket.AF_INET6: (socket.IPPROTO_IPV6, 73),  # IPV6_MINHOPCOUNT
}


def drop_stalled_peers(listener: socket.socket, seconds: float) -> None:
    """End any later connection whose peer takes nothing that is sent to it for this long."""
    if ENABLED:
        milliseconds = int(min(seconds * 1000, 2**31 - 1))
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, milliseconds)


def ignore_newcomers(listener: socket.socket) -> None:
    """Let no more connections queue up, so that closing the socket resets none.

    A newcomer repeats its attempt a second later and is refused, which tells it that nothing was
    done. A reset would leave that in doubt.
    """
    if ENABLED:
        with suppress(OSError):  # Some container runtimes lack the option.
            listener.setsockopt(*_LEAST_HOPS_LEFT[listener.family], 255)
