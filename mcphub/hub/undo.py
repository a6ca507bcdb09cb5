"""The tools `undo` and `list_changes`. A client sees and undoes only what it could have done."""

from __future__ import annotations

from typing import TYPE_CHECKING

from mcphub.changes import history, reversal
from mcphub.changes.journal import Change
from mcphub.changes.preview import Preview
from mcphub.codec import Json
from mcphub.content import structured
from mcphub.errors import ToolError
from mcphub.hub.approvals import Refused
from mcphub.hub.builtin import OwnTool, own_spec
from mcphub.permissions import Permission, how_to_grant
from mcphub.sources.source import Approval, Caller
from mcphub.tools import DRY_RUN

if TYPE_CHECKING:
    from mcphub.hub.hub import Hub

_UNDO = own_spec(
    "undo",
    "Undo a file change: the one named, or else your last. Undoing an undo redoes.",
    {"change": {"type": "string", "description": "Its id, such as c12"}, "dry_run": DRY_RUN},
    {"openWorldHint": False},
    "changes",
)
_LIST = own_spec(
    "list_changes",
    "List recent file changes, newest first, with the ids that undo takes.",
    {
        "limit": {"type": "integer", "minimum": 1, "maximum": 100, "default": 20},
        "before": {"type": "string", "description": "List those older than this id"},
    },
    {"readOnlyHint": True, "openWorldHint": False},
    "changes",
)


class UndoTools:
    def __init__(self, hub: Hub) -> None:
        self._hub = hub
        self.tools = [
            OwnTool(_UNDO, self._undo, lambda: hub.changes_files),
            OwnTool(_LIST, self._list, lambda: hub.changes_files and not hub.alone),
        ]

    async def _undo(self, arguments: Json, caller: Caller) -> Json:
        hub, changes = self._hub, self._hub.changes
        if caller.batch:
            raise ToolError("undo cannot be a step of an operation. Call it by itself.")

        def mine(change: Change) -> bool:
            return change.about.client == caller.client

        change = await changes.run(history.to_undo, changes.journal, arguments.get("change"), mine)
        self._check_rights(change, caller)
        if arguments.get("dry_run"):
            shown = await self._preview(change, Permission.READ in hub.config.settings.allowed)
            undone = history.change_id(change.number)
            return structured(
                {"undone": undone, "dry_run": True, **shown.as_json(), "change": None}
            )
        if any(hub.catalog.entries[name].mode == "ask" for name in {"undo", *change.about.tools}):
            shown = await self._preview(change, diff=True)
            shown = shown._replace(fingerprint=f"{change.number} {shown.fingerprint}")
            await hub.approvals.require(Approval(caller.client, "undo", arguments, shown), caller)
            self._check_rights(change, caller)
        return structured(await changes.undo(change, caller.client, changes.sandbox))

    async def _preview(self, change: Change, diff: bool) -> Preview:
        changes, limit = self._hub.changes, self._hub.config.settings.limits.result_characters
        return await changes.run(
            changes.editor.preview_undo, change, changes.sandbox, limit, diff=diff
        )

    async def _list(self, arguments: Json, caller: Caller) -> Json:
        changes, most = self._hub.changes, int(arguments.get("limit", 20))
        sandbox = changes.sandbox

        def shown(change: Change) -> bool:
            try:
                if change.about.client != caller.client:
                    self._check_rights(change, caller)
                first = changes.journal.steps(change.number, history.STEPS_LISTED)
                reversal.check_allowed(sandbox, first)
            except ToolError:
                return False
            return True

        listed = await changes.listed(most + 1, arguments.get("before"), shown)
        result: Json = {"changes": listed[:most]}
        if listed[most:]:
            result["note"] = f"There are older ones: pass before={listed[most - 1]['change']}."
        return structured(result)

    def _check_rights(self, change: Change, caller: Caller) -> None:
        hub, prefix = self._hub, f"Undoing c{change.number} takes the rights that made it."
        for name in sorted(change.about.tools):
            if (entry := hub.catalog.entries.get(name)) is None:
                raise Refused(f"{prefix} This hub has no {name}; its owner can run: mcphub undo")
            try:
                hub.calls.check_access(entry, caller)
            except Refused as error:
                raise Refused(f"{prefix} {error}") from None
        if missing := change.about.permissions - hub.config.settings.allowed:
            raise Refused(f"{prefix} It {how_to_grant(missing)}.")
