"""The official SDK as the MCP client that checks what the console did."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

_threads = ThreadPoolExecutor()  # Playwright has the main thread's event loop.


def in_background(hub, work, token=None, **options):
    """The future of `work(client)`."""

    async def run():
        async with hub.client(token=token, **options) as client:
            return await work(client)

    return _threads.submit(asyncio.run, run())


def listed(hub, token=None):
    tools = in_background(hub, lambda client: client.list_tools(), token).result(60).tools
    return [tool.name for tool in tools]


def calling(hub, tool, **arguments):
    """The future of a call's result."""
    return in_background(hub, lambda client: client.call_tool(tool, arguments))


def answer(hub, tool, **arguments):
    """The text of a call's result, or of its failure."""
    return calling(hub, tool, **arguments).result(60).content[0].text
