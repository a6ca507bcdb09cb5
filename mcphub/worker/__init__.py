"""The processes that plugins run in. Nothing here imports aiohttp, structlog or jsonschema."""
