"""The one hook that a plugin implements."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import pluggy

if TYPE_CHECKING:
    from mcphub.tools import Tool

hookspec = pluggy.HookspecMarker("mcphub")
hookimpl = pluggy.HookimplMarker("mcphub")


@hookspec
def mcphub_tools(settings: Mapping[str, Any]) -> Iterable[Tool]:  # type: ignore[empty-body]
    """Return the plugin's tools.

    `settings` is the plugin's own object under `plugins` in config.json. An implementation
    may leave the argument out. When the settings change, the plugin starts afresh.
    """
