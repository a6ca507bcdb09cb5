"""The launcher: one small process that forks the workers, which then share its memory.

It is told nothing but descriptors, so a worker inherits no other's settings. When the hub's
end of its socket closes, for whatever reason, it kills every process it made and cleans up.
A process that has left its group comes here when its worker or keeper ends, and is killed too.
"""

import gc
import os
import select
import shutil
import signal
import socket
import traceback
from contextlib import suppress

from mcphub.linux.orphans import adopt_orphans, own_children
from mcphub.linux.syscalls import die_with_parent, name_process
from mcphub.worker import plugin, program
from mcphub.worker.messages import LAUNCHER_EVENT


def main(descriptor: int, temp: str) -> None:
    name_process("mcphub-launcher")
    adopt_orphans()
    plugin.preload()
    gc.freeze()  # A collection in a worker would otherwise copy every shared page.
    hub = socket.socket(fileno=descriptor)
    woken, wake = os.pipe()
    os.set_blocking(wake, False)
    signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    # A service manager signals every process at once; calls in flight must still finish.
    signal.signal(signal.SIGTERM, lambda *_: None)
    children: set[int] = set()
    try:
        with suppress(ConnectionError):
            _serve(hub, woken, wake, children)
    finally:
        for child in children:
            _kill_group(child)
            os.kill(child, signal.SIGKILL)  # It may not lead its own group yet.
        for child in children:
            os.waitpid(child, 0)
        _kill_strays(set())
        shutil.rmtree(temp, ignore_errors=True)
    os._exit(0)


def _serve(hub: socket.socket, woken: int, wake: int, children: set[int]) -> None:
    waiting = select.poll()
    waiting.register(hub, select.POLLIN)
    waiting.register(woken, select.POLLIN)
    while True:
        ready = dict(waiting.poll())
        if woken in ready:
            os.read(woken, 4096)
            while children and (ended := os.waitpid(-1, os.WNOHANG))[0]:
                if ended[0] not in children:
                    continue
                children.remove(ended[0])
                _kill_group(ended[0])
                _kill_strays(children)
                hub.sendall(
                    LAUNCHER_EVENT.pack(b"-", ended[0], os.waitstatus_to_exitcode(ended[1]))
                )
        if hub.fileno() in ready:
            request, descriptors, _, _ = socket.recv_fds(hub, 1, 2)
            if not request:
                return
            child = _fork(descriptors, [hub.fileno(), woken, wake])
            if child:
                children.add(child)
            hub.sendall(LAUNCHER_EVENT.pack(b"+", child, 0))


def _fork(descriptors: list[int], private: list[int]) -> int:
    try:
        child = os.fork()
    except OSError:
        child = -1
    if child:
        for descriptor in descriptors:
            os.close(descriptor)
        return max(child, 0)
    try:
        channel, output = descriptors
        os.setsid()
        die_with_parent()
        signal.set_wakeup_fd(-1)
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        os.dup2(output, 1)
        os.dup2(output, 2)
        for descriptor in (output, *private):
            os.close(descriptor)
        os.set_inheritable(channel, False)
        hub = socket.socket(fileno=channel)
        if first := hub.recv(1, socket.MSG_PEEK):
            (program.run if first == program.MARK else plugin.run)(hub)
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(1)


def _kill_group(leader: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, signal.SIGKILL)


def _kill_strays(children: set[int]) -> None:
    """Kill every child but these. Each one's own children come here in turn."""
    spared = set(children)
    while strays := own_children() - spared:
        for stray in strays:
            try:
                os.kill(stray, signal.SIGKILL)
            except PermissionError:
                spared.add(stray)
        for stray in strays - spared:
            os.waitpid(stray, 0)
