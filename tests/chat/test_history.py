import os

import pytest

from mcphub.chat import Call, Conversation, Done, History, Reply, Result, Undone, User
from mcphub.errors import HubError
from tests.chat.standins import Say
from tests.chat.test_conversation import Echo, turn

VERSION_1 = """\
{"version":1,"title":"Write it"}
{"type":"user","text":"Write it"}
{"type":"reply","calls":[{"type":"call","id":"a","name":"w","arguments":{}}],"native":{"kind":7}}
{"type":"result","id":"a","name":"w","text":"ok","change":"c1"}
{"type":"undone","change":"c1"}"""


def save(history, text):
    transcript = history.new()
    with transcript.writing(text):
        transcript.add(User(text))
    return transcript


def test_chats_are_private_listed_newest_first_and_deleted(tmp_path):
    history = History(tmp_path)
    history.new()
    first, second = save(history, "One\nline"), save(history, "Bäcker 中 \u2028")
    os.utime(first.path, (1, 1))
    assert [each.title for each in history.summaries()] == ["Bäcker 中", "One line"]
    assert history.open(second.id).messages == [User("Bäcker 中 \u2028")]
    assert first.path.stat().st_mode & 0o777 == 0o600
    assert first.path.parent.stat().st_mode & 0o777 == 0o700
    history.delete(second.id)
    assert [each.id for each in history.summaries()] == [first.id]


@pytest.mark.parametrize("chat", ["missing", "../outside", "", "a\0b", "x" * 500])
def test_only_chats_can_be_opened_or_deleted(tmp_path, chat):
    save(history := History(tmp_path), "One")
    (tmp_path / "outside.jsonl").write_text(VERSION_1)
    for action in (history.open, history.delete):
        with pytest.raises(HubError, match="There is no chat"):
            action(chat)


async def test_the_first_format_opens_even_torn_by_a_crash(tmp_path, local, model_of):
    (tmp_path / "chats").mkdir()
    (tmp_path / "chats/old.jsonl").write_text(VERSION_1 + '\n{"type":"user","te')
    transcript = History(tmp_path).open("old")
    assert transcript.messages == [
        User("Write it"),
        Reply("", (Call("a", "w", {}),), {"kind": 7}),
        Result("a", "w", "ok", change="c1"),
        Undone("c1"),
    ]
    local.script(Say("Fine."))
    assert (await turn(Conversation(model_of(local), Echo(), transcript)))[-1] == Done("Fine.")
    assert History(tmp_path).open("old").messages == transcript.messages


def test_a_newer_format_is_refused(tmp_path):
    (tmp_path / "chats").mkdir()
    (tmp_path / "chats/new.jsonl").write_text('{"version":2}')
    with pytest.raises(HubError, match="newer mcphub"):
        History(tmp_path).open("new")


def test_two_windows_on_one_chat_take_turns(tmp_path):
    one = save(history := History(tmp_path), "One")
    other = history.open(one.id)
    with one.writing():
        one.add(Reply("Two"))
        with pytest.raises(HubError, match="in the middle of a turn"), other.writing():
            pass
        with pytest.raises(HubError, match="in the middle of a turn"):
            history.delete(one.id)
    with other.writing():
        assert other.messages == [User("One"), Reply("Two")]
