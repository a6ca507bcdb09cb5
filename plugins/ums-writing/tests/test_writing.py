import pytest

from mcphub import ToolError
from mcphub.testing import Harness
from tests.chat.standins import KEY, Say, StandIn

STYLE = {
    "summary": "Short.",
    "tone": "plain",
    "readability": "easy",
    "strengths": ["Brief"],
    "suggestions": [{"quote": "very good", "problem": "Vague", "rewrite": "excellent"}],
}
NARRATIVE = {
    **dict.fromkeys(["summary", "structure", "point_of_view", "pacing"], "Text"),
    "plot_points": [{"stage": "climax", "event": "The storm"}],
    "characters": [{"name": "The keeper", "role": "Hero"}],
    "themes": ["Duty"],
    "suggestions": [],
}
TEMPLATE = {
    "title": "Report",
    "template": "# Week {{week}}",
    "placeholders": [{"name": "week", "description": "Its number"}],
}


@pytest.fixture(scope="module")
def model():
    with StandIn("deepseek") as stand_in, pytest.MonkeyPatch.context() as patch:
        patch.setenv("LLM_API_KEY", KEY)
        yield stand_in


@pytest.fixture(scope="module")
def hub(model):
    with Harness("ums-writing", settings={"llm": model.llm}) as harness:
        yield harness


@pytest.mark.parametrize(
    ("tool", "category", "arguments", "answer"),
    [
        ("analyze_writing_style", "analysis", {"content": "Très bon", "style": "formal"}, STYLE),
        ("analyze_narrative_structure", "writing", {"content": "A storm came."}, NARRATIVE),
        ("generate_template", "enhancement", {"description": "A weekly report"}, TEMPLATE),
    ],
)
def test_each_tool_returns_the_models_answer(hub, model, tool, category, arguments, answer):
    model.script(Say("", ("answer", answer)))
    assert hub.call(tool, **arguments) == answer
    assert all(value in model.requests[-1].said[0] for value in arguments.values())
    assert hub.server.hub.catalog.entries[tool].spec.category == category


def test_an_answer_that_does_not_fit_is_asked_for_once_more(hub, model):
    wrong = Say("", ("answer", STYLE | {"readability": 7}))
    model.script(wrong, Say("", ("answer", STYLE)), wrong, wrong)
    assert hub.call("analyze_writing_style", content="Text") == STYLE
    with pytest.raises(ToolError, match=r"twice failed.*readability"):
        hub.call("analyze_writing_style", content="Text")


@pytest.mark.parametrize(("size", "message"), [(0, "is empty"), (200_001, "Send it in parts")])
def test_bad_text_never_reaches_the_model(hub, size, message):
    with pytest.raises(ToolError, match=message):
        hub.call("analyze_narrative_structure", content="x" * size)


@pytest.mark.parametrize("setting", ["llm.provider", "allowModelCalls"])
def test_the_tools_need_a_provider_and_the_permission(model, setting):
    denied = {"llm": model.llm, "permissions": {"allowModelCalls": False}}
    with Harness("ums-writing", settings={} if setting == "llm.provider" else denied) as hub:
        assert hub.tools() == []
        with pytest.raises(ToolError, match=setting):
            hub.call("generate_template", description="A report")
