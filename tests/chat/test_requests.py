"""Requests in plain words, through each provider's wire format, to a real hub and real files."""

import asyncio
import os
import threading

import pytest

from mcphub.chat import Conversation, Done, HubTools, Result
from mcphub.errors import HubError
from mcphub.sources.source import Caller
from mcphub.testing import Harness
from tests.chat.standins import Say
from tests.chat.test_conversation import of, turn
from tests.support import empty, fill

PLUGINS = ("ums-search", "ums-replace", "ums-organize", "ums-logs", "ums-writefile", "ums-delete")
SETTINGS = {"tools": {"move_file": "off", "edit_file": "ask"}}


@pytest.fixture(scope="module")
def running():
    with Harness(*PLUGINS, settings=SETTINGS) as hub:
        yield hub


@pytest.fixture
def hub(running):
    empty(running.root)
    return running


@pytest.fixture
def chat(hub, model_of):
    return lambda stand_in, **caller: Conversation(
        model_of(stand_in), HubTools(hub.server.hub, Caller(**caller))
    )


def contents(root):
    return {str(p.relative_to(root)): p.read_text() for p in root.rglob("*") if p.is_file()}


def write(path, data="new"):
    return "ums-writefile", {"path": path, "data": data}


def test_replace_http_in_the_files_that_hold_error(hub, provider, chat):
    before = {
        "a.txt": "error at http://a and https://b",
        "sub/b.md": "an error: http://c",
        "c.txt": "fine: http://d",
    }
    fill(hub.root, before)
    swap = {"search": "http", "replace": "https"}
    provider.script(
        Say("", ("search_files", {"query": "error", "by": "content"})),
        lambda asked: Say(
            "", *(("replace_text", {"path": f["path"], **swap}) for f in asked.result["files"])
        ),
        Say("Replaced."),
    )
    conversation = chat(provider)
    request = "Find all files containing 'error' and replace 'http' with 'https'"
    assert hub.run(turn(conversation, request))[-1] == Done("Replaced.")
    assert list(provider.requests[0].tools) == [tool["name"] for tool in hub.tools()]
    assert contents(hub.root) == before | {
        "a.txt": "error at https://a and https://b",
        "sub/b.md": "an error: https://c",
    }
    assert len(hub.run(conversation.undo())) == 2
    assert contents(hub.root) == before


def test_organize_files_by_extension(hub, provider, chat):
    fill(hub.root, {"a.txt": "1", "b.txt": "2", "c.png": "3"})
    provider.script(Say("", ("organize_files", {"by": "extension"})), Say("Organized."))
    assert hub.run(turn(chat(provider), "Organize files by extension"))[-1] == Done("Organized.")
    assert contents(hub.root) == {"txt/a.txt": "1", "txt/b.txt": "2", "png/c.png": "3"}


def test_analyze_a_log_for_404_errors(hub, provider, chat):
    line = '10.0.0.1 - - [02/Jan/2027:10:00:00 +0000] "GET {} HTTP/1.1" {} {} "-" "curl"\n'
    rows = [("/a", 404, 10), ("/404", 200, 404), ("/b", 404, 12)]
    fill(hub.root, {"access.log": "".join(line.format(*row) for row in rows)})
    provider.script(
        Say("", ("analyze_logs", {"path": "access.log", "status": 404})),
        lambda asked: Say(f"There are {asked.result['count']}."),
    )
    events = hub.run(turn(chat(provider), "Analyze access.log for 404 errors"))
    assert events[-1] == Done("There are 2.")


def test_what_the_settings_forbid_is_refused(hub, local, chat):
    fill(hub.root, {"a.txt": "old"})
    calls = [
        ("move_file", {"source": "a.txt", "destination": "b.txt"}),
        ("delete_file", {"path": "a.txt"}),
        ("edit_file", {"path": "a.txt", "edits": [{"old": "old", "new": "new"}]}),
        ("ums-writefil", {}),
        ("ums-writefile", {"path": "a.txt", "data": "new", "dryRun": True}),
    ]
    local.script(Say("", *calls), Say("No."))
    assert all(result.is_error for result in of(Result, hub.run(turn(chat(local)))))
    assert not {"move_file", "delete_file"} & set(local.requests[0].tools)
    hints = ["is off", "allowDeleteFiles", "approval", "ums-writefile", "dry_run"]
    assert all(map(str.__contains__, local.requests[1].results, hints))
    assert contents(hub.root) == {"a.txt": "old"}


def test_undo_goes_back_turn_by_turn(hub, local, chat):
    local.script(Say("", write("a", "1")), Say("Done."))
    local.script(Say("", write("a", "2"), ("undo", {}), write("a", "3"), write("b")), Say("Done."))
    local.script(Say("You are welcome."), Say("Nothing."))
    conversation = chat(local)
    for text in ("One", "Two", "Thanks"):
        hub.run(turn(conversation, text))
    hub.call("undo")
    assert len(hub.run(conversation.undo())) == 4
    assert contents(hub.root) == {"a": "1"}
    hub.run(conversation.undo())
    assert contents(hub.root) == {}
    assert hub.run(conversation.undo()) == []
    hub.run(turn(conversation, "What is left?"))
    assert local.requests[-1].said[-1].startswith("[I have undone these changes: c")


def test_undo_stops_before_it_loses_later_work(hub, local, chat):
    local.script(Say("", write("a"), write("b")), Say("Done."))
    hub.run(turn(conversation := chat(local)))
    fill(hub.root, {"a": "my own work"})
    with pytest.raises(HubError, match=r"Undid 1 of 2 changes\. Cannot undo"):
        hub.run(conversation.undo())
    assert contents(hub.root) == {"a": "my own work"}


def stop_during_the_commit(hub, conversation):
    editor = hub.server.hub.changes.editor
    committing, stopped, apply = threading.Event(), threading.Event(), editor.apply

    def slow_apply(*args, **kwargs):
        committing.set()
        stopped.wait(60)
        apply(*args, **kwargs)

    async def stop():
        task = asyncio.create_task(turn(conversation))
        await asyncio.to_thread(committing.wait, 60)
        task.cancel()
        stopped.set()
        await asyncio.wait([task])
        return task.cancelled()

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(editor, "apply", slow_apply)
        assert hub.run(stop())


def test_a_change_that_a_stop_came_too_late_for_can_be_undone(hub, local, chat):
    local.script(Say("", write("a")))
    stop_during_the_commit(hub, conversation := chat(local))
    assert contents(hub.root) == {"a": "new"}
    hub.run(conversation.undo())
    assert contents(hub.root) == {}


@pytest.mark.parametrize("journal", [True, False])
def test_a_watch_tells_of_every_change_but_the_models_own(hub, local, model_of, journal):
    from mcphub.chat.watching import Watch

    fill(hub.root, {"old.txt": "1", "gone/inner.txt": "2"})
    tools = HubTools(hub.server.hub)
    watch = Watch(hub.root, tools, hub.server.config.home, tools.touched if journal else None)
    conversation = Conversation(model_of(local), watch)

    def meanwhile(_):
        fill(hub.root, {"during.md": "3"})
        return Say("", write("note.md"), ("organize_files", {"by": "extension"}))

    async def follow():
        messages = watch.messages("Sort them")
        await anext(messages)
        fill(hub.root, {"old.txt": "changed", ".git/index": "", "swap~": ""})
        os.rename(hub.root / "gone", hub.root.parent / f"gone-{journal}")
        first = await anext(messages)
        assert (await turn(conversation, first))[-1] == Done("Sorted.")
        fill(hub.root, {"md/note.md": "mine now", "last\n- created x": ""})
        told = [first, await anext(messages)]
        while "last" not in "".join(told):
            told.append(await anext(messages))
        await messages.aclose()
        return [line for text in told for line in text.replace(f"{hub.root}/", "").split("\n")]

    local.script(meanwhile, Say("Sorted."))
    lines = hub.run(follow())
    assert lines[0] == "Sort them"
    assert sorted(line for line in lines if line.startswith("- ")) == [
        '- created "during.md"',
        '- created "last\\n- created x"',
        '- deleted "gone/inner.txt"',
        '- modified "md/note.md"',
        '- modified "old.txt"',
    ]
