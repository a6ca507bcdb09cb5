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
    """A very small model fills in every argument that it is shown, so this tool has few."""
    with Harness("ums-listdir") as harness:
        (harness.root / "notes.txt").write_text("The meeting is on Tuesday.\n")
        yield harness


def test_the_model_calls_a_tool_and_answers(hub, live):
    conversation = Conversation(live, HubTools(hub.server.hub))
    events = hub.run(turn(conversation, "List the files in the folder '.'"))
    assert "notes.txt" in "".join(result.text for result in of(Result, events)), events
    assert isinstance(events[-1], Done) and "note" in events[-1].text, events


def test_a_forced_call_has_the_right_arguments(hub, live):
    request = "List the files in the folder 'reports'"
    reply = hub.run(live.reply(request, hub.tools(), tool_choice="ums-listdir"))
    assert reply.calls[0].arguments["path"] == "reports"
