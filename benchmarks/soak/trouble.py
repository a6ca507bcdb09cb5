"""The disturbances. They touch only the soak's own hubs, their descendants and their home."""

import asyncio
import itertools
import json
import random
import socket
import sys
from collections import Counter
from contextlib import suppress
from pathlib import Path

import psutil
from msgspec.json import encode

from benchmarks.bench import TOKEN
from benchmarks.clients import Json
from benchmarks.soak.links import message
from benchmarks.soak.work import LONG_FILE

CALL_SECONDS = 15
_UPSTREAM = str(Path(__file__).parent.parent / "servers" / "python_sdk.py")
_SERVER = {"command": sys.executable, "args": [_UPSTREAM]}
_SETTINGS: Json = {"limits": {"callSeconds": CALL_SECONDS}, "mcpServers": {"upstream": _SERVER}}
_VARIANTS: list[Json] = [
    {"tools": {"ums-listdir": "off"}},
    {"hiddenPaths": ["*.secret"]},
    {"mcpServers": {"upstream": {**_SERVER, "env": {"VARIANT": "1"}}}},
    {"permissions": {"allowDeleteFiles": True}, "clients": {"another": {}}},
]
_PAUSE = 0.7
_UNREAD_CALLS = 150


def write_settings(home: Path, variant: Json | None = None) -> None:
    (home / "config.new").write_text(json.dumps(_SETTINGS | (variant or {})))
    (home / "config.new").replace(home / "config.json")


class Trouble:
    def __init__(self, hubs: list[psutil.Process], home: Path, port: int) -> None:
        self.done: Counter[str] = Counter()
        self._hubs, self._home, self._port = hubs, home, port
        self._variants = itertools.cycle(_VARIANTS)
        self._stalled: list[socket.socket] = []
        self._turns = itertools.cycle(
            [
                *(self.kill_worker, self.stall_http, self.kill_upstream, self.rewrite_settings),
                *(self.kill_worker, self.stall_websocket, self.break_settings, self.half_request),
                *(self.kill_worker, self.stall_stream, self.kill_launcher, self.kill_worker),
            ]
        )

    async def run(self, seconds: float) -> None:
        """Take turns for this long, and leave the settings as they were."""
        clock = asyncio.get_running_loop().time
        end = clock() + seconds
        while clock() < end:
            await asyncio.sleep(random.uniform(0, 2 * _PAUSE))
            turn = next(self._turns)
            self.done[turn.__name__] += await turn()
        write_settings(self._home)

    def close(self) -> None:
        """Stalled readers stay until now: it is for the hub to let go of them."""
        for each in self._stalled:
            each.close()

    async def kill_worker(self) -> bool:
        launchers = self._children(upstream=False)
        return await _kill_one([each for parent in launchers for each in _below(parent)])

    async def kill_launcher(self) -> bool:
        return await _kill_one(self._children(upstream=False))

    async def kill_upstream(self) -> bool:
        return await _kill_one(self._children(upstream=True))

    def _children(self, *, upstream: bool) -> list[psutil.Process]:
        """Of one hub: its upstream servers, or else its launcher."""
        hub, found = random.choice(self._hubs), []
        for each in hub.children(recursive=upstream):
            with suppress(psutil.NoSuchProcess):
                if (_UPSTREAM in each.cmdline()) == upstream:
                    found.append(each)
        return found

    async def rewrite_settings(self) -> bool:
        write_settings(self._home, next(self._variants))
        return True

    async def break_settings(self) -> bool:
        """Save in place and slowly, as some editors do."""
        text = json.dumps(_SETTINGS)
        for part in ("", text[:20], text):
            (self._home / "config.json").write_text(part)
            await asyncio.sleep(0.25)
        return True

    async def half_request(self) -> bool:
        with self._connect() as peer:
            peer.sendall(self._request("POST /mcp", encode(message("ping")))[:-5])
            await asyncio.sleep(0.1)
        return True

    async def stall_http(self) -> bool:
        self._stall(self._request("POST /mcp", _long_reads()))
        return True

    async def stall_stream(self) -> bool:
        peer, head = self._stall(self._request("GET /sse")), b""
        while not head.partition(b"data: ")[2].count(b"\n"):
            head += await asyncio.to_thread(peer.recv, 4096)
        endpoint = head.partition(b"data: ")[2].split()[0].decode()
        with self._connect() as poster:
            poster.sendall(self._request(f"POST {endpoint}", _long_reads()))
            return (await asyncio.to_thread(poster.recv, 4096)).startswith(b"HTTP/1.1 202")

    async def stall_websocket(self) -> bool:
        upgrade = "Upgrade: websocket\r\nConnection: Upgrade\r\nSec-WebSocket-Version: 13\r\n"
        key = f"Sec-WebSocket-Key: {'A' * 22}==\r\n"
        peer = self._stall(self._request("GET /", headers=upgrade + key))
        upgraded = (await asyncio.to_thread(peer.recv, 4096)).startswith(b"HTTP/1.1 101")
        call = {"type": "tool_call", "tool": "ums-readfile", "args": {"path": LONG_FILE}, "id": 1}
        frame = bytes([0x81, 0x80 | len(data := encode(call))]) + bytes(4) + data
        peer.sendall(frame * _UNREAD_CALLS)
        return upgraded

    def _stall(self, request: bytes) -> socket.socket:
        self._stalled.append(peer := self._connect())
        peer.sendall(request)
        return peer

    def _connect(self) -> socket.socket:
        return socket.create_connection(("127.0.0.1", self._port), 30)

    def _request(self, line: str, body: bytes = b"", headers: str = "") -> bytes:
        head = f"{line} HTTP/1.1\r\nHost: 127.0.0.1\r\nAuthorization: Bearer {TOKEN}\r\n{headers}"
        return f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body


def _long_reads() -> bytes:
    """A batch whose answer is more than the kernel's buffers hold."""
    read = {"name": "ums-readfile", "arguments": {"path": LONG_FILE}}
    return encode([message("tools/call", **read) for _ in range(_UNREAD_CALLS)])


def _below(process: psutil.Process) -> list[psutil.Process]:
    try:
        return process.children()
    except psutil.NoSuchProcess:
        return []


async def _kill_one(processes: list[psutil.Process]) -> bool:
    """Freeze one first, so that it dies with calls in flight. psutil guards against id reuse."""
    if not processes:
        return False
    with suppress(psutil.NoSuchProcess):
        victim = random.choice(processes)
        victim.suspend()
        try:
            await asyncio.sleep(random.uniform(0, 0.3))
        finally:
            victim.kill()
        return True
    return False
