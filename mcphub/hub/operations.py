"""The tool `run_operation`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from mcphub.hub.builtin import OwnTool

if TYPE_CHECKING:
    from mcphub.hub.hub import Hub


def operation_tools(hub: Hub) -> list[OwnTool]:
    return []
