"""JSON-RPC and MCP's revisions, as functions over data. Nothing here does I/O."""
