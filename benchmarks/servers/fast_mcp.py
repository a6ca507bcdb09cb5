"""FastMCP on the port given: with one tool, or as a proxy of the command that follows."""

import sys

import uvicorn
from fastmcp import FastMCP  # type: ignore[import-not-found]
from fastmcp.server import create_proxy  # type: ignore[import-not-found]


async def add(a: float, b: float) -> float:
    """Add two numbers."""
    return a + b


if __name__ == "__main__":
    port, *command = sys.argv[1:]
    if command:
        entry = {"command": command[0], "args": command[1:]}
        server = create_proxy({"mcpServers": {"upstream": entry}})
    else:
        server = FastMCP("fastmcp", tools=[add])
    app = server.http_app(json_response=True)
    uvicorn.run(app, port=int(port), log_level="error", access_log=False)
