"""A stdio server that lists as many tools as its argument says, and runs none."""

import json
import sys


def main() -> None:
    schema = {"type": "object", "properties": {"id": {"type": "string"}}}
    tools = [
        {
            "name": f"look_up_{n}",
            "description": f"Look up a record of kind {n}.",
            "inputSchema": schema,
        }
        for n in range(int(sys.argv[1]))
    ]
    hello = {
        "protocolVersion": "2025-11-25",
        "capabilities": {"tools": {}},
        "serverInfo": {"name": "many", "version": "1"},
    }
    results = {"initialize": hello, "tools/list": {"tools": tools}}
    for request in map(json.loads, sys.stdin):
        if "id" in request:
            result = results.get(request["method"])
            outcome = {"result": result} if result else {"error": {"code": -32601, "message": "No"}}
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **outcome}), flush=True)


if __name__ == "__main__":
    main()
