"""OpenAI's Responses API. Chat Completions is absent: it refuses tools while reasoning."""

from tests.chat.standins.completions import Completions
from tests.chat.standins.script import HOLD, Request, as_text, pieces, require, text_of


class Responses(Completions):
    paths, model = ("/v1/responses",), "gpt-6.2-sol"
    needs_key = True
    overflow, overflow_code = "Your input exceeds the context window", "context_length_exceeded"

    def read(self, body, headers):
        request = Request(body, forced=body.get("tool_choice", "auto") not in ("auto", "none"))
        require(body.get("store") is False, "the conversation would be stored")
        require("reasoning.encrypted_content" in body.get("include", ()), "reasoning is lost")
        require(len(body.get("tools", ())) <= 128, "too many tools")
        for tool in body.get("tools", ()):
            require(tool.get("strict") is False, "strict needs every property required")
            request.offer(tool["name"], tool["parameters"])
        reasoned = set()
        for item in body["input"]:
            match item.get("type", "message"):
                case "reasoning":
                    sealed = item.get("encrypted_content") == f"sealed-{item['id']}"
                    require(sealed, f"Item with id {item['id']} not found: store is false")
                    reasoned.add(item["id"].removeprefix("rs_"))
                case "function_call":
                    if item["call_id"].startswith("oa_"):
                        require(item["call_id"].split("_")[1] in reasoned, "reasoning is missing")
                    request.waiting.append(item["call_id"])
                case "function_call_output":
                    request.answer(item["call_id"], text_of(item["output"]))
                case "message" if item["role"] == "user":
                    request.settled()
                    request.said.append(text_of(item["content"]))
        return request

    def whole(self, request, say):
        n = next(self.numbers)
        sealed = f"sealed-rs_{n}"
        output = [
            {"type": "reasoning", "id": f"rs_{n}", "summary": [], "encrypted_content": sealed}
        ]
        if say.text:
            content = [{"type": "output_text", "text": say.text, "annotations": []}]
            message = {"type": "message", "id": f"msg_{n}", "role": "assistant"}
            output.append({**message, "status": "completed", "content": content})
        for at, (name, arguments) in enumerate(say.calls):
            call = {"type": "function_call", "id": f"fc_{n}_{at}", "call_id": f"oa_{n}_{at}"}
            output.append({**call, "name": name, "arguments": as_text(arguments)})
        return {
            "id": f"resp_{n}",
            "object": "response",
            "created_at": 1,
            "model": self.model,
            "status": "incomplete" if say.cut else "completed",
            "incomplete_details": {"reason": "max_output_tokens"} if say.cut else None,
            "output": output,
            "parallel_tool_calls": True,
            "tool_choice": "auto",
            "tools": [],
        }

    def stream(self, request, say):
        for number, event in enumerate(self._events(self.whole(request, say))):
            yield event if event is HOLD else {**event, "sequence_number": number}

    def _events(self, response):
        begun = {**response, "status": "in_progress", "output": [], "incomplete_details": None}
        yield {"type": "response.created", "response": begun}
        for index, item in enumerate(response["output"]):
            at = {"output_index": index, "item_id": item["id"]}
            empty = {"content": [], "arguments": "", "encrypted_content": None}
            added = {key: empty.get(key, value) for key, value in item.items()}
            yield {"type": "response.output_item.added", "output_index": index, "item": added}
            for piece in pieces(text_of(item.get("content"))):
                delta = {"delta": piece, "content_index": 0, "logprobs": []}
                yield {"type": "response.output_text.delta", **at, **delta}
                yield HOLD
            for piece in pieces(item.get("arguments", "")):
                yield {"type": "response.function_call_arguments.delta", **at, "delta": piece}
            yield {"type": "response.output_item.done", "output_index": index, "item": item}
        yield {"type": f"response.{response['status']}", "response": response}
