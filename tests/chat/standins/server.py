"""The HTTP side of a stand-in."""

import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.chat.standins.anthropic import Anthropic
from tests.chat.standins.completions import Completions, DeepSeek, GeminiCompatible, Ollama
from tests.chat.standins.gemini import Gemini
from tests.chat.standins.responses import Responses
from tests.chat.standins.script import HOLD, Fail

KEY = "sk-stand-in-key"
PROVIDERS = {
    "openai": Responses,
    "anthropic": Anthropic,
    "gemini": Gemini,
    "deepseek": DeepSeek,
    "ollama": Ollama,
    "openai-compatible": Completions,
    "gemini-compatible": GeminiCompatible,
}


class StandIn:
    """A provider on a free loopback port. Hosted ones want `KEY`."""

    def __init__(self, provider="openai-compatible"):
        self.provider, self.api = provider, PROVIDERS[provider]()
        self.steps, self.requests, self.refusals, self.keys = [], [], [], []
        self.most_bytes = None
        """Larger requests overflow the context."""
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.stand_in = self
        self.url = f"http://127.0.0.1:{self._server.server_port}{self.api.base}"
        self.llm = {"provider": provider, "model": self.api.model, "baseUrl": self.url}

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def script(self, *steps):
        self.steps += steps

    def answer(self, path, headers, data):
        key = headers.get("x-goog-api-key") or headers.get("authorization", "").split(" ")[-1]
        self.keys.append(key)
        try:
            if path.partition("?")[0] not in self.api.paths:
                raise Fail(404, f"no such path {path}")
            if self.api.needs_key and key != KEY:
                usual = 401, f"Incorrect API key provided: {key}"
                raise Fail(*getattr(self.api, "bad_key", usual), code="invalid_api_key")
            if self.most_bytes and len(data) > self.most_bytes:
                raise Fail(400, self.api.overflow, code=self.api.overflow_code)
            request = self.api.read(json.loads(data), headers)
            request.settled()
            if not self.steps:
                raise Fail(400, "the stand-in's script has ended")
        except Fail as refusal:
            self.refusals.append(refusal.message)
            raise
        self.requests.append(request)
        step = self.steps.pop(0)
        step = step(request) if callable(step) else step
        if isinstance(step, Fail):
            raise step
        return request, step


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        found = getattr(self.server.stand_in.api, "pages", {}).get(self.path)
        self._json(200 if found else 404, found)

    def do_POST(self):
        api = self.server.stand_in.api
        data = self.rfile.read(int(self.headers["content-length"]))
        try:
            request, say = self.server.stand_in.answer(self.path, self.headers, data)
        except Fail as failure:
            self._json(failure.status, api.error(failure), failure.retry_after)
            return
        if not (request.body.get("stream") or "alt=sse" in self.path):
            self._json(200, api.whole(request, say))
            return
        self._start(200, "text/event-stream")
        self.end_headers()
        with suppress(ConnectionError):
            for event in api.stream(request, say):
                if event is HOLD:
                    if say.hold:
                        say.hold.wait(60)
                    continue
                name = f"event: {event['type']}\n" if "type" in event else ""
                text = event if event == "[DONE]" else json.dumps(event)
                self.wfile.write(f"{name}data: {text}\n\n".encode())

    def _start(self, status, kind):
        self.send_response(status)
        self.send_header("content-type", kind)

    def _json(self, status, value, retry_after=None):
        self._start(status, "application/json")
        if retry_after is not None:
            self.send_header("retry-after", str(retry_after))
        self.end_headers()
        self.wfile.write(json.dumps(value).encode())

    def log_message(self, *_):
        pass
