"""What is checked before an operation's first step runs: tools, rights, names and references."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from mcphub.codec import Json
from mcphub.errors import HubError, ToolError
from mcphub.hub.catalog import Entry
from mcphub.hub.operations.expressions import REFERENCE, Budget, Expression, Template, template
from mcphub.sources.source import Caller
from mcphub.validation import did_you_mean

if TYPE_CHECKING:
    from mcphub.hub.hub import Hub

MOST_STEPS = 10_000
MOST_CALLS = 100_000
TOO_MANY_CALLS = f"An operation makes at most {MOST_CALLS:,} calls. Split it up."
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

    def calls(self, scope: Json, budget: Budget) -> list[Json]:
        """The arguments of each call that it makes, all known before the first is made."""
        if self.for_each is None:
            return [self._filled(scope, budget)]
        items, scope = self.for_each.evaluate(scope, budget), dict(scope)
        if not isinstance(items, list):
            raise ToolError(f"for_each must give a list, and '{self.for_each.text}' does not.")
        if len(items) > MOST_CALLS:
            raise ToolError(TOO_MANY_CALLS)
        calls = []
        for number, item in enumerate(items, 1):
            scope[ITEM] = item
            try:
                calls.append(self._filled(scope, budget))
            except ToolError as error:
                raise ToolError(f"For item {number}, {error}") from None
        return calls

    def _filled(self, scope: Json, budget: Budget) -> Json:
        if not isinstance(arguments := self.arguments(scope, budget), dict):
            raise ToolError("args must give an object.")
        return arguments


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
            if entry.name == "call_tool":  # What it called could not be previewed.
                raise ToolError("call_tool cannot be a step. Make the tool itself the step.")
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
