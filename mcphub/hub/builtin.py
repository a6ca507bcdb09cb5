"""The hub's own tools, as one more source."""

from collections.abc import Awaitable, Callable
from typing import NamedTuple

from mcphub.codec import Json
from mcphub.sources.source import Caller, Reply, Services, Source
from mcphub.tools import ToolSpec


class OwnTool(NamedTuple):
    spec: ToolSpec
    run: Callable[[Json, Caller], Awaitable[Json]]
    """Takes valid arguments, and gives an MCP result or raises `HubError`."""
    offered: Callable[[], bool]
    """Whether it is of use, given the other sources."""


def own_spec(
    name: str, description: str, properties: Json, annotations: Json, category: str
) -> ToolSpec:
    schema = {"type": "object", "properties": properties, "additionalProperties": False}
    definition = {"name": name, "description": description, "inputSchema": schema}
    return ToolSpec({**definition, "annotations": annotations}, category)


class OwnTools(Source):
    kind = "hub"

    def __init__(self, services: Services, tools: list[OwnTool]) -> None:
        super().__init__("mcphub", services)
        self.state = "ready"
        self._all = {tool.spec.name: tool for tool in tools}

    async def start(self) -> None:
        pass

    async def stop(self) -> None:
        pass

    def configure(self) -> None:
        self.tools = [tool.spec for tool in self._all.values() if tool.offered()]

    async def call(self, tool: ToolSpec, arguments: Json, caller: Caller, dry_run: bool) -> Reply:
        return await self._all[tool.name].run(arguments, caller), None
