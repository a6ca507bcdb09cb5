"""Where a conversation's tools come from, and running one call."""

import asyncio
from base64 import b64decode
from typing import NamedTuple, Protocol

from mcphub.chat.messages import Call, Result
from mcphub.codec import Json, encode
from mcphub.errors import HubError

COMMIT_SECONDS = 1.0
"""How long before a call's end its change may bear its time."""


class Outcome(NamedTuple):
    result: Json
    """As MCP has it."""
    change: str | None = None
    """The id of the hub's own change. Another server's result may have any `change` field."""


class StoppedTooLate(asyncio.CancelledError):
    """A call was cancelled, but its change had been made."""

    def __init__(self, change: str) -> None:
        self.change = change


class Toolbox(Protocol):
    async def definitions(self) -> list[Json]:
        """The tools on offer now, as `tools/list` has them."""

    async def call(self, name: str, arguments: Json) -> Outcome:
        """May raise `HubError`."""


def tool_called(name: str, arguments: Json) -> str:
    """The tool that does a call's work."""
    return str(arguments.get("name")) if name == "call_tool" else name


async def execute(tools: Toolbox, call: Call) -> Result:
    """Run a model's call. Whatever is wrong with it comes back as a result to learn from."""
    if isinstance(call.arguments, str):
        problem = "The arguments are not a complete JSON object. Send the call again."
        return Result(call.id, call.name, problem, is_error=True)
    try:
        result, change = await tools.call(call.name, call.arguments)
    except HubError as error:
        return Result(call.id, call.name, str(error), is_error=True)
    blocks, data = result.get("content") or [], result.get("structuredContent")
    images = tuple(filter(_is_image, blocks))
    text = "\n".join(_as_text(block) for block in blocks if block not in images)
    if not text and data is not None:
        text = encode(data).decode()
    return Result(call.id, call.name, text, bool(result.get("isError")), change, images)


def _is_image(block: Json) -> bool:
    """A server's malformed image, once saved, would fail every later request of the chat."""
    if block.get("type") != "image" or not isinstance(block.get("mimeType"), str):
        return False
    try:
        return bool(b64decode(block["data"]))
    except (KeyError, TypeError, ValueError):
        return False


def _as_text(block: Json) -> str:
    resource = block.get("resource")
    text = (resource if isinstance(resource, dict) else block).get("text")
    if isinstance(text, str):
        return text
    return f"[{block.get('type')} {block.get('uri') or block.get('mimeType') or ''}]"
