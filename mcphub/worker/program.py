"""Running a third-party server's program, in a child of the launcher.

The child stays as the program's keeper. It adopts whatever the program leaves behind, so that the
launcher can tell one server's strays, which end with it, from another's.
"""

import os
import signal
import socket
from contextlib import suppress
from typing import NoReturn

import msgspec

from mcphub.linux.confinement import Policy, confine
from mcphub.linux.orphans import adopt_orphans
from mcphub.linux.syscalls import die_with_parent, name_process

MARK = b"!"
"""The channel's first byte. It brings the program's input and output, and a `Program` follows."""


class Program(msgspec.Struct, frozen=True):
    path: bytes
    arguments: list[bytes]
    environment: list[tuple[bytes, bytes]]
    folder: bytes
    policy: Policy | None


def run(hub: socket.socket) -> NoReturn:
    """The channel closes when the program runs, after the reason if it cannot."""
    _, pipes, _, _ = socket.recv_fds(hub, len(MARK), 2)
    with hub.makefile("rb") as rest:
        program = msgspec.json.decode(rest.read(), type=Program)
    name_process("mcphub-keeper")
    adopt_orphans()
    if not (child := os.fork()):
        _become(program, pipes, hub)
    hub.close()
    for descriptor in pipes:
        os.close(descriptor)
    while (ended := os.wait())[0] != child:
        pass
    if (code := os.waitstatus_to_exitcode(ended[1])) in (-signal.SIGKILL, -signal.SIGTERM):
        with suppress(OSError):
            signal.signal(-code, signal.SIG_DFL)
        signal.raise_signal(-code)
    os._exit(code if code >= 0 else 128 - code)


def _become(program: Program, pipes: list[int], hub: socket.socket) -> NoReturn:
    try:
        die_with_parent()
        for standard, descriptor in enumerate(pipes):
            os.dup2(descriptor, standard)
            os.close(descriptor)
        for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these, which is inherited.
            signal.signal(number, signal.SIG_DFL)
        os.chdir(program.folder)
        if program.policy:
            os.umask(0o077)  # It cannot chmod, and a private file that it replaces must stay so.
            confine(program.policy)
        os.execve(program.path, program.arguments, dict(program.environment))
    except (OSError, ValueError) as error:
        hub.sendall(str(getattr(error, "strerror", error)).encode())
    finally:
        os._exit(127)
