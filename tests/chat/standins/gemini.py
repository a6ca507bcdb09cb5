"""Gemini's generateContent API: calls have no ids, and need their signatures back."""

import json
from base64 import b64decode, b64encode

from tests.chat.standins.script import HOLD, Request, pieces, require

_STATUSES = {
    401: "UNAUTHENTICATED",
    404: "NOT_FOUND",
    429: "RESOURCE_EXHAUSTED",
    503: "UNAVAILABLE",
}
_SIGNATURE = b"signed by gemini"
_FOREIGN = "skip_thought_signature_validator"


def _keywords(schema):
    yield from schema
    for inner in [*schema.get("properties", {}).values(), *schema.get("anyOf", ())]:
        yield from _keywords(inner)
    if "items" in schema:
        yield from _keywords(schema["items"])


class Gemini:
    base, model = "", "gemini-3.8-flash"
    paths = (
        f"/v1beta/models/{model}:generateContent",
        f"/v1beta/models/{model}:streamGenerateContent",
    )
    needs_key = True
    overflow = "The input token count (9000) exceeds the maximum number of tokens allowed (8192)"
    overflow_code = None
    bad_key = 400, "API key not valid. Please pass a valid API key"

    def error(self, failure):
        status = _STATUSES.get(failure.status, "INVALID_ARGUMENT")
        error = {"code": failure.status, "message": failure.message, "status": status}
        if failure.code == "invalid_api_key":
            kind = "type.googleapis.com/google.rpc.ErrorInfo"
            error["details"] = [{"@type": kind, "reason": "API_KEY_INVALID"}]
        return {"error": error}

    def read(self, body, headers):
        mode = body.get("toolConfig", {}).get("functionCallingConfig", {}).get("mode")
        request = Request(body, forced=mode == "ANY")
        require(body.get("store") is False, "the conversation may be logged")
        for tool in body.get("tools", ()):
            for function in tool["functionDeclarations"]:
                schema = function.get("parametersJsonSchema") or function["parameters_json_schema"]
                refused = {"$schema", "discriminator", "examples", "title", "const"}
                require(not refused & set(_keywords(schema)), "unknown name in a schema")
                request.offer(function["name"], schema)
        for content in body["contents"]:
            if content["role"] == "model":
                request.settled()
            for part in content["parts"]:
                if call := part.get("functionCall"):
                    if not request.waiting:
                        self._check(part.get("thoughtSignature", ""))
                    request.waiting.append(call["name"])
                elif result := part.get("functionResponse"):
                    value = result["response"]
                    text = value.get("return_value", value)
                    request.answer(
                        result["name"], text if isinstance(text, str) else json.dumps(text)
                    )
                elif content["role"] == "user" and "text" in part:
                    request.settled()
                    request.said.append(part["text"])
        return request

    def _check(self, signature):
        valid = signature == _FOREIGN or b64decode(signature, "-_") in (
            _SIGNATURE,
            _FOREIGN.encode(),
        )
        require(valid, "Function call is missing a thought_signature")

    def _envelope(self, parts, say=None):
        candidate = {"content": {"role": "model", "parts": parts}, "index": 0}
        if say:
            candidate["finishReason"] = "MAX_TOKENS" if say.cut else "STOP"
        return {"candidates": [candidate], "modelVersion": self.model, "responseId": "r1"}

    def _calls(self, say):
        parts = [{"functionCall": {"name": name, "args": args}} for name, args in say.calls]
        for part in parts[:1]:
            part["thoughtSignature"] = b64encode(_SIGNATURE).decode()
        return parts

    def whole(self, request, say):
        return self._envelope(([{"text": say.text}] if say.text else []) + self._calls(say), say)

    def stream(self, request, say):
        for piece in pieces(say.text):
            yield self._envelope([{"text": piece}])
            yield HOLD
        yield self._envelope(self._calls(say) or [{"text": ""}], say)
