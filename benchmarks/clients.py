"""MCP clients on bare pipes and sockets: they share the cores with what they measure."""

import itertools
import re
import select
import socket
import subprocess
import time
from abc import ABC, abstractmethod
from contextlib import ExitStack
from typing import Any

from msgspec.json import decode, encode

Json = dict[str, Any]

_MODERN, _LEGACY = "2026-07-28", "2025-11-25"
_CLIENT = {"name": "benchmarks", "version": "1"}
_META = {
    "io.modelcontextprotocol/protocolVersion": _MODERN,
    "io.modelcontextprotocol/clientCapabilities": {},
    "io.modelcontextprotocol/clientInfo": _CLIENT,
}
_FIRST_ID = 10**9  # Every id is as long as this one, so a prepared request keeps its length.
_PATIENCE = 120
_length = re.compile(rb"(?i)content-length: *(\d+)").search


class Client(ABC):
    """One caller of the server that runs as `process`."""

    def __init__(self, process: "subprocess.Popen[bytes]") -> None:
        self.process = process
        self._ids = itertools.count(_FIRST_ID)

    def call(self, tool: str, /, **arguments: Any) -> Json:
        """A tool's structured result, or else `{"text": ...}`. Raises if the tool failed."""
        result = self.request("tools/call", {"name": tool, "arguments": arguments})
        if result.get("isError"):
            raise RuntimeError(f"{tool} failed: {result['content']}")
        return result.get("structuredContent") or {"text": result["content"][0]["text"]}

    def request(self, method: str, params: Json) -> Json:
        reply = self._exchange(self._message(method, params))
        if "result" not in reply:
            raise RuntimeError(f"{method} failed: {reply}")
        result: Json = reply["result"]
        return result

    def _message(self, method: str, params: Json) -> Json:
        return {"jsonrpc": "2.0", "id": next(self._ids), "method": method, "params": params}

    def _initialize(self) -> None:
        hello = {"protocolVersion": _LEGACY, "capabilities": {}, "clientInfo": _CLIENT}
        self.request("initialize", hello)
        self._exchange({"jsonrpc": "2.0", "method": "notifications/initialized"})

    @abstractmethod
    def _exchange(self, message: Json) -> Json:
        """Send a message and return its reply, which is empty for a notification."""


class StdioClient(Client):
    """Opens with the handshake, which every server on stdio accepts."""

    def __init__(self, process: "subprocess.Popen[bytes]") -> None:
        super().__init__(process)
        assert process.stdin and process.stdout
        self._input, self._output = process.stdin, process.stdout
        self._initialize()

    def _exchange(self, message: Json) -> Json:
        self._input.write(encode(message) + b"\n")
        self._input.flush()
        reply: Json = {}
        while reply.get("id") != message.get("id"):
            if not (line := self._output.readline()):
                raise RuntimeError(f"{self.process.args!r} ended.")
            reply = decode(line)
        return reply


class HttpClient(Client):
    """Speaks the stateless revision, or with `session` the last one that had a handshake."""

    def __init__(
        self, process: "subprocess.Popen[bytes]", port: int, token: str, *, session: bool = False
    ) -> None:
        super().__init__(process)
        self.port, self._token, self._session = port, token, session
        self._socket = self._connect()
        self._headers = {
            "Host": f"127.0.0.1:{port}",
            "Authorization": f"Bearer {token}",
            "Accept": "application/json, text/event-stream",
            "Content-Type": "application/json",
            "MCP-Protocol-Version": _LEGACY if session else _MODERN,
        }
        if session:
            self._initialize()

    def another(self, *, session: bool = False) -> "HttpClient":
        """A second client of the same server."""
        return HttpClient(self.process, self.port, self._token, session=session)

    def load(
        self, tool: str, arguments: Json, expected: bytes, connections: int, seconds: float
    ) -> list[float]:
        """Keep one call in flight on each connection for a while. Returns each call's seconds.

        Every reply must hold `expected`. Calls a second are the list's length over `seconds`.
        """
        message = self._message("tools/call", {"name": tool, "arguments": arguments})
        before, _, after = self._wire(message).partition(b"%d" % message["id"])
        clock, ids, waits = time.perf_counter, self._ids, []
        with ExitStack() as stack:
            poll, peers, sent = select.poll(), {}, {}
            for _ in range(connections):
                peer = stack.enter_context(self._connect())
                peer.settimeout(None)  # A timeout costs another system call for each read.
                poll.register(peer, select.POLLIN)
                peers[peer.fileno()] = peer
            end = clock() + seconds
            for number, peer in peers.items():
                sent[number] = clock()
                peer.sendall(b"%s%d%s" % (before, next(ids), after))
            while sent:
                if not (ready := poll.poll(_PATIENCE * 1000)):
                    raise RuntimeError(f"{tool} did not answer.")
                for number, _ in ready:
                    peer = peers[number]
                    reply = _receive(peer)
                    now = clock()
                    if expected not in reply:
                        raise RuntimeError(f"Wrong answer: {reply!r}")
                    if now < end:
                        waits.append(now - sent[number])
                        sent[number] = now
                        peer.sendall(b"%s%d%s" % (before, next(ids), after))
                    else:
                        del sent[number]
                        poll.unregister(number)
        return waits

    def _connect(self) -> socket.socket:
        peer = socket.create_connection(("127.0.0.1", self.port), _PATIENCE)
        peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return peer

    def _wire(self, message: Json) -> bytes:
        headers = dict(self._headers)
        if not self._session:
            message["params"] = {**message["params"], "_meta": _META}
            headers["Mcp-Method"] = message["method"]
            if "name" in message["params"]:
                headers["Mcp-Name"] = message["params"]["name"]
        body = encode(message)
        lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        return f"POST /mcp HTTP/1.1\r\n{lines}Content-Length: {len(body)}\r\n\r\n".encode() + body

    def _exchange(self, message: Json) -> Json:
        if select.select([self._socket], [], [], 0)[0]:  # The server closed an idle connection.
            self._socket.close()
            self._socket = self._connect()
        self._socket.sendall(self._wire(message))
        head, _, body = _receive(self._socket).partition(b"\r\n\r\n")
        if session := re.search(rb"(?i)mcp-session-id: *(\S+)", head):
            self._headers["Mcp-Session-Id"] = session[1].decode()
        if not _length(head):
            body = _join_chunks(body)
        if b"text/event-stream" in head:
            body = re.findall(rb"(?m)^data: *(\{.*)", body)[-1]
        if head[9:10] != b"2":
            raise RuntimeError(f"{message['method']} failed: {head + body!r}")
        reply: Json = decode(body) if "id" in message else {}
        return reply


def _receive(peer: socket.socket) -> bytes:
    """One whole HTTP response."""
    data = b""
    while more := peer.recv(65536):
        data += more
        if (head := data.find(b"\r\n\r\n")) < 0:
            continue
        length = _length(data, 0, head)
        if len(data) >= head + 4 + int(length[1]) if length else data.endswith(b"\r\n0\r\n\r\n"):
            return data
    raise RuntimeError(f"The server closed the connection after {data!r}.")


def _join_chunks(data: bytes) -> bytes:
    chunks = []
    while data:
        line, _, data = data.partition(b"\r\n")
        size = int(line, 16)
        chunks.append(data[:size])
        data = data[size + 2 :]
    return b"".join(chunks)
