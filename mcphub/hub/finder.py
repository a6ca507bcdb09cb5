"""`find_tools` and `call_tool`: all that a client with `"discovery": "search"` is shown."""

from __future__ import annotations

from typing import TYPE_CHECKING

from mcphub.codec import Json, encode
from mcphub.content import structured
from mcphub.errors import ToolError
from mcphub.hub.builtin import OwnTool, own_spec
from mcphub.hub.calls import UnknownTool
from mcphub.hub.catalog import Entry
from mcphub.hub.ranking import rank
from mcphub.sources.source import Caller

if TYPE_CHECKING:
    from mcphub.hub.hub import Hub

_SHOWN = ("name", "description", "inputSchema", "annotations")
_USUAL_LIMIT = 5
_MOST_NAMES = 200
_FIND = own_spec(
    "find_tools",
    "Search the many tools available here, for files and connected services. Returns the best "
    "matches with their schemas; run one with call_tool. Without a query, lists their names.",
    {
        "query": {"type": "string", "description": "A few keywords, or a name", "maxLength": 500},
        "limit": {"type": "integer", "minimum": 1, "maximum": 50, "default": _USUAL_LIMIT},
    },
    {"readOnlyHint": True, "openWorldHint": False},
    "discovery",
)
_CALL = own_spec(
    "call_tool",
    "Run a tool that find_tools returned.",
    {
        "name": {"type": "string"},
        "arguments": {"type": "object", "description": "As its inputSchema says"},
    },
    {},
    "discovery",
)
_CALL.definition["inputSchema"]["required"] = ["name"]


class FinderTools:
    def __init__(self, hub: Hub) -> None:
        self._hub = hub
        self.tools = [
            OwnTool(_FIND, self._find, self._wanted),
            OwnTool(_CALL, self._call, self._wanted),
        ]

    def _wanted(self) -> bool:
        clients = self._hub.config.settings.clients.values()
        return any(client.discovery == "search" for client in clients)

    async def _find(self, arguments: Json, caller: Caller) -> Json:
        hub = self._hub
        await hub.ready()
        usable = hub.catalog.usable(hub.clients.get(caller.client))
        room = hub.config.settings.limits.result_characters
        order = rank(arguments.get("query", ""), [entry.words for entry in usable])
        if not order:
            return structured(_overview(usable, room))
        found: list[Json] = []
        for at in order[: int(arguments.get("limit", _USUAL_LIMIT))]:
            definition = usable[at].spec.definition
            shown = {key: definition[key] for key in _SHOWN if key in definition}
            if (room := room - len(encode(shown))) < 0 and found:
                break
            found.append(shown)
        return structured({"tools": found, "total": len(order)})

    async def _call(self, arguments: Json, caller: Caller) -> Json:
        hub, name = self._hub, arguments["name"]
        if name == _CALL.name:
            raise ToolError("call_tool cannot call itself. Give the name that find_tools returned.")
        # The call inside is the one that counts against the limits.
        hub.clients.get(caller.client).uncount_call()
        hub.calls.in_flight -= 1
        try:
            return await hub.call(name, arguments.get("arguments", {}), caller)
        except UnknownTool as error:
            raise ToolError(f"{error} Search with find_tools.") from None
        finally:
            hub.calls.in_flight += 1


def _overview(usable: list[Entry], room: int) -> Json:
    """Where nothing fits, the names show a model which words to try."""
    most = min(_MOST_NAMES, room // 55)
    step = max(1, -(-len(usable) // most))  # A sample across all the sources, not the first few.
    which = "These are" if step == 1 else f"These are a sample of the {len(usable):,}"
    note = f"{which} names of the tools here. Search for one to get its schema."
    return {"tools": [], "total": 0, "names": [e.name for e in usable[::step]], "note": note}
