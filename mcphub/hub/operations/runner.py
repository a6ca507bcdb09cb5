"""Running an operation: each step takes the normal call path, and their changes are one."""

from __future__ import annotations

import asyncio
from typing import TYPE_CHECKING

from msgspec.structs import replace

from mcphub.changes.editor import Batch
from mcphub.changes.history import change_id
from mcphub.changes.journal import About
from mcphub.codec import Json, encode
from mcphub.content import failure, structured, texts, to_object
from mcphub.errors import HubError, ToolError
from mcphub.hub.operations.checking import INPUTS, MOST_CALLS, TOO_MANY_CALLS, Step, checked_steps
from mcphub.hub.operations.expressions import Budget
from mcphub.hub.operations.report import Outcome, report
from mcphub.hub.operations.saved import SavedOperations
from mcphub.sources.source import Caller
from mcphub.terminal import printable

if TYPE_CHECKING:
    from mcphub.hub.hub import Hub

_REQUESTS_HELD = 4
"""The steps' results together may be this many times as large as a request."""
_ESTIMATED = (
    "Steps marked estimated saw the files as they are now, without the changes planned before "
    "them, and may do otherwise in a real run."
)


async def run_operation(hub: Hub, arguments: Json, caller: Caller) -> Json:
    if "steps" not in arguments:
        saved = SavedOperations(hub.config.home).get(arguments.get("name", ""))
        metadata = saved.metadata | arguments.get("metadata", {})
        arguments = arguments | saved.arguments(arguments.get("inputs", {}))
        arguments["metadata"] = metadata
    steps = await checked_steps(hub, arguments["steps"], caller)
    return await _Run(hub, arguments, steps, caller).result()


class _Run:
    def __init__(self, hub: Hub, arguments: Json, steps: list[Step], caller: Caller) -> None:
        self._hub = hub
        self._caller = caller
        self._limits = hub.config.settings.limits
        self._dry = bool(arguments.get("dry_run"))
        self._outcomes = [Outcome(step) for step in steps]
        self._scope: Json = {INPUTS: arguments.get("inputs", {})}
        self._head = {key: arguments[key] for key in ("name", "metadata") if arguments.get(key)}
        title = printable(arguments.get("name", ""))
        self._batch = Batch(About(caller.client, "run_operation", title=title))
        self._calls = self._held = 0
        self._planned: set[str] = set()
        self._inner = replace(caller, progress=None, whole=True, batch=self._batch)
        # Earlier steps have had effects, so no question may restart the call.
        if ask := caller.ask:
            self._inner.ask = lambda requests, _: ask(requests, None)

    async def result(self) -> Json:
        changes = self._hub.changes
        try:
            if (error := await self._steps()) is None:
                await changes.run(changes.editor.finish, self._batch)
        except HubError as failed:
            error = str(failed)
        except BaseException:
            await asyncio.shield(changes.run(changes.editor.abort, self._batch))
            raise
        if error is None:
            return structured(self._report(self._dry_run_notes() if self._dry else {}))
        return await self._rolled_back(error)

    async def _steps(self) -> str | None:
        """Run them until one fails, and say why it did."""
        for number, outcome in enumerate(self._outcomes):
            step = outcome.step
            if self._dry and step.acts_outside:
                outcome.error = "It acts outside the sandbox, which cannot be previewed."
                return None
            outcome.status = "estimated" if self._planned else "done"
            try:
                await self._step(number, outcome)
            except HubError as error:
                at = f" on item {len(outcome.results) + 1}" if outcome.items else ""
                outcome.error = str(error)[:2000]
                if outcome.status == "estimated":  # It may only lack the earlier steps' changes.
                    outcome.status = "not run"
                    return None
                outcome.status = "failed"
                return f"Step '{step.id}' failed{at}: {outcome.error}"
            self._scope[step.id] = outcome.results if step.for_each else outcome.results[0]
        return None

    async def _step(self, number: int, outcome: Outcome) -> None:
        step = outcome.step
        # Off the event loop, as a search of large results takes a while.
        calls = await asyncio.to_thread(step.calls, self._scope, Budget(self._most_held))
        self._calls += len(calls)
        if self._calls > MOST_CALLS:
            raise ToolError(TOO_MANY_CALLS)
        outcome.items = len(calls) if step.for_each else None
        for done, arguments in enumerate(calls):
            if self._caller.progress:
                self._caller.progress(number + done / len(calls), len(self._outcomes), step.id)
            await self._call(outcome, arguments)

    async def _call(self, outcome: Outcome, arguments: Json) -> None:
        entry = outcome.step.entry
        if self._dry and entry.changes_files:
            arguments = arguments | {"dry_run": True}
        outcome.called = True
        result = await self._hub.call(entry.name, arguments, self._inner)
        if result.get("isError"):
            raise ToolError("\n".join(texts(result)) or encode(to_object(result)).decode())
        value = to_object(result)
        if entry.changes_files:
            outcome.changed |= bool(value.pop("change", None))
            paths = {step["path"] for step in value["plan"]} if self._dry else set()
            if paths & self._planned:
                outcome.status = "estimated"
            self._planned |= paths
        self._held += len(encode(value))
        if self._held > self._most_held:
            raise ToolError(
                "The steps' results are too large to hold. "
                "Split the operation up, or raise the setting limits.requestMB."
            )
        outcome.results.append(value)

    @property
    def _most_held(self) -> int:
        return _REQUESTS_HELD * self._limits.request_bytes

    def _dry_run_notes(self) -> Json:
        notes = [_ESTIMATED] if any(o.status == "estimated" for o in self._outcomes) else []
        for outcome in (each for each in self._outcomes if each.error):
            notes.append(f"The preview ends before the step '{outcome.step.id}'.")
        return {"dry_run": True} | ({"note": " ".join(notes)} if notes else {})

    async def _rolled_back(self, error: str) -> Json:
        changes, batch = self._hub.changes, self._batch
        changed = [outcome for outcome in self._outcomes if outcome.changed]
        notes = [error]
        try:
            await asyncio.shield(changes.run(changes.editor.abort, batch))
        except HubError as stuck:
            notes.append(str(stuck))
        if not batch.stuck:
            notes.append(
                "Its file changes were rolled back." if changed else "No file was changed."
            )
        for outcome in () if batch.stuck else changed:
            outcome.status = "rolled back" if outcome.status == "done" else outcome.status
        facts: Json = {"status": "failed", "error": error}
        if batch.left:
            facts["left"] = left = list(map(changes.sandbox.display, batch.left[:100]))
            notes.append(f"These stay, as something else has changed them: {', '.join(left)}.")
        if outside := [o.step.id for o in self._outcomes if o.called and o.step.acts_outside]:
            facts["not_rolled_back"] = outside
            names = ", ".join(outside)[:2000]
            notes.append(f"What these steps did outside the sandbox cannot be undone: {names}.")
        return failure(" ".join(notes)) | {"structuredContent": self._report(facts)}

    def _report(self, facts: Json) -> Json:
        head = self._head | {"status": "done", "change": change_id(self._batch.number)} | facts
        limit = None if self._caller.whole else self._limits.result_characters
        return report(head, self._outcomes, limit)
