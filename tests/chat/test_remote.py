"""The chat with a running hub."""

import asyncio
import socket
import sys

import pytest

from mcphub.chat import Conversation, Done, History, Result
from mcphub.chat.remote import RemoteTools, RunningHub, locate
from mcphub.chat.toolbox import StoppedTooLate
from mcphub.errors import HubError
from mcphub.testing import Harness
from tests.chat.standins import Say
from tests.chat.test_conversation import of, turn
from tests.chat.test_requests import contents, stop_during_the_commit, write

# It answers like a hub, with the id of a change in a journal of its own.
OTHER_HUB = """
import json, sys
for message in map(json.loads, sys.stdin):
    results = {
        "initialize": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}},
        "tools/list": {"tools": [{"name": "write", "inputSchema": {"type": "object"}}]},
        "tools/call": {"content": [], "structuredContent": {"change": "c1"}},
    }
    if "id" in message:
        answer = {"jsonrpc": "2.0", "id": message["id"]}
        print(json.dumps({**answer, "result": results.get(message["method"], {})}), flush=True)
"""


@pytest.fixture(scope="module")
def hub():
    settings = {
        "serverPort": 0,
        "tools": {"edit_file": "ask"},
        "clients": {"few": {"tools": ["other_*"]}, "finder": {"discovery": "search"}},
        "mcpServers": {"other": {"command": sys.executable, "args": ["-S", "-c", OTHER_HUB]}},
    }
    with Harness("ums-writefile", "other", settings=settings) as harness:
        harness.url = harness.run(harness.server.listen())
        harness.call("ums-writefile", path="first", data="")
        (harness.root / "first").unlink()
        yield harness


@pytest.fixture
def reach(hub):
    made = []

    def make(client="default", confirm=None):
        token = hub.server.config.secrets.issue_token(client)
        made.append(RemoteTools(RunningHub(hub.url, token, False), confirm))
        return made[-1]

    yield make
    for tools in made:
        hub.run(tools.close())
    for path in hub.root.iterdir():
        path.unlink()


def test_undo_reverts_the_hubs_changes_and_takes_no_servers_for_one(hub, reach, local, model_of):
    steps = [{"id": "b", "tool": "ums-writefile", "args": {"path": "b", "data": "new"}}]
    calls = write("a"), ("other_write", {}), ("run_operation", {"steps": steps}), ("nothing", {})
    local.script(Say("", *calls), Say("Done."))
    conversation = Conversation(model_of(local), reach())
    events = hub.run(turn(conversation))
    assert events[-1] == Done("Done.")
    assert list(local.requests[0].tools) == [tool["name"] for tool in hub.tools()]
    assert [bool(result.change) for result in of(Result, events)] == [True, False, True, False]
    assert '"c1"' in local.requests[1].results[1]
    assert "Unknown tool 'nothing'" in local.requests[1].results[3]
    assert contents(hub.root) == {"a": "new", "b": "new"}
    hub.run(conversation.undo())
    assert contents(hub.root) == {}


def test_the_token_decides_the_tools(hub, reach):
    few, (name, arguments) = reach("few"), write("a")
    assert [tool["name"] for tool in hub.run(few.definitions())] == ["other_write"]
    assert hub.run(few.call(name, arguments)).result["isError"]
    assert hub.run(few.call("other_write", {})).change is None
    assert hub.run(reach("finder").call("call_tool", {"name": name, "arguments": arguments})).change


def test_an_approval_shows_the_diff(hub, reach):
    (hub.root / "a").write_text("old\n")
    edit, asked = {"path": "a", "edits": [{"old": "old", "new": "new"}]}, []

    async def second_time(question):
        asked.append(question)
        return len(asked) == 2

    tools = reach(confirm=second_time)
    assert "Open the console" in str(hub.run(reach().call("edit_file", edit)).result)
    assert "declined" in str(hub.run(tools.call("edit_file", edit)).result)
    assert contents(hub.root) == {"a": "old\n"}
    assert hub.run(tools.call("edit_file", edit)).change
    assert contents(hub.root) == {"a": "new\n"}
    assert all("-old\n+new" in question for question in asked)


def test_a_change_that_a_stop_came_too_late_for_is_reported(hub, reach, local, model_of):
    local.script(Say("", write("a")))
    conversation = Conversation(model_of(local), reach())
    stop_during_the_commit(hub, conversation)
    assert contents(hub.root) == {"a": "new"}
    hub.run(conversation.undo())
    assert contents(hub.root) == {}


def test_a_stopped_call_does_not_claim_another_clients_change(hub, reach):
    (hub.root / "a").write_text("old")
    edit = {"path": "a", "edits": [{"old": "old", "new": "new"}]}

    async def yes(_):
        return True

    async def stop(_):
        assert (await reach("finder", yes).call("edit_file", edit)).change
        raise asyncio.CancelledError

    async def stopped():
        with pytest.raises(asyncio.CancelledError) as caught:
            await reach(confirm=stop).call("edit_file", edit)
        return caught.type

    assert hub.run(stopped()) is not StoppedTooLate


def test_changes_are_undone_only_by_the_hub_that_made_them(hub, reach, local, model_of, tmp_path):
    local.script(Say("", write("a")), Say("Done."))
    saved = History(tmp_path).new()
    hub.run(turn(Conversation(model_of(local), reach(), saved, hub.url)))
    resumed = History(tmp_path).open(saved.id)
    with pytest.raises(HubError, match=f"Go on with this chat with --url {hub.url}"):
        hub.run(Conversation(model_of(local), reach(), resumed).undo())
    assert contents(hub.root) == {"a": "new"}
    conversation = Conversation(model_of(local), reach(), resumed, hub.url)
    assert [len(hub.run(conversation.undo())) for _ in range(2)] == [1, 0]


async def test_a_hub_that_was_restarted_is_found_again(site):
    first = site.serve("ums-writefile")
    tools = RemoteTools(RunningHub(first.url, first.token, False))
    try:
        await tools.definitions()
        site.close()
        for _ in range(2):
            with pytest.raises(HubError, match="The hub "):
                await tools.definitions()
        site.start(site.command(f"--port={first.url.rpartition(':')[2]}", program="ums-writefile"))
        assert (await tools.call(*write("a"))).change == "c1"  # It has no list_changes.
    finally:
        await tools.close()


async def test_a_wrong_token_or_address_is_one_line(hub):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        for url, message in [
            (hub.url, "refused the token. 'mcphub token' prints"),
            (f"http://127.0.0.1:{deaf.getsockname()[1]}", "cannot be reached.*'mcphub serve'"),
        ]:
            with pytest.raises(HubError, match=message):
                await RemoteTools(RunningHub(url, "wrong", False)).definitions()


def test_a_stored_token_goes_only_to_the_homes_own_address(configured, monkeypatch):
    monkeypatch.delenv("MCP_SERVER_AUTH_TOKEN", raising=False)
    config = configured(serverPort=6123, clients={"few": {}})
    stored, few = config.secrets.tokens["default"], config.secrets.issue_token("few")
    own, other = "http://localhost:6123", "http://localhost:6124"
    for typed in (own, f" {own}/mcp/", f"{own}/#token=secret"):
        assert locate(config, typed, None, "default") == (own, stored, True)
    assert locate(config, own, None, "few").token == few
    assert locate(config, other, "given\n", "default") == (other, "given", False)
    for url, token, client, message in [
        (other, None, "default", "needs a token"),
        ("http://hub.example:6123", None, "default", "needs a token"),
        (own, "given", "few", "The token decides the client"),
        ("localhost:6123", None, "default", "should look like"),
        ("http://localhost:port", None, "default", "should look like"),
    ]:
        with pytest.raises(HubError, match=message):
            locate(config, url, token, client)
    monkeypatch.setenv("MCP_SERVER_AUTH_TOKEN", "from-the-environment")
    assert locate(config, other, None, "default").token == "from-the-environment"
