"""A server's tools as the hub lists them: under names and schemas that every client takes."""

import hashlib
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, Literal

import msgspec

from mcphub.codec import Json
from mcphub.protocol import schemas
from mcphub.tools import NAME_PATTERN, ToolSpec

_LONGEST_NAME = 51
_MARK_DIGITS = 8
_HINTS = ("readOnlyHint", "destructiveHint", "idempotentHint", "openWorldHint")
_TOOL = {
    **dict.fromkeys(("title", "description"), str),
    **dict.fromkeys(("inputSchema", "outputSchema", "annotations", "_meta"), dict),
    "icons": list[Json],
}
_ANNOTATIONS = {"title": str, **dict.fromkeys(_HINTS, bool)}
_ICON = {"src": str, "mimeType": str, "sizes": list[str], "theme": Literal["light", "dark"]}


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
    """One malformed field would make a strict client reject the whole list, so it is left out."""
    definition = _well_formed(tool, _TOOL)
    original = definition.get("inputSchema", {})
    definition |= {"name": name, "inputSchema": schemas.for_arguments(original)}
    definition.pop("execution", None)
    if output := schemas.for_results(definition.pop("outputSchema", {})):
        definition["outputSchema"] = output
    if "annotations" in definition:
        definition["annotations"] = _well_formed(definition["annotations"], _ANNOTATIONS)
    if "icons" in definition:
        icons = (_well_formed(icon, _ICON) for icon in definition["icons"])
        definition["icons"] = [icon for icon in icons if "src" in icon]
    return ToolSpec(definition, server, schema=original)


def _well_formed(fields: Json, types: Mapping[str, Any]) -> Json:
    """Those of the fields that have their type, or have none that is known."""
    kept = {}
    for key, value in fields.items():
        with suppress(msgspec.ValidationError):
            kept[key] = msgspec.convert(value, types[key]) if key in types else value
    return kept
