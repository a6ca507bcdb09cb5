"""Other people's MCP servers: the client that speaks to them, and the source that offers them."""
