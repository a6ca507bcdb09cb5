"""An API and a model on loopback that answer at once, so that only the hub's time is left."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from msgspec.json import decode, encode

from benchmarks.clients import Json


@contextmanager
def service() -> Iterator[str]:
    """Its URL. GET /N gives N records, and a POST is a chat completion that calls its tool."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        self._send(_records(int(self.path[1:])))

    def do_POST(self) -> None:
        tool = decode(self.rfile.read(int(self.headers["Content-Length"])))["tools"][0]["function"]
        function = {"name": tool["name"], "arguments": encode(_filled(tool["parameters"])).decode()}
        call = {"index": 0, "id": "call", "type": "function", "function": function}
        delta = {"role": "assistant", "tool_calls": [call]}
        choice = {"index": 0, "delta": delta, "finish_reason": "tool_calls"}
        chunk = {"id": "reply", "object": "chat.completion.chunk", "created": 1, "model": "instant"}
        events = b"data: %s\n\ndata: [DONE]\n\n" % encode(chunk | {"choices": [choice]})
        self._send(events, "text/event-stream")

    def _send(self, body: bytes, kind: str = "application/json") -> None:
        self.send_response_only(200)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


@cache
def _records(count: int) -> bytes:
    return encode([{"id": n, "name": f"Städtchen {n}", "tags": ["a", "b"]} for n in range(count)])


def _filled(schema: Json) -> object:
    if schema["type"] == "object":
        return {name: _filled(part) for name, part in schema["properties"].items()}
    if schema["type"] == "array":
        return [_filled(schema["items"])]
    return schema.get("enum", ["words"])[0]
