"""The tools `undo` and `list_changes`. A client sees and undoes only what it could have done."""

from __future__ import annotations

from typing import TYPE_CHECKING

from mcphub.changes import history, reversal
from mcphub.changes.journal import Change
from mcphub.codec import Json
from mcphub.content import structured
from mcphub.errors import ToolError
from mcphub.hub.approvals import Refused
from mcphub.hub.builtin import OwnTool, own_spec
from mcphub.hub.catalog import Catalog
from mcphub.hub.changes import dry_run_result
from mcphub.permissions import Permission, how_to_grant
from mcphub.sources.source import Caller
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

        def mine(change: Change) -> bool:
            return change.about.client == caller.client

        change = await changes.run(history.to_undo, changes.journal, arguments.get("change"), mine)
        self._check_rights(change, caller, catalog := hub.catalog)
        if arguments.get("dry_run"):
            diff = Permission.READ in hub.config.settings.allowed
            shown = await changes.preview_undo(change, changes.sandbox, diff=diff)
            return structured(dry_run_result(change, shown))
        if any(catalog.entries[name].mode == "ask" for name in {"undo", *change.about.tools}):
            shown = await changes.preview_undo(change, changes.sandbox, diff=True)
            shown = shown._replace(fingerprint=f"{change.number} {shown.fingerprint}")
            await hub.calls.approve(catalog.entries["undo"], arguments, caller, shown)
            self._check_rights(change, caller, hub.catalog)
        return structured(await changes.undo(change, caller.client, changes.sandbox))

    async def _list(self, arguments: Json, caller: Caller) -> Json:
        changes, most = self._hub.changes, int(arguments.get("limit", 20))
        sandbox, catalog = changes.sandbox, self._hub.catalog  # `shown` runs on another thread.

        def shown(change: Change) -> bool:
            try:
                if change.about.client != caller.client:
                    self._check_rights(change, caller, catalog)
                first = changes.journal.steps(change.number, history.STEPS_LISTED)
                reversal.confine(sandbox, first)
            except ToolError:
                return False
            return True

        listed = await changes.listed(most + 1, arguments.get("before"), shown)
        result: Json = {"changes": listed[:most]}
        if listed[most:]:
            result["note"] = f"There are older ones: pass before={listed[most - 1]['change']}."
        return structured(result)

    def _check_rights(self, change: Change, caller: Caller, catalog: Catalog) -> None:
        hub, prefix = self._hub, f"Undoing c{change.number} takes the rights that made it."
        for name in sorted(change.about.tools):
            if (entry := catalog.entries.get(name)) is None:
                raise Refused(f"{prefix} This hub has no {name}; its owner can run: mcphub undo")
            try:
                hub.calls.check_access(entry, caller)
            except Refused as error:
                raise Refused(f"{prefix} {error}") from None
        if missing := change.about.permissions - hub.config.settings.allowed:
            raise Refused(f"{prefix} It {how_to_grant(missing, hub.config.fixed_permissions)}.")
