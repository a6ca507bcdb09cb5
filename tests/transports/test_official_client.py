"""The official Python SDK does the main job over every transport, in both eras."""

import pytest
from mcp import Client

from tests.support import MODERN

PLUGINS = ("ums-calc", "ums-createdir", "ums-listdir", "ums-readfile", "ums-writefile")


@pytest.fixture(scope="module")
def hub(module_site):
    return module_site.serve(*PLUGINS)


@pytest.mark.parametrize(
    ("transport", "mode", "revision"),
    [
        ("http", "auto", MODERN),
        ("http", "legacy", "2025-11-25"),
        ("http", "sse", "2025-11-25"),
        ("stdio", "auto", MODERN),
        ("stdio", "legacy", "2025-11-25"),
    ],
)
async def test_writes_lists_and_reads_real_files(hub, transport, mode, revision):
    over_http = transport == "http"
    folder = f"{transport}-{mode}"
    async with (
        hub.client(mode) if over_http else Client(hub.site.stdio(*PLUGINS), mode=mode) as client
    ):
        assert client.protocol_version == revision
        assert set(PLUGINS) < {tool.name for tool in (await client.list_tools()).tools}
        await client.call_tool("ums-createdir", {"path": folder})
        await client.call_tool("ums-writefile", {"path": f"{folder}/a.txt", "data": "Bäcker 中\n"})
        listed = await client.call_tool("ums-listdir", {"path": folder})
        read = await client.call_tool("ums-readfile", {"path": f"{folder}/a.txt"})
        added = await client.call_tool("ums-calc", {"a": 0.1, "b": 0.2, "operation": "add"})
        outside = await client.call_tool("ums-readfile", {"path": "../home/secrets.json"})
    assert (hub.site.root / folder / "a.txt").read_bytes() == "Bäcker 中\n".encode()
    assert [entry["name"] for entry in listed.structured_content["entries"]] == ["a.txt"]
    assert read.content[0].text == "Bäcker 中\n"
    assert added.structured_content == {"result": 0.3}
    assert outside.is_error
    assert "outside the sandbox" in outside.content[0].text
