"""The hub's client, as the conformance suite's client scenarios drive it."""

import tempfile
from contextlib import suppress

import aiohttp

from mcphub.config.store import Config
from mcphub.errors import HubError
from mcphub.protocol.jsonrpc import RpcError
from mcphub.sources.oauth import Login
from mcphub.sources.servers.http import connect
from mcphub.sources.source import Caller

SAMPLES = {"string": "x", "integer": 5, "number": 3, "boolean": True, "object": {}, "array": []}


async def visit(url):
    async with aiohttp.ClientSession() as browser, browser.get(url) as response:
        await response.read()


async def accept_defaults(requests, _):
    answers = {}
    for key, request in requests.items():
        fields = request["params"]["requestedSchema"]["properties"]
        content = {name: field.get("default", True) for name, field in fields.items()}
        answers[key] = {"action": "accept", "content": content}
    return answers


def sample_arguments(schema):
    return {
        name: SAMPLES[schema["properties"][name]["type"]] for name in schema.get("required", ())
    }


async def use_everything(url, context, home):
    oauth = {"clientMetadataUrl": "https://conformance-test.local/client-metadata.json"}
    if "client_id" in context:
        oauth = {"clientId": context["client_id"], "clientSecret": context["client_secret"]}
    connection = await connect(url, tokens=Login(Config(home), "it", url, oauth, visit))
    caller = Caller(capabilities={"elicitation": {}, "sampling": {}, "roots": {}})
    caller.ask = accept_defaults
    try:
        tools = await connection.list("tools")
        calls = context.get("toolCalls") or [
            {"name": name, "arguments": sample_arguments(tool["inputSchema"])}
            for name, tool in tools.items()
        ]
        for call in calls:
            with suppress(RpcError):
                await connection.request("tools/call", call, caller)
        if connection.offers("resources"):
            for uri in await connection.list("resources"):
                await connection.request("resources/read", {"uri": uri}, caller)
        if connection.offers("prompts"):
            for name in await connection.list("prompts"):
                await connection.request("prompts/get", {"name": name}, caller)
    finally:
        await connection.close()


async def run(url, context):
    """One scenario: its exit status, and why."""
    with tempfile.TemporaryDirectory() as home:
        try:
            await use_everything(url, context, home)
        except (HubError, RpcError) as error:
            return f"1 {error}"
    return "0"
