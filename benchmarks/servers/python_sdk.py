"""The official Python SDK with one tool: on stdio, or on the port given."""

import sys

from mcp.server import MCPServer

server = MCPServer("python-sdk", log_level="ERROR")


@server.tool()
async def add(a: float, b: float) -> float:  # A plain function would go through a thread.
    """Add two numbers."""
    return a + b


if __name__ == "__main__":
    if sys.argv[1:]:
        import uvicorn

        app = server.streamable_http_app(json_response=True)
        uvicorn.run(app, port=int(sys.argv[1]), log_level="error", access_log=False)
    else:
        server.run()
