"""What is checked before an operation's first step runs: tools, rights, names and references."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from mcphub.codec import Json
from mcphub.errors import HubError, ToolError
from mcphub.hub.catalog import Entry
from mcphub.hub.operations.expressions import REFERENCE, Expression, Template, template
from mcphub.sources.source import Caller
from mcphub.validation import did_you_mean

if TYPE_CHECKING:
    from mcphub.hub.hub import Hub

MOST_STEPS = 10_000
ITEM, INPUTS = "item", "inputs"


class Step(NamedTuple):
    id: str
    entry: Entry
    arguments: Template
    for_each: Expression | None

    @property
    def acts_outside(self) -> bool:
        """Whether it may do things that the journal cannot take back."""
        return self.entry.acts_outside or self.entry.source.kind == "server"


async def checked_steps(hub: Hub, given: list[Json], caller: Caller) -> list[Step]:
    if len(given) > MOST_STEPS:
        raise ToolError(f"An operation has at most {MOST_STEPS:,} steps. Use for_each.")
    steps: list[Step] = []
    known = {INPUTS}
    for number, step in enumerate(given, 1):
        name = step.get("id") or f"step{number}"
        try:
            if name in known or name == ITEM:
                raise ToolError("That id is taken. Give each step its own, and not item or inputs.")
            entry = await hub.find(step["tool"])
            hub.calls.check_access(entry, caller)
            if entry.name in ("undo", "run_operation"):
                raise ToolError(f"{entry.name} cannot be a step. Call it by itself.")
            _check_names(entry, step.get("args", {}))
            for_each = Expression(step["for_each"], known) if "for_each" in step else None
            known |= {ITEM} if for_each else set()
            steps.append(Step(name, entry, template(step.get("args", {}), known), for_each))
        except HubError as error:
            raise ToolError(f"Step '{name[:100]}': {error} No step has run.") from None
        known.discard(ITEM)
        known.add(name)
    return steps


def _check_names(entry: Entry, arguments: Json) -> None:
    """Values are checked when the step runs, as they may come from earlier steps."""
    schema = entry.schema
    if REFERENCE in arguments:
        return
    if schema.get("additionalProperties") is False and "patternProperties" not in schema:
        known = schema.get("properties", {})
        for name in (name for name in arguments if name not in known):
            hint = did_you_mean(name, known)
            raise ToolError(f"{entry.name} has no argument '{name[:100]}'.{hint}")
    if missing := [name for name in schema.get("required", ()) if name not in arguments]:
        raise ToolError(f"{entry.name} needs the argument {' and '.join(missing)}.")
