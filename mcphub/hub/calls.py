"""The call path: lookup, access, validation, approval, the call, its changes, the log."""

import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import Any

from mcphub.changes.editor import Batch
from mcphub.changes.history import change_id
from mcphub.changes.journal import About
from mcphub.changes.planning import Proposed
from mcphub.changes.preview import Preview
from mcphub.codec import Json
from mcphub.config.store import Config
from mcphub.content import failure
from mcphub.errors import HubError, ToolError
from mcphub.hub.approvals import Approvals, Refused
from mcphub.hub.catalog import Entry
from mcphub.hub.changes import Changes
from mcphub.hub.clients import Clients
from mcphub.hub.metrics import Metrics
from mcphub.hub.results import bounded, with_fields
from mcphub.logs import Log
from mcphub.permissions import Permission
from mcphub.protocol import jsonrpc
from mcphub.sources.source import Approval, Caller

PATH_ARGUMENTS = ("path", "source", "destination", "save_to")


class UnknownTool(ToolError):
    """MCP makes this a protocol error, where every other failure of a call is a result."""


class Calls:
    def __init__(
        self,
        config: Config,
        log: Log,
        find: Callable[[str], Awaitable[Entry]],
        clients: Clients,
        approvals: Approvals,
        changes: Changes,
    ) -> None:
        self.in_flight = 0
        self.metrics = Metrics()
        self._config = config
        self._log = log
        self._find = find
        self._clients = clients
        self._approvals = approvals
        self._changes = changes

    async def call(self, name: str, arguments: Json, caller: Caller) -> Json:
        """The tool's MCP result. A failure is a result too, except for `UnknownTool`."""
        started, outcome, entry = time.perf_counter(), "cancelled", None
        fields: Json = {}
        self.in_flight += 1
        try:
            entry = await self._find(name)
            for key in PATH_ARGUMENTS if entry.takes_paths else ():
                if key in arguments and isinstance(path := arguments[key], str):
                    fields.setdefault("paths", []).append(path[:500])
            self.check_access(entry, caller)
            self._admit(caller)
            arguments = _validated(entry, arguments)
            if entry.changes_files:
                result = await self._change(entry, arguments, caller, fields)
            else:
                result = await self._plain(entry, arguments, caller)
            outcome = "error" if result.get("isError") else "ok"
            return result
        except UnknownTool:
            outcome = "unknown"
            raise
        except HubError as error:
            outcome = "refused" if isinstance(error, Refused) else "error"
            return failure(str(error))
        except Exception as error:
            outcome = getattr(error, "outcome", "error")
            raise
        finally:
            self.in_flight -= 1
            seconds = time.perf_counter() - started
            if outcome != "asked":
                self.metrics.count(entry.name if entry else "", seconds, outcome != "ok")
            self._log.info(
                "call",
                client=caller.client,
                tool=name[:100],
                outcome=outcome,
                duration_ms=round(seconds * 1e6) / 1000,
                **fields,
            )

    def check_access(self, entry: Entry, caller: Caller) -> None:
        """Raise unless the settings let this caller use this tool."""
        if not self._clients.get(caller.client).may_use(entry.name):
            raise Refused(
                f"The client {caller.client} may not use {entry.name}. "
                f"Add it to clients.{caller.client}.tools in config.json."
            )
        if entry.unavailable:
            raise Refused(entry.unavailable)

    def _admit(self, caller: Caller) -> None:
        if self.in_flight > (most := self._config.settings.limits.calls_in_flight):
            raise Refused(
                f"The hub is busy with {most} calls (setting limits.callsInFlight). "
                "Try again shortly."
            )
        try:
            self._clients.by_name[caller.client].count_call()
        except ToolError as error:
            raise Refused(error) from None

    async def _plain(self, entry: Entry, arguments: Json, caller: Caller) -> Json:
        # The hub's own `undo` asks for itself, once it has a diff to show.
        if entry.mode == "ask" and (entry.source.kind, entry.name) != ("hub", "undo"):
            await self.approve(entry, arguments, caller)
        result, proposed = await entry.source.call(entry.spec, arguments, caller, False)
        if proposed and proposed.edits:
            raise Refused(f"{entry.name} proposed file changes, but declares no such permission.")
        return self._bounded(entry, result, caller)

    async def _change(self, entry: Entry, arguments: Json, caller: Caller, fields: Json) -> Json:
        given = arguments
        arguments = {key: value for key, value in given.items() if key != "dry_run"}
        dry_run, asks = bool(given.get("dry_run")), entry.mode == "ask"
        # Planning is harmless, so a person is asked once, with the diff, unless it is not.
        if asks and entry.acts_outside:
            await self.approve(entry, given, caller)
        attempt = partial(self._plan_and_apply, entry, arguments, caller, dry_run, fields)
        if dry_run or asks:
            return await attempt()
        key = tuple(fields.get("paths") or [entry.name])
        return await self._changes.turns.take(key, attempt, repeatable=not entry.acts_outside)

    async def _plan_and_apply(
        self, entry: Entry, arguments: Json, caller: Caller, dry_run: bool, fields: Json
    ) -> Json:
        result, proposed = await entry.source.call(entry.spec, arguments, caller, dry_run)
        if result.get("isError"):
            return self._bounded(entry, result, caller)
        result = self._bounded(entry, result, caller)
        if dry_run:
            shown = await self._preview(proposed, Permission.READ in self._config.settings.allowed)
            return with_fields(result, {"dry_run": True, **shown.as_json(), "change": None})
        if not proposed or not proposed.edits:
            return with_fields(result, {"change": None})
        fingerprint = None
        if entry.mode == "ask":
            shown = await self._preview(proposed, diff=True)
            await self.approve(entry, arguments, caller, shown)
            fingerprint = shown.fingerprint
        proposed.granted &= self._config.settings.allowed  # They may have narrowed meanwhile.
        batch = caller.batch or Batch(About(caller.client, entry.name))
        batch.about.tools.add(entry.name)
        changes, last = self._changes, caller.batch is None
        await changes.run(
            changes.editor.apply,
            proposed,
            changes.sandbox,
            batch,
            last=last,
            fingerprint=fingerprint,
        )
        fields["change"] = change_id(batch.number)
        return with_fields(result, {"change": fields["change"]})

    async def _preview(self, proposed: Proposed | None, diff: bool) -> Preview:
        if proposed is None:
            return Preview([], 0, "", "")
        changes, limit = self._changes, self._config.settings.limits.result_characters
        return await changes.run(
            changes.editor.preview, proposed, changes.sandbox, limit, diff=diff
        )

    async def approve(
        self, entry: Entry, arguments: Json, caller: Caller, shown: Preview | None = None
    ) -> None:
        """Return only if a person says yes, and the caller may then still use the tool."""
        approval = Approval(caller.client, entry.name, arguments, shown)
        await self._approvals.require(
            approval, caller, untouched=not (shown and entry.acts_outside)
        )
        self.check_access(await self._find(entry.name), caller)  # A person may take minutes.

    def _bounded(self, entry: Entry, result: Json, caller: Caller) -> Json:
        if caller.whole or entry.source.kind != "plugin":
            return result
        return bounded(result, self._config.settings.limits.result_characters)


def _validated(entry: Entry, arguments: Json) -> Json:
    try:
        problems = entry.checker.problems(arguments)
        if problems and (mended := _mended(entry.schema, arguments)) != arguments:
            arguments, problems = mended, entry.checker.problems(mended)
    except Exception as error:  # A schema is another party's, and can be wrong in any way.
        if entry.source.kind == "server":  # It checks for itself, in its own dialect.
            return arguments
        raise ToolError(f"The schema of {entry.name} cannot be used: {error}"[:500]) from None
    if problems:
        raise ToolError(f"Invalid arguments for {entry.name}. {problems}")
    return arguments


def _mended(schema: Json, arguments: Json) -> Json:
    """Undo two habits of models: a list or object sent as JSON text, and null for "not given"."""
    mended: dict[str, Any] = {}
    for name, value in arguments.items():
        wanted = schema.get("properties", {}).get(name)
        kind = wanted.get("type") if isinstance(wanted, dict) else None
        if value is None and isinstance(kind, str) and name not in schema.get("required", ()):
            continue
        mended[name] = value
        if isinstance(value, str) and kind in ("array", "object"):
            with suppress(jsonrpc.RpcError):
                mended[name] = jsonrpc.parse(value.encode())
    return mended
