"""The tool `run_operation`. All that it takes to run one is imported on first use."""

from __future__ import annotations

from typing import TYPE_CHECKING

from mcphub.codec import Json
from mcphub.hub.builtin import OwnTool, own_spec
from mcphub.sources.source import Caller
from mcphub.tools import DRY_RUN

if TYPE_CHECKING:
    from mcphub.hub.hub import Hub

STEPS: Json = {
    "type": "array",
    "minItems": 1,
    "items": {
        "type": "object",
        "properties": {
            "id": {"type": "string"},
            "tool": {"type": "string"},
            "args": {"type": "object"},
            "for_each": {"type": "string"},
        },
        "required": ["tool"],
        "additionalProperties": False,
    },
}
_RUN = own_spec(
    "run_operation",
    "Run tool calls in order as one change, rolled back if any fails. for_each, and any "
    'argument written {"$from":"item.path"}, is JMESPath over earlier results by id, item and '
    "inputs. Without steps, runs the saved operation of that name.",
    {
        "name": {"type": "string", "maxLength": 200},
        "steps": STEPS,
        "inputs": {"type": "object"},
        "metadata": {"type": "object"},
        "dry_run": DRY_RUN,
    },
    {"destructiveHint": True},
    "operations",
)


def operation_tools(hub: Hub) -> list[OwnTool]:
    async def run(arguments: Json, caller: Caller) -> Json:
        from mcphub.hub.operations.runner import run_operation

        return await run_operation(hub, arguments, caller)

    def offered() -> bool:
        servers = any(source.kind == "server" for source in hub.sources)
        return not hub.alone and (servers or hub.changes_files)

    return [OwnTool(_RUN, run, offered)]
