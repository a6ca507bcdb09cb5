"""From a function to a tool, and the reusable server."""

from typing import Annotated, Literal, NotRequired, TypedDict

import pytest

from mcphub import Context, Permission, Server, tool
from mcphub.errors import HubError


class Pair(TypedDict):
    old: str
    all: NotRequired[bool]


def test_the_schema_comes_from_the_signature():
    @tool(needs=[Permission.WRITE])
    def edit(
        ctx: Context,
        pairs: list[Pair],
        how: Literal["a", "b"] = "a",
        most: Annotated[int | None, "How many", {"minimum": 1}] = None,
    ) -> None:
        """Edit
        things."""

    pair = {"old": {"type": "string"}, "all": {"type": "boolean"}}
    closed = {"type": "object", "additionalProperties": False}
    assert edit.spec.definition == {
        "name": "edit",
        "description": "Edit things.",
        "annotations": {"openWorldHint": False},
        "inputSchema": {
            **closed,
            "required": ["pairs"],
            "properties": {
                "pairs": {
                    "type": "array",
                    "items": {**closed, "properties": pair, "required": ["old"]},
                },
                "how": {"type": "string", "enum": ["a", "b"], "default": "a"},
                "most": {"type": "integer", "description": "How many", "minimum": 1},
                "dry_run": {"type": "boolean", "description": "Preview only"},
            },
        },
    }


def test_a_signature_that_json_cannot_express_is_a_clear_error():
    def takes_bytes(data: bytes): ...

    for function, words in ((lambda a: a, "has no type"), (takes_bytes, "which JSON lacks")):
        with pytest.raises(TypeError, match=words):
            tool(function)


async def test_a_program_can_embed_the_server(site):
    async with Server(["ums-calc"], home=site.home, settings={"serverPort": 0}) as server:
        assert [each["name"] for each in await server.tools()] == ["ums-calc"]
        result = await server.call("ums-calc", {"expression": "2**70"})
        assert (await server.listen()).startswith("http://127.0.0.1:")
    assert result["structuredContent"]["result"] == 2**70
    with pytest.raises(HubError, match="There is no plugin 'absent'"):
        Server(["absent"], home=site.home)
