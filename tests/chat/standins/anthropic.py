"""Anthropic's Messages API, with thinking that is bound to all that came before it."""

import hashlib
import json
from itertools import count

from tests.chat.standins.script import HOLD, Request, as_text, pieces, require, text_of

_ERRORS = {
    401: "authentication_error",
    404: "not_found_error",
    429: "rate_limit_error",
    503: "overloaded_error",
}


def _uncached(value):
    if isinstance(value, dict):
        return {key: _uncached(item) for key, item in value.items() if key != "cache_control"}
    return [_uncached(item) for item in value] if isinstance(value, list) else value


def _signature(body, messages):
    prefix = _uncached([body.get("system"), body.get("tools"), messages])
    return hashlib.sha256(json.dumps(prefix, sort_keys=True).encode()).hexdigest()


class Anthropic:
    base, paths, model = "/v1", ("/v1/messages",), "claude-sonnet-5-6"
    needs_key = True
    overflow, overflow_code = "prompt is too long: 9000 tokens > 8192 maximum", None

    def __init__(self):
        self.numbers = count(1)

    def error(self, failure):
        kind = _ERRORS.get(failure.status, "invalid_request_error")
        return {"type": "error", "error": {"type": kind, "message": failure.message}}

    def read(self, body, headers):
        request = Request(body, forced=body.get("tool_choice", {}).get("type") in ("any", "tool"))
        require(headers["anthropic-version"] == "2026-10-21", "unknown anthropic-version")
        require(not {"temperature", "top_p", "top_k"} & set(body), "sampling cannot be set")
        require(body.get("max_tokens"), "max_tokens: Field required")
        require(not request.forced, "tool_choice: type 'any' and 'tool' are not supported")
        require(body["messages"][0]["role"] == "user", "the first message must be the user's")
        for tool in body.get("tools", ()):
            require(not {"oneOf", "anyOf", "allOf"} & set(tool["input_schema"]), "a root union")
            request.offer(tool["name"], tool["input_schema"])
        binding = body.get("thinking", {}).get("block_binding", {})
        drops = binding.get("prefix_mismatch_behavior") == "drop_block"
        for index, message in enumerate(body["messages"]):
            blocks = message["content"]
            require(blocks, "a message must have content")
            if message["role"] == "assistant":
                request.settled()
            for block in blocks:
                match block["type"]:
                    case "thinking":
                        bound = block["signature"] == _signature(body, body["messages"][:index])
                        require(bound or drops, "The block is bound to a different conversation")
                    case "tool_use":
                        if block["id"].startswith("toolu_"):
                            require(blocks[0]["type"] == "thinking", "thinking must be replayed")
                        request.waiting.append(block["id"])
                    case "tool_result":
                        request.answer(block["tool_use_id"], text_of(block["content"]))
                    case "text":
                        require(block["text"].strip(), "text blocks must not be empty")
                        if message["role"] == "user":
                            request.settled()
                            request.said.append(block["text"])
        return request

    def whole(self, request, say):
        signature = _signature(request.body, request.body["messages"])
        content = [{"type": "thinking", "thinking": "Let me think.", "signature": signature}]
        if say.text:
            content.append({"type": "text", "text": say.text})
        for name, arguments in say.calls:
            call = f"toolu_{next(self.numbers)}"
            content.append({"type": "tool_use", "id": call, "name": name, "input": arguments})
        return {
            "id": f"msg_{next(self.numbers)}",
            "type": "message",
            "role": "assistant",
            "model": self.model,
            "content": content,
            "stop_reason": "max_tokens" if say.cut else "tool_use" if say.calls else "end_turn",
            "usage": {"input_tokens": 10, "output_tokens": 10},
        }

    def stream(self, request, say):
        message = self.whole(request, say)
        yield {"type": "message_start", "message": {**message, "content": [], "stop_reason": None}}
        empty = {"thinking": "", "signature": "", "text": "", "input": {}}
        for index, block in enumerate(message["content"]):
            start = {key: empty.get(key, value) for key, value in block.items()}
            yield {"type": "content_block_start", "index": index, "content_block": start}
            for key in ("thinking", "text"):
                for piece in pieces(block.get(key, "")):
                    yield self._delta(index, f"{key}_delta", **{key: piece})
                    if key == "text":
                        yield HOLD
            if "signature" in block:
                yield self._delta(index, "signature_delta", signature=block["signature"])
            for piece in pieces(as_text(block.get("input", ""))):
                yield self._delta(index, "input_json_delta", partial_json=piece)
            yield {"type": "content_block_stop", "index": index}
        stop = {"stop_reason": message["stop_reason"]}
        yield {"type": "message_delta", "delta": stop, "usage": {"output_tokens": 10}}
        yield {"type": "message_stop"}

    def _delta(self, index, kind, **fields):
        return {"type": "content_block_delta", "index": index, "delta": {"type": kind, **fields}}
