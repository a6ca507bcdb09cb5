"""What a server offers, as the hub lists it: in names and shapes that every client takes."""

import hashlib
import re
from contextlib import suppress
from datetime import datetime
from typing import Annotated, Any, Literal

import msgspec

from mcphub.codec import Json
from mcphub.protocol import schemas
from mcphub.tools import NAME_PATTERN, ToolSpec

_LONGEST_NAME = 51
_MARK_DIGITS = 8
_TYPES: dict[str, Any] = {
    **dict.fromkeys(("name", "title", "description", "mimeType", "src"), str),
    **dict.fromkeys(("inputSchema", "outputSchema", "annotations", "_meta"), dict),
    **dict.fromkeys(("readOnlyHint", "destructiveHint", "idempotentHint", "openWorldHint"), bool),
    **dict.fromkeys(("icons", "arguments"), list[Json]),
    "required": bool,
    "size": int,
    "sizes": list[str],
    "theme": Literal["light", "dark"],
    "audience": list[Literal["user", "assistant"]],
    "priority": Annotated[float, msgspec.Meta(ge=0, le=1)],
    "lastModified": Annotated[datetime, msgspec.Meta(tz=True)],
}
"""The fields of a tool, prompt or resource, and of their annotations, icons and arguments."""


def plain(text: str) -> str:
    """`text` in the characters that a name may have."""
    text = re.sub("[^A-Za-z0-9_-]", "_", text)
    return f"_{text}" if re.match("[0-9-]", text) else text


def listed_name(prefix: str, name: str) -> str:
    """A name that had to change ends in a digest, so it depends on no other and is like none."""
    whole = f"{plain(prefix)}_{name}" if prefix else name
    if re.fullmatch(NAME_PATTERN, whole):
        return whole
    mark = hashlib.sha256(f"{prefix}\n{name}".encode(errors="replace")).hexdigest()[:_MARK_DIGITS]
    room = _LONGEST_NAME - _MARK_DIGITS - 1
    if len(whole) > room and prefix:  # The tool's own name says more than a long prefix.
        whole = f"{plain(prefix)[: max(20, room - len(name) - 1)]}_{name}"
    return f"{plain(whole)[:room]}_{mark}"


def needs_task(tool: Json) -> bool:
    """Whether a tool runs only as a task, which the hub never asks for."""
    execution = tool.get("execution")
    return isinstance(execution, dict) and execution.get("taskSupport") == "required"


def fitted(tool: Json, name: str, server: str) -> ToolSpec:
    definition = well_formed(tool)
    original = definition.get("inputSchema", {})
    definition |= {"name": name, "inputSchema": schemas.for_arguments(original)}
    definition.pop("execution", None)
    if output := schemas.for_results(definition.pop("outputSchema", {})):
        definition["outputSchema"] = output
    return ToolSpec(definition, server, schema=original)


def well_formed(item: Json) -> Json:
    """One malformed field would make a strict client reject the whole list, so it is left out."""
    kept = _typed(item)
    if "annotations" in kept:
        kept["annotations"] = _typed(kept["annotations"])
    for key, needed in (("icons", "src"), ("arguments", "name")):
        if key in kept:
            kept[key] = [each for each in map(_typed, kept[key]) if needed in each]
    return kept


def _typed(fields: Json) -> Json:
    kept = {}
    for key, value in fields.items():
        with suppress(msgspec.ValidationError):
            msgspec.convert(value, _TYPES.get(key, Any))
            kept[key] = value
    return kept
