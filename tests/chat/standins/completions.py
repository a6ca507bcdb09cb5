"""Chat Completions, and the ways in which its copies differ."""

import json
from itertools import count, zip_longest

from tests.chat.standins.script import HOLD, Request, as_text, pieces, require, text_of


class Completions:
    """Like llama.cpp: no key, and `tool_choice` changes nothing."""

    base, paths, model = "/v1", ("/v1/chat/completions",), "local"
    needs_key = False
    thinking_field = None
    calls_finish = "tool_calls"
    overflow = "request (9000 tokens) exceeds the available context size (8192 tokens)"
    overflow_code = "exceed_context_size_error"

    def __init__(self):
        self.numbers = count(1)

    def error(self, failure):
        kind = failure.code or "invalid_request_error"
        return {"error": {"message": failure.message, "type": kind, "code": failure.code}}

    def read(self, body, headers):
        request = Request(body, forced=body.get("tool_choice", "auto") not in ("auto", "none"))
        require(len(body.get("tools", ())) <= 128, "too many tools")
        require(not body.get("store"), "the conversation would be stored")
        for tool in body.get("tools", ()):
            require(not tool["function"].get("strict"), "strict needs every property required")
            request.offer(tool["function"]["name"], tool["function"]["parameters"])
        for message in body["messages"]:
            if message["role"] == "tool":
                request.answer(message["tool_call_id"], text_of(message["content"]))
                continue
            request.settled()
            if message["role"] == "user":
                request.said.append(text_of(message["content"]))
            for call in message.get("tool_calls") or ():
                require(call["id"] and call["id"] not in request.waiting, "bad tool call id")
                require(isinstance(json.loads(call["function"]["arguments"]), dict), "arguments")
                request.waiting.append(call["id"])
            self.check(request, message)
        return request

    def check(self, request, message):
        pass

    def calls(self, say):
        return [
            {
                "id": f"call_{next(self.numbers)}",
                "type": "function",
                "function": {"name": name, "arguments": as_text(arguments)},
            }
            for name, arguments in say.calls
        ]

    def fragments(self, calls):
        """The calls' arguments, in turns."""
        columns = [
            [{**call, "index": index, "function": {**call["function"], "arguments": ""}}]
            + [
                {"index": index, "function": {"arguments": piece}}
                for piece in pieces(call["function"]["arguments"])
            ]
            for index, call in enumerate(calls)
        ]
        return [fragment for row in zip_longest(*columns) for fragment in row if fragment]

    def _envelope(self, kind, say=None, **choice):
        finish = say and ("length" if say.cut else self.calls_finish if say.calls else "stop")
        choices = [{"index": 0, "finish_reason": finish, **choice}]
        return {"id": "c1", "object": kind, "created": 1, "model": self.model, "choices": choices}

    def _thinking(self):
        return {self.thinking_field: "Let me think."} if self.thinking_field else {}

    def whole(self, request, say):
        message = {"role": "assistant", "content": say.text or None, **self._thinking()}
        if say.calls:
            message["tool_calls"] = self.calls(say)
        return self._envelope("chat.completion", say, message=message)

    def stream(self, request, say):
        kind = "chat.completion.chunk"
        yield self._envelope(kind, delta={"role": "assistant", **self._thinking()})
        for piece in pieces(say.text):
            yield self._envelope(kind, delta={"content": piece})
            yield HOLD
        for fragment in self.fragments(self.calls(say)):
            yield self._envelope(kind, delta={"tool_calls": [fragment]})
        yield self._envelope(kind, say, delta={})
        yield "[DONE]"


class DeepSeek(Completions):
    base, paths, model = "", ("/chat/completions",), "deepseek-flash"
    needs_key = True
    thinking_field = "reasoning_content"
    overflow, overflow_code = "This model's maximum context length is 8192 tokens", None

    def check(self, request, message):
        thinks = request.body.get("thinking", {}).get("type") != "disabled"
        require(not (thinks and request.forced), "Thinking mode does not support this tool_choice")
        require("image_url" not in json.dumps(message), "unknown variant `image_url`")
        if message.get("tool_calls"):
            require("reasoning_content" in message, "reasoning_content must be passed back")
            if message["tool_calls"][0]["id"].startswith("ds_"):
                require(message["reasoning_content"] == "Let me think.", "reasoning was changed")

    def calls(self, say):
        return [{**call, "id": f"ds_{call['id']}"} for call in super().calls(say)]


class Ollama(Completions):
    """Calls come whole, all with the index 0, and their ids repeat from answer to answer."""

    model = "qwen3"
    thinking_field = "reasoning"

    def __init__(self):
        super().__init__()
        self.loaded = {"name": "qwen3:latest", "model": "qwen3:latest", "context_length": 65536}
        self.pages = {"/api/ps": {"models": [self.loaded]}}

    def calls(self, say):
        return [{**call, "id": f"call_{at}"} for at, call in enumerate(super().calls(say))]

    def fragments(self, calls):
        return [{**call, "index": 0} for call in calls]


class GeminiCompatible(Completions):
    """No `index`, the signature in a delta of its own, and calls that finish with `stop`."""

    base, paths = "/v1beta/openai", ("/v1beta/openai/chat/completions",)
    model = "gemini-3.8-flash"
    needs_key = True
    calls_finish = "stop"
    overflow, overflow_code = DeepSeek.overflow, None
    signature = {"google": {"thought_signature": "c2lnbmVk"}}

    def check(self, request, message):
        require("store" not in request.body, 'Unknown name "store"')
        for call in message.get("tool_calls", [])[:1]:
            if call["id"].startswith("gc_"):
                require(call.get("extra_content") == self.signature, "missing a thought_signature")

    def calls(self, say):
        calls = [{**call, "id": f"gc_{call['id']}"} for call in super().calls(say)]
        for call in calls[:1]:
            call["extra_content"] = self.signature
        return calls

    def fragments(self, calls):
        signed = [{"id": c["id"], "extra_content": c.pop("extra_content")} for c in calls[:1]]
        fragments = super().fragments(calls)
        for fragment in fragments:
            fragment["id"] = calls[fragment.pop("index")]["id"]
        return fragments + signed
