"""Where tools come from: plugin processes and other MCP servers, behind one interface."""
