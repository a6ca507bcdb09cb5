"""The reference servers from npm, through the hub, from the official Python and TypeScript SDKs."""

import asyncio
import json
import shutil
import subprocess
from pathlib import Path

import pytest
from mcp import types

from mcphub.linux.confinement import enforced
from tests.servers import outside
from tests.servers.entries import scripted, serve, tool
from tests.support import MODERN, until

CONFINES = all(enforced().values())
REVISIONS = {"auto": MODERN, "legacy": "2025-11-25"}
# Each of these, passed on as it is, makes an official client refuse the whole list or the result.
UNRULY = [
    tool("any", {"type": "object", "properties": {"value": True, "never": False}}),
    tool("hints", annotations={"title": None, "readOnlyHint": "yes", "openWorldHint": False}),
    tool("icons", icons=[{"url": "x"}, {"src": "data:,", "sizes": "48x48"}]),
    tool("lost", outputSchema={"type": "object", "properties": {"a": {"$ref": "#/$defs/Gone"}}}),
]
PROMPT = {"name": "loose", "description": None, "arguments": [{"name": "a", "required": None}, {}]}
RESOURCE = {"uri": "own://nameless", "annotations": {"lastModified": "today", "priority": 5}}
# This server would otherwise listen on every interface.
ON_LOOPBACK = (
    "data:text/javascript,import {Server} from 'node:net'; const {listen} = Server.prototype;"
    "Server.prototype.listen = function (port, up) {"
    "return listen.call(this, port, '127.0.0.1', up) }"
)


def program(name):
    return str(outside.node_modules() / ".bin" / f"mcp-server-{name}")


@pytest.fixture(scope="module")
def hub(module_site):
    site = module_site
    site.env |= {"PATH": outside.PATH, "OTHER_SECRET": "never-passed-on"}
    for folder in (folders := [site.user / name for name in ("writes", "reads", "other")]):
        folder.mkdir()
        (folder / "file").write_text(folder.name)
    # The server itself allows all three folders, so whatever is refused, the kernel refuses.
    confine = {"read": ["~/reads"], "write": ["~/writes"]}
    servers = {
        "all": {"command": program("everything")},
        "files": {
            "command": program("filesystem"),
            "args": [*map(str, folders)],
            "confine": confine,
        },
        "think": {"command": program("sequential-thinking")},
        "odd": scripted(site, tools=UNRULY, prompts=[PROMPT], resources=[RESOURCE]),
    }
    hub = serve(site, servers)
    last = {"all_trigger-sampling-request", "files_write_file", "think_sequentialthinking"}
    until(lambda: {*last, "odd_lost"} <= set(hub.tools()), 90)
    return hub


async def with_python(hub, mode, requests):
    async def elicit(context, params):
        return types.ElicitResult(action="accept", content={"name": "Bäcker"})

    async def sample(context, params):
        content = types.TextContent(type="text", text="sampled")
        return types.CreateMessageResult(role="assistant", content=content, model="m")

    async def note(done, total, message):
        progress.append(done)

    results = []
    async with hub.client(mode, elicitation_callback=elicit, sampling_callback=sample) as client:
        methods = {
            "listTools": client.list_tools,
            "callTool": lambda **params: client.call_tool(**params, progress_callback=note),
            "listPrompts": client.list_prompts,
            "getPrompt": client.get_prompt,
            "listResources": client.list_resources,
            "readResource": client.read_resource,
            "complete": lambda ref, argument: client.complete(
                types.PromptReference(**ref), argument
            ),
        }
        for method, params in requests:
            progress = []
            result = await methods[method](**params)
            results.append(result.model_dump(by_alias=True, mode="json") | {"progress": progress})
        return {"revision": client.protocol_version, "results": results}


async def with_typescript(hub, mode, requests):
    # Node.js looks for packages beside the script.
    script = shutil.copy(Path(__file__).with_name("typescript_client.mjs"), hub.site.folder)
    if not (packages := hub.site.folder / "node_modules").exists():
        packages.symlink_to(outside.node_modules())
    plan = {"url": f"{hub.url}/mcp", "token": hub.token, "mode": mode, "requests": requests}
    command = [outside.node(), script, json.dumps(plan)]
    return json.loads(await asyncio.to_thread(subprocess.check_output, command, timeout=90))


def call(name, /, **arguments):
    return "callTool", {"name": name, "arguments": arguments}


@pytest.mark.parametrize("mode", REVISIONS)
@pytest.mark.parametrize("client", [with_python, with_typescript])
async def test_the_three_servers_work_from_an_official_client(hub, client, mode):
    path = hub.site.user / "writes" / f"{client.__name__}-{mode}.txt"
    thought = {"thoughtNumber": 1, "totalThoughts": 2, "nextThoughtNeeded": True}
    team = {"type": "ref/prompt", "name": "all_completable-prompt"}
    requests = {
        "tools": ("listTools", {}),
        "sum": call("all_get-sum", a=2, b=3),
        "weather": call("all_get-structured-content", location="Chicago"),
        "image": call("all_get-tiny-image"),
        "steps": call("all_trigger-long-running-operation", duration=0.3, steps=3),
        "elicited": call("all_trigger-elicitation-request"),
        "sampled": call("all_trigger-sampling-request", prompt="Hello"),
        "prompts": ("listPrompts", {}),
        "prompt": ("getPrompt", {"name": "all_args-prompt", "arguments": {"city": "Köln"}}),
        "choices": ("complete", {"ref": team, "argument": {"name": "department", "value": "E"}}),
        "resources": ("listResources", {}),
        "resource": ("readResource", {"uri": "demo://resource/dynamic/text/7"}),
        "written": call("files_write_file", path=str(path), content="Bäcker 中"),
        "read": call("files_read_text_file", path=str(path)),
        "thought": call("think_sequentialthinking", thought="First this.", **thought),
        "lost": call("odd_lost"),
    }
    done = await client(hub, mode, list(requests.values()))
    got = dict(zip(requests, done["results"], strict=True))
    assert done["revision"] == REVISIONS[mode]
    assert [name for name, result in got.items() if result.get("isError")] == []
    assert [each["name"] for each in got["tools"]["tools"]] == hub.tools()
    assert got["sum"]["content"][0]["text"] == "The sum of 2 and 3 is 5."
    assert set(got["weather"]["structuredContent"]) == {"temperature", "conditions", "humidity"}
    assert got["image"]["content"][1]["data"].startswith("iVBORw0KGgo")
    assert got["steps"]["progress"][:2] == [1, 2]  # A client may drop one that the result follows.
    assert "Name: Bäcker" in str(got["elicited"]["content"])
    assert '"text": "sampled"' in got["sampled"]["content"][0]["text"]
    assert "Köln" in got["prompt"]["messages"][0]["content"]["text"]
    assert got["choices"]["completion"]["values"] == ["Engineering"]
    assert {"all_args-prompt", "odd_loose"} < {each["name"] for each in got["prompts"]["prompts"]}
    resources = {each["name"] for each in got["resources"]["resources"]}
    assert {"architecture.md", "own://nameless"} < resources
    assert got["resource"]["contents"][0]["text"].startswith("Resource 7")
    assert path.read_text("utf-8") == got["read"]["structuredContent"]["content"] == "Bäcker 中"
    assert got["thought"]["structuredContent"].items() >= thought.items()
    assert not hub.site.log("internal_error")


def test_a_tool_that_runs_only_as_a_task_is_not_listed(hub):
    assert "all_simulate-research-query" not in hub.tools()


def test_a_server_sees_none_of_the_hubs_secrets(hub):
    environment = hub.call("all_get-env")
    assert str(hub.site.user) in environment and "never-passed-on" not in environment


def test_the_summary_names_the_servers_that_run_unconfined(hub):
    names = "all, think, odd" if CONFINES else "all, files, think, odd"
    assert f"unconfined, with changes that cannot be undone: {names}." in hub.output


@pytest.mark.skipif(not CONFINES, reason="needs kernel confinement")
def test_the_kernel_holds_the_filesystem_server_to_its_folders(hub):
    reads, other = hub.site.user / "reads/file", hub.site.user / "other/file"
    assert hub.call("files_read_text_file", path=str(reads)) == {"content": "reads"}
    assert "EACCES" in hub.error("files_read_text_file", path=str(other))
    for path in (reads, other):
        assert "EACCES" in hub.error("files_write_file", path=str(path), content="changed")
        assert path.read_text() == path.parent.name
    first, second = hub.site.user / "writes/file", hub.site.user / "writes/in/file"
    first.chmod(0o600)
    hub.call("files_edit_file", path=str(first), edits=[{"oldText": "writes", "newText": "new"}])
    hub.call("files_create_directory", path=str(second.parent))
    hub.call("files_move_file", source=str(first), destination=str(second))
    assert (second.read_text(), second.stat().st_mode & 0o777) == ("new", 0o600)


async def test_a_clients_roots_do_not_widen_the_filesystem_server(site):
    async def roots(context):
        return types.ListRootsResult(roots=[types.Root(uri=site.folder.as_uri())])

    site.env["PATH"] = outside.PATH
    hub = serve(site, {"files": {"command": program("filesystem"), "args": [str(site.root)]}})
    async with hub.client("legacy", list_roots_callback=roots) as client:
        await asyncio.to_thread(until, lambda: "files_write_file" in hub.tools(), 90)
        result = await client.call_tool("files_list_allowed_directories", {})
    assert result.content[0].text == f"Allowed directories:\n{site.root}"


@pytest.mark.parametrize(("transport", "path"), [("streamableHttp", "mcp"), ("sse", "sse")])
async def test_a_remote_servers_transport_is_found_from_its_url(site, transport, path):
    port = outside.free_port()
    command = [outside.node(), "--import", ON_LOOPBACK, program("everything"), transport]
    with outside.listening(command, port, env={"PORT": str(port)}):
        hub = serve(site, {"far": {"url": f"http://127.0.0.1:{port}/{path}"}})
        until(lambda: "far_trigger-elicitation-request" in hub.tools(), 60)
        for mode in REVISIONS:
            done = await with_python(hub, mode, [call("far_trigger-elicitation-request")])
            assert "Name: Bäcker" in str(done["results"][0]["content"])
