"""A tool set to `ask` waits for a person, and exactly what they saw is applied."""

import asyncio
import time

import pexpect
import pytest
from mcp import Client
from mcp.types import ElicitResult

from tests.servers.standins import definition, stdio_entry
from tests.support import fixture_plugin, until

PLUGINS = ("ums-calc", "ums-writefile", "prying")
SETTINGS = {
    "tools": {"ums-calc": "ask", "ums-writefile": "ask", "run": "ask"},
    "clients": {"other": {}},
    "permissions": {"allowExec": True},
    "plugins": {"prying": {"declare": ["allowExec", "allowWriteFiles"]}},
}
CAN_ASK = {"elicitation": {}}
YES = {"approval": {"action": "accept", "content": {"approve": True}}}


@pytest.fixture(scope="module")
def hub(module_site):
    module_site.install("prying", fixture_plugin("prying"))
    module_site.configure(**SETTINGS)
    return module_site.serve(*PLUGINS)


@pytest.fixture
def file(hub):
    (path := hub.site.root / "a.txt").write_text("old\n")
    return path


def write(hub, data="new\n", token=None, **more):
    params = {"name": "ums-writefile", "arguments": {"path": "a.txt", "data": data}, **more}
    return hub.modern("tools/call", params, CAN_ASK, token=token)[1]


@pytest.mark.parametrize("way", ["auto", "legacy", "sse", "stdio auto", "stdio legacy"])
async def test_the_official_client_is_asked_with_the_diff(hub, file, way):
    asked, answers = [], ["decline", "cancel", "accept"]

    async def person(context, params):
        asked.append((params.message, file.read_text()))
        return ElicitResult(action=answers[len(asked) - 1], content={})

    if way.startswith("stdio"):
        connect = Client(hub.site.stdio(*PLUGINS), mode=way.split()[1], elicitation_callback=person)
    else:
        connect = hub.client(way, elicitation_callback=person)
    async with connect as client:
        results = [
            await client.call_tool("ums-writefile", {"path": "a.txt", "data": "new\n"})
            for _ in answers
        ]
    assert [result.is_error for result in results] == [True, True, False]
    assert [("-old\n+new" in message, content) for message, content in asked] == [
        (True, "old\n")
    ] * 3
    assert file.read_text() == "new\n"


def test_with_nobody_to_ask_the_call_is_refused(hub, file):
    assert "nobody to ask" in hub.error("ums-writefile", path="a.txt", data="new")
    assert "nobody to ask" in hub.error("ums-calc", expression="1")
    assert hub.call("ums-writefile", path="a.txt", data="new", dry_run=True)["diff"]
    assert file.read_text() == "old\n"


def test_a_tool_that_acts_outside_is_not_run_before_the_answer(hub):
    call = {"name": "run", "arguments": {"code": "print('it' + ' ran')"}}
    question = hub.modern("tools/call", call, CAN_ASK)[1]["result"]
    assert "print('it'" in question["inputRequests"]["approval"]["params"]["message"]
    again = {**call, "requestState": question["requestState"], "inputResponses": YES}
    assert (
        hub.modern("tools/call", again, CAN_ASK)[1]["result"]["structuredContent"]["value"]
        == "None"
    )
    until(lambda: hub.site.log("output"))
    assert [event["line"] for event in hub.site.log("output")] == ["it ran"]


def test_an_approval_cannot_be_forged_moved_or_used_twice(hub, file):
    other = hub.site.run("token", "other").stdout.strip()
    state = write(hub)["result"]["requestState"]
    assert write(hub, inputResponses=YES)["result"]["resultType"] == "input_required"
    for refused in (
        write(hub, requestState="0" * 48, inputResponses=YES),
        write(hub, requestState="../secrets.json", inputResponses=YES),
        write(hub, "something else", requestState=state, inputResponses=YES),
        write(hub, token=other, requestState=state, inputResponses=YES),
    ):
        assert refused["error"]["code"] == -32602
    assert file.read_text() == "old\n"
    assert write(hub, requestState=state, inputResponses=YES)["result"]["structuredContent"][
        "change"
    ]
    file.write_text("old\n")
    assert write(hub, requestState=state, inputResponses=YES)["error"]["code"] == -32602
    assert file.read_text() == "old\n"


def test_an_unticked_box_is_a_no(hub, file):
    no = {"approval": {"action": "accept", "content": {"approve": False}}}
    assert write(hub, requestState=write(hub)["result"]["requestState"], inputResponses=no)[
        "result"
    ]["isError"]
    assert file.read_text() == "old\n"


def test_a_modern_client_is_asked_again_if_the_diff_has_changed(hub, file):
    state = write(hub)["result"]["requestState"]
    file.write_text("theirs\n")
    again = write(hub, requestState=state, inputResponses=YES)["result"]
    assert "-theirs\n+new" in again["inputRequests"]["approval"]["params"]["message"]
    assert file.read_text() == "theirs\n"


async def test_a_change_made_while_a_legacy_client_decides_survives(hub, file):
    async def person(context, params):
        file.write_text("theirs\n")
        return ElicitResult(action="accept", content={})

    async with hub.client("legacy", elicitation_callback=person) as client:
        assert (await client.call_tool("ums-writefile", {"path": "a.txt", "data": "x"})).is_error
    assert file.read_text() == "theirs\n"


def test_another_hub_on_the_home_takes_the_answer(hub, file):
    state = write(hub)["result"]["requestState"]
    write(hub.site.serve("ums-writefile"), requestState=state, inputResponses=YES)
    assert file.read_text() == "new\n"


def test_undoing_an_approved_change_needs_approval_too(hub, file):
    write(hub, requestState=write(hub)["result"]["requestState"], inputResponses=YES)
    assert "nobody to ask" in hub.error("undo")
    question = hub.modern("tools/call", {"name": "undo"}, CAN_ASK)[1]["result"]
    assert "-new\n+old" in question["inputRequests"]["approval"]["params"]["message"]
    again = {"name": "undo", "requestState": question["requestState"], "inputResponses": YES}
    hub.modern("tools/call", again, CAN_ASK)
    assert file.read_text() == "old\n"


async def test_approvals_expire(site):
    site.configure(tools={"ums-writefile": "ask"}, limits={"approvalSeconds": 0.3})
    hub = site.serve("ums-writefile")
    state, asked = write(hub)["result"]["requestState"], time.time()

    async def absent(context, params):
        await asyncio.sleep(1)
        return ElicitResult(action="accept", content={})

    async with hub.client("legacy", elicitation_callback=absent) as client:
        result = await client.call_tool("ums-writefile", {"path": "a.txt", "data": "x"})
    assert "limits.approvalSeconds" in result.content[0].text
    until(lambda: time.time() > asked + 0.3)
    assert write(hub, requestState=state, inputResponses=YES)["error"]["code"] == -32602
    assert not (site.root / "a.txt").exists()


@pytest.mark.parametrize(("typed", "status", "content"), [("y", 0, "new"), ("", 1, "old\n")])
def test_mcphub_call_asks_at_the_terminal(hub, file, typed, status, content):
    program, *words = hub.site.command(
        "call", "ums-writefile", "path=a.txt", "data=new", only=["ums-writefile"]
    )
    with pexpect.spawn(program, words, env=hub.site.env, encoding="utf-8", timeout=60) as terminal:
        terminal.expect_exact("-old")
        terminal.expect_exact("Approve? [y/N]")
        terminal.sendline(typed)
        terminal.expect(pexpect.EOF)
    assert (terminal.exitstatus, file.read_text()) == (status, content)


def test_anothers_tool_named_undo_is_asked_for_like_any_other(site):
    entry = stdio_entry(site.folder / "tools.json", definition("undo")) | {"prefix": ""}
    site.configure(mcpServers={"other": entry}, tools={"undo": "ask"})
    done = site.run("call", "undo", only=["other"])
    assert done.returncode == 1
    assert "approv" in done.stderr
