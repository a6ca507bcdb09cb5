"""mcphub: a tool server for AI clients. These are the names that plugins and programs use."""

from __future__ import annotations

TYPE_CHECKING = False  # Importing typing costs every command several milliseconds.
if TYPE_CHECKING:
    from mcphub.content import Image
    from mcphub.context import Context
    from mcphub.errors import Cancelled, ToolError
    from mcphub.hookspecs import hookimpl
    from mcphub.permissions import Permission
    from mcphub.server import Server
    from mcphub.tools import Tool, tool

__version__ = "0.1.0+src"
__all__ = [
    "Cancelled",
    "Context",
    "Image",
    "Permission",
    "Server",
    "Tool",
    "ToolError",
    "hookimpl",
    "tool",
]

_MODULES = {
    "Cancelled": "errors",
    "Context": "context",
    "Image": "content",
    "Permission": "permissions",
    "Server": "server",
    "Tool": "tools",
    "ToolError": "errors",
    "hookimpl": "hookspecs",
    "tool": "tools",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """Import on first use, so that a worker never loads the server's libraries."""
        if name not in _MODULES:
            raise AttributeError(f"module 'mcphub' has no attribute {name!r}")
        return getattr(__import__(f"mcphub.{_MODULES[name]}", fromlist=[name]), name)
