"""A server's tools as the hub lists them: under names and schemas that every client takes."""

import hashlib
import re

from mcphub.codec import Json
from mcphub.protocol import schemas
from mcphub.tools import NAME_PATTERN, ToolSpec

_LONGEST_NAME = 51
_MARK_DIGITS = 8
_OPTIONAL = {"title": str, "description": str, "annotations": dict, "icons": list, "_meta": dict}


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


def fitted(tool: Json, name: str, server: str) -> ToolSpec:
    """One malformed field would make a strict client reject the whole list, so it is left out."""
    definition = {k: v for k, v in tool.items() if isinstance(v, _OPTIONAL.get(k, object))}
    original = schema if isinstance(schema := tool.get("inputSchema"), dict) else {}
    definition |= {"name": name, "inputSchema": schemas.for_arguments(original)}
    definition.pop("execution", None)  # The hub does not run calls as tasks.
    output = definition.pop("outputSchema", None)
    if isinstance(output, dict) and output.get("type") == "object":
        definition["outputSchema"] = schemas.current(output)
    return ToolSpec(definition, server, schema=original)
