"""The official conformance suite: the hub as a server, and its client."""

import asyncio
import json
import os
import re
import sys
from contextlib import asynccontextmanager

import pytest

from tests.servers import conformance_client, outside

pytestmark = pytest.mark.timeout(300)
REQUIRED = {"2026-07-28": {"server": 37, "client": 32}, "2025-11-25": {"server": 30, "client": 18}}
HEADER_SCENARIOS = ["http-header-validation", "http-custom-header-server-validation"]
# Starting Python for each of 50 scenarios would take a minute.
HAND_OVER = """
exec 3<>/dev/tcp/127.0.0.1/{port}
echo "$MCP_CONFORMANCE_SCENARIO $1 $MCP_CONFORMANCE_CONTEXT" >&3
read -r status why <&3
echo "$why" >&2
exit "${{status:-2}}"
"""


def required(revision, side):
    path = outside.node_modules() / "@modelcontextprotocol/conformance/requirements"
    block = re.search(rf"^{side}:\n((?:[ #].*\n)+)", (path / f"{revision}.yaml").read_text(), re.M)
    names = re.findall(r"^  - (\S+)", block[1], re.M)
    assert len(names) == REQUIRED[revision][side]
    return names


async def check(side, revision, scenarios, folder, *options):
    """Run the suite, and demand that each of these scenarios ran and had no fault."""
    suite = [outside.node(), outside.node_modules() / ".bin/conformance", side, *options]
    process = await asyncio.create_subprocess_exec(
        *(*suite, "--requirements", revision, "--output-dir", folder / "results"),
        cwd=folder,
        env={"PATH": os.environ["PATH"]},
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.STDOUT,
    )
    output = (await process.communicate())[0].decode()
    found = {}
    for path in (folder / "results").rglob("checks.json"):
        name = str(path.parent.relative_to(folder / "results"))
        found[re.sub(r"^server-|-\d{4}-\d\d-\d\dT.*", "", name)] = json.loads(path.read_text())
    faults = {
        name: [c for c in found[name] if c["status"] in ("FAILURE", "WARNING")]
        for name in scenarios
    }
    assert not {name: checks for name, checks in faults.items() if checks}
    assert all(any(each["status"] == "SUCCESS" for each in found[name]) for name in scenarios)
    assert process.returncode == 0, output[-5000:]


@asynccontextmanager
async def adding_token(hub):
    """A proxy to the hub that adds the token, which the suite has no way to send."""
    token = f"\r\nAuthorization: Bearer {hub.token}\r\n".encode()

    async def copy(reader, writer):
        while data := await reader.read(65536):
            writer.write(data)
        writer.close()

    async def serve(client, to_client):
        server, to_server = await asyncio.open_connection(*hub.url[7:].split(":"))
        answers = asyncio.create_task(copy(server, to_client))
        try:
            while True:
                head = await client.readuntil(b"\r\n\r\n")
                length = re.search(rb"(?i)\r\ncontent-length: (\d+)", head)
                body = await client.readexactly(int(length[1])) if length else b""
                to_server.write(head.replace(b"\r\n", token, 1) + body)
        except (asyncio.IncompleteReadError, ConnectionError):
            answers.cancel()
            to_server.close()
            to_client.close()

    proxy = await asyncio.start_server(serve, "127.0.0.1", 0)
    try:
        yield proxy.sockets[0].getsockname()[1]
    finally:
        proxy.close()


@pytest.fixture(scope="module")
def hub(module_site):
    outside.node_modules()
    port = outside.free_port()
    command = [sys.executable, outside.fixture_server(module_site.folder), "--port", port]
    with outside.listening(command, port):
        server = {"url": f"http://127.0.0.1:{port}/mcp", "prefix": ""}
        module_site.configure(mcpServers={"fixture": server})
        yield module_site.serve("fixture")


@pytest.mark.parametrize("revision", REQUIRED)
async def test_the_hub_passes_the_server_scenarios(hub, revision, tmp_path):
    scenarios = required(revision, "server") + (HEADER_SCENARIOS if revision > "2026" else [])
    async with adding_token(hub) as port:
        url = f"http://127.0.0.1:{port}/mcp"
        await check("server", revision, scenarios, tmp_path, "--url", url)
    assert not hub.site.log("internal_error")


@pytest.mark.parametrize("revision", REQUIRED)
async def test_the_hubs_client_passes_the_client_scenarios(revision, tmp_path):
    scenarios, turn = required(revision, "client"), asyncio.Lock()

    async def serve(reader, writer):
        scenario, url, context = (await reader.readline()).decode().split(" ", 2)
        outcome = "1 not required"
        try:
            if scenario in scenarios:
                async with turn:
                    outcome = await conformance_client.run(url, json.loads(context.strip() or "{}"))
        finally:
            writer.write(f"{outcome}\n".encode())
            writer.close()

    async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
        (tmp_path / "client.sh").write_text(
            HAND_OVER.format(port=server.sockets[0].getsockname()[1])
        )
        options = ["--command", "bash client.sh", "--timeout", "200000"]
        await check("client", revision, scenarios, tmp_path, *options)
