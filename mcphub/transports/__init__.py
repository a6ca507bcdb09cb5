"""The ways in: stdio, Streamable HTTP, SSE and a plain WebSocket. They only translate."""
