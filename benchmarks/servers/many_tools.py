"""A stdio server with as many tools as its argument says, each of which repeats its `id`.

It does next to no work, so that what is measured is the relay in front of it.
"""

import itertools
import sys
from typing import Any

from msgspec.json import decode, encode

_ACTIONS = ("get", "list", "create", "update", "archive", "assign", "export", "merge")
_THINGS = ("invoice", "ticket", "customer", "branch", "calendar", "message", "order", "report")
_SCHEMA = {
    "type": "object",
    "properties": {
        "id": {"type": "string", "description": "The identifier that an earlier call returned."},
        "fields": {
            "type": "array",
            "items": {"type": "string"},
            "description": "The fields to include in the answer. By default, all of them.",
        },
        "limit": {"type": "integer", "minimum": 1, "description": "The most records to return."},
        "order": {"type": "string", "enum": ["newest", "oldest"], "description": "How to sort."},
    },
    "required": ["id"],
}


def tools(count: int) -> list[dict[str, Any]]:
    """Definitions about as long as those of real servers. The first is `get_invoice_0`."""
    kinds = itertools.cycle(itertools.product(_ACTIONS, _THINGS))
    return [
        {
            "name": f"{action}_{thing}_{number}",
            "description": f"{action.title()} one {thing} of department {number}. Use this when "
            f"the user names a particular {thing}. Returns the record with its owner, state and "
            "history, or an error if the account may not see it. Long answers come in pages.",
            "inputSchema": _SCHEMA,
        }
        for number, (action, thing) in zip(range(count), kinds, strict=False)
    ]


def main() -> None:
    hello = {
        "protocolVersion": "2025-11-25",
        "capabilities": {"tools": {}},
        "serverInfo": {"name": "many", "version": "1"},
    }
    results = {"initialize": hello, "tools/list": {"tools": tools(int(sys.argv[1]))}}
    for request in map(decode, sys.stdin.buffer):
        if "id" not in request:
            continue
        result = results.get(request["method"])
        if request["method"] == "tools/call":
            result = {"content": [{"type": "text", "text": request["params"]["arguments"]["id"]}]}
        outcome = {"result": result} if result else {"error": {"code": -32601, "message": "No"}}
        sys.stdout.buffer.write(encode({"jsonrpc": "2.0", "id": request["id"], **outcome}) + b"\n")
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    main()
