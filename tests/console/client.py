"""The official SDK as the MCP client that checks what the console did."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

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


@contextmanager
def notified(hub):
    """Keeps a client connected. Gives an event that is set when it hears of changed tools."""
    connected, changed, leaving = (threading.Event() for _ in range(3))

    async def hear(message):
        if getattr(message, "method", None) == "notifications/tools/list_changed":
            changed.set()

    async def stay(client):
        await client.list_tools()
        connected.set()
        await asyncio.to_thread(leaving.wait)

    staying = in_background(hub, stay, mode="sse", message_handler=hear)
    try:
        assert connected.wait(60)
        yield changed
    finally:
        leaving.set()
        staying.result(60)
