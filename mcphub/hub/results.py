"""What the hub does to a plugin's result: adds to it, and keeps it within bounds."""

from mcphub.codec import Json
from mcphub.content import structured, text_block, to_object

_ROOM_FOR_NOTES = 2000


def with_fields(result: Json, fields: Json) -> Json:
    return structured(to_object(result) | fields)


def bounded(result: Json, limit: int) -> Json:
    """A last resort, for a tool that ignores the limit: its text is cut, and says so."""
    size = 0
    for block in result["content"]:
        if block["type"] == "text":
            size += len(block["text"])
    if size <= limit + _ROOM_FOR_NOTES:
        return result
    blocks, room = [], limit
    for block in result["content"]:
        if block["type"] != "text":
            blocks.append(block)
        elif room > 0:
            blocks.append(text_block(block["text"][:room]))
            room -= len(block["text"])
    note = (
        f"The result was cut to {limit:,} of its {size:,} characters. "
        "Ask for less, or raise the setting limits.resultCharacters."
    )
    cut = {key: value for key, value in result.items() if key != "structuredContent"}
    return {**cut, "content": [*blocks, text_block(note)]}
