"""Against a real model. Opt in by naming an OpenAI-compatible server:

MCPHUB_TEST_LLM_URL=http://127.0.0.1:8080/v1 MCPHUB_TEST_LLM_MODEL=name \\
    pytest tests/chat/test_live.py
"""

import os

import pytest

from mcphub.chat import Conversation, Done, HubTools, Model, Result, resolve
from mcphub.testing import Harness
from tests.chat.test_conversation import of, turn

URL = os.environ.get("MCPHUB_TEST_LLM_URL")
pytestmark = [
    pytest.mark.skipif(not URL, reason="set MCPHUB_TEST_LLM_URL"),
    pytest.mark.timeout(600),
]


@pytest.fixture
def live(configured, monkeypatch):
    monkeypatch.setenv("LLM_API_KEY", os.environ.get("MCPHUB_TEST_LLM_KEY", ""))
    name = os.environ.get("MCPHUB_TEST_LLM_MODEL", "local")
    return Model(resolve(configured(), model=name, base_url=URL))


@pytest.fixture(scope="module")
def hub():
    with Harness("ums-calc", "ums-readfile") as harness:
        yield harness


def test_the_model_answers_from_a_file(hub, live):
    (hub.root / "notes.txt").write_text("The meeting is on Tuesday.\n")
    conversation = Conversation(live, HubTools(hub.server.hub))
    events = hub.run(turn(conversation, "Read the file notes.txt"))
    assert "Tuesday" in "".join(result.text for result in of(Result, events)), events
    assert isinstance(events[-1], Done) and "Tuesday" in events[-1].text


def test_a_forced_call_has_the_right_arguments(hub, live):
    request = "Show me the contents of the file at the path 'notes.txt'"
    reply = hub.run(live.reply(request, hub.tools(), tool_choice="ums-readfile"))
    assert reply.calls[0].arguments["path"] == "notes.txt"
