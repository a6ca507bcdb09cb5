"""The hub's side of the launcher: asking for a process, and hearing of its end."""

import asyncio
import os
import shutil
import signal
import socket
import tempfile
from collections import deque
from contextlib import suppress

from mcphub.sources.prelaunch import LauncherProcess
from mcphub.worker.messages import LAUNCHER_EVENT


class Child:
    """A forked process. It reads its set-up from `channel`, and prints to `output`."""

    def __init__(self, channel: socket.socket, output: int, temp: str) -> None:
        self.channel = channel
        self.output = output
        self.temp = temp
        self.pid = 0
        self.exited: asyncio.Future[int] = asyncio.get_running_loop().create_future()
        """Its exit code, or minus the signal that ended it."""
        self._doomed = False

    def kill(self) -> None:
        """Kill the process and everything in its group."""
        self._doomed = True
        if self.pid and not self.exited.done():
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self.pid, signal.SIGKILL)
            with suppress(ProcessLookupError):  # It may not lead its own group yet.
                os.kill(self.pid, signal.SIGKILL)

    def started(self, pid: int) -> None:
        self.pid = pid
        if self._doomed:
            self.kill()

    def ended(self, code: int) -> None:
        shutil.rmtree(self.temp, ignore_errors=True)
        self.exited.set_result(code)


def describe_exit(code: int) -> str:
    if code >= 0:
        return f"exited with code {code}"
    return f"was killed by signal {-code} ({signal.strsignal(-code)})"


class Launcher:
    """Starts the launcher's process when it is first needed, and again if it dies."""

    def __init__(self, started: LauncherProcess | None = None) -> None:
        self._process = started
        self._listening = False
        self._unborn: deque[Child] = deque()
        self._children: dict[int, Child] = {}
        self._unread = b""

    def spawn(self) -> Child:
        """The caller owns the child's `channel` and `output`, and closes them."""
        launcher = self._process = self._process or LauncherProcess()
        if not self._listening:
            asyncio.get_running_loop().add_reader(launcher.socket, self._read, launcher)
            self._listening = True
        os.makedirs(launcher.temp, 0o700, exist_ok=True)  # Temp cleaners remove idle folders.
        temp = tempfile.mkdtemp(dir=launcher.temp)
        ours, theirs = socket.socketpair()
        output, their_output = os.pipe()
        child = Child(ours, output, temp)
        self._unborn.append(child)
        with theirs, suppress(ConnectionError):  # If the launcher has died, `_read` finds out.
            socket.send_fds(launcher.socket, [b"+"], [theirs.fileno(), their_output])
        os.close(their_output)
        return child

    def close(self) -> None:
        """End the launcher and every child."""
        if (launcher := self._process) is None:
            return
        if self._listening:
            asyncio.get_running_loop().remove_reader(launcher.socket)
        self._process, self._listening, self._unread = None, False, b""
        children = [*self._unborn, *self._children.values()]
        self._unborn.clear()
        self._children.clear()
        for child in children:
            child.kill()
        launcher.socket.close()
        launcher.process.wait()
        for child in children:
            child.ended(-signal.SIGKILL)
        shutil.rmtree(launcher.temp, ignore_errors=True)

    def _read(self, launcher: LauncherProcess) -> None:
        try:
            data = launcher.socket.recv(4096)
        except ConnectionError:
            data = b""
        if not data:
            self.close()
            return
        self._unread += data
        while len(self._unread) >= LAUNCHER_EVENT.size:
            kind, pid, code = LAUNCHER_EVENT.unpack_from(self._unread)
            self._unread = self._unread[LAUNCHER_EVENT.size :]
            if kind == b"-":
                self._children.pop(pid).ended(code)
            elif pid:
                self._children[pid] = child = self._unborn.popleft()
                child.started(pid)
            else:
                self._unborn.popleft().ended(1)
