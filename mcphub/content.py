"""Tool results: from what a function returns to MCP's content blocks, and back."""

from binascii import b2a_base64
from collections.abc import Mapping
from typing import NamedTuple

from mcphub.codec import Json, encode


class Image(NamedTuple):
    """A picture for the model, as a tool's return value."""

    data: bytes
    mime_type: str


def text_block(text: str) -> Json:
    return {"type": "text", "text": text}


def structured(value: Json) -> Json:
    """The result for an object: as data, and the same as text."""
    return {"content": [text_block(encode(value).decode())], "structuredContent": value}


def failure(message: str) -> Json:
    """The result of a call that failed."""
    return {"content": [text_block(message)], "isError": True}


def to_result(value: object, note: str = "") -> Json:
    """The result for a tool's return value. `note` says what was left out of it."""
    if isinstance(value, str | Image):
        blocks = [_block(value)]
    elif isinstance(value, Mapping):
        return structured({**value, "note": note} if note else dict(value))
    elif isinstance(value, list) and any(isinstance(item, Image) for item in value):
        blocks = [_block(item) for item in value]
    else:
        return to_result({} if value is None else {"result": value}, note)
    if note:
        blocks.append(text_block(note))
    return {"content": blocks}


def _block(value: str | Image) -> Json:
    if isinstance(value, Image):
        data = b2a_base64(value.data, newline=False).decode()
        return {"type": "image", "data": data, "mimeType": value.mime_type}
    return text_block(value)


def texts(result: Json) -> list[str]:
    """The text blocks of a result."""
    return [block["text"] for block in result.get("content", ()) if block.get("type") == "text"]


def to_object(result: Json) -> Json:
    """A result as one object, for callers that know nothing of content blocks.

    The first text block is `text`, any later ones are `note`, other blocks are `content`.
    """
    if "structuredContent" in result:
        data = result["structuredContent"]
        return data if isinstance(data, dict) else {"result": data}
    plain: Json = {}
    if found := texts(result):
        plain["text"] = found[0]
    if found[1:]:
        plain["note"] = "\n".join(found[1:])
    if others := [block for block in result.get("content", ()) if block.get("type") != "text"]:
        plain["content"] = others
    return plain
