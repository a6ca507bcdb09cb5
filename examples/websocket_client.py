"""Call a tool over the plain WebSocket protocol.

python examples/websocket_client.py ws://127.0.0.1:5000/ "$(mcphub token)"
"""

import asyncio
import sys

import aiohttp


async def main(url: str, token: str) -> None:
    headers = {"Authorization": f"Bearer {token}"}
    async with aiohttp.ClientSession() as http, http.ws_connect(url, headers=headers) as socket:
        manifest = await socket.receive_json()
        print("Tools:", ", ".join(manifest["tools"]))
        arguments = {"a": 0.1, "b": 0.2, "operation": "add"}
        await socket.send_json({"type": "tool_call", "tool": "ums-calc", "args": arguments})
        print(await socket.receive_json())


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
