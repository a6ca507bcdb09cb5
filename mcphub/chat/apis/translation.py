"""Between our messages and pydantic-ai's."""

import secrets
from base64 import b64decode
from collections.abc import Sequence
from contextlib import suppress
from itertools import groupby

from pydantic_ai import messages as ai
from pydantic_ai.tools import ToolDefinition

from mcphub.chat.messages import Call, Message, Reply, Result, User
from mcphub.codec import Json, decode
from mcphub.protocol.schemas import for_arguments

_IMAGE_TYPES = ("image/png", "image/jpeg", "image/webp")
"""What every provider that sees images accepts."""


def tool_definition(tool: Json) -> ToolDefinition:
    # Strict mode would make optional arguments required, and refuses most foreign schemas.
    return ToolDefinition(
        name=tool["name"],
        description=tool.get("description"),
        parameters_json_schema=for_arguments(tool["inputSchema"]),
        strict=False,
    )


def to_library(messages: Sequence[Message], system: str, images: bool) -> list[ai.ModelMessage]:
    translated: list[ai.ModelMessage] = []
    for replies, group in groupby(messages, lambda message: isinstance(message, Reply)):
        if replies:
            translated += [_response(each) for each in group if isinstance(each, Reply)]
        else:
            parts = [_part(each, images) for each in group if isinstance(each, User | Result)]
            translated.append(ai.ModelRequest(parts, instructions=system or None))
    return translated


def _part(message: User | Result, images: bool) -> ai.UserPromptPart | ai.ToolReturnPart:
    if isinstance(message, User):
        return ai.UserPromptPart(message.text)
    shown = [
        ai.BinaryContent(b64decode(image["data"]), media_type=image["mimeType"])
        for image in message.images
        if images and image["mimeType"] in _IMAGE_TYPES
    ]
    text = message.text
    if len(shown) < len(message.images):
        text += "\n[An image, which cannot be shown to this model.]"
    return ai.ToolReturnPart(
        message.name,
        [text, *shown] if shown else text or "[empty]",
        message.id,
        outcome="failed" if message.is_error else "success",
    )


def _response(reply: Reply) -> ai.ModelMessage:
    if reply.native:
        # If another release of the library cannot read this, only the reasoning is lost.
        with suppress(ValueError):
            return ai.ModelMessagesTypeAdapter.validate_python([reply.native])[0]
    calls = [ai.ToolCallPart(call.name, call.arguments, call.id) for call in reply.calls]
    return ai.ModelResponse([ai.TextPart(reply.text), *calls] if reply.text else calls)


def to_reply(response: ai.ModelResponse, earlier: Sequence[Message]) -> Reply:
    """Calls get ids of their own where a server gave none, or the same one twice."""
    taken = {message.id for message in earlier if isinstance(message, Result)}
    calls = []
    for part in response.tool_calls:
        if not part.tool_call_id or part.tool_call_id in taken:
            part.tool_call_id = f"call_{secrets.token_hex(8)}"
        taken.add(part.tool_call_id)
        is_cut = response.finish_reason == "length" and part is response.parts[-1]
        calls.append(Call(part.tool_call_id, part.tool_name, _arguments(part.args, is_cut)))
    native = ai.ModelMessagesTypeAdapter.dump_python([response], mode="json", exclude_none=True)
    return Reply(response.text or "", tuple(calls), native[0])


def _arguments(sent: str | Json | None, is_cut: bool) -> Json | str:
    """Where the answer was cut, only a text that parses is known to hold all the arguments."""
    if is_cut and not (isinstance(sent, str) and sent.strip()):
        return ""
    if not isinstance(sent, str):
        return sent or {}
    try:
        parsed = decode(sent.strip() or "{}")
    except (ValueError, RecursionError):
        return sent
    return parsed if isinstance(parsed, dict) else sent
