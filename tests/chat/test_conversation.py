"""The loop against every provider's stand-in, with tools that only echo."""

import asyncio
import socket
import threading

import pytest

from mcphub.chat import Call, Conversation, Done, Error, History, Notice, Outcome, Result, Text
from mcphub.content import Image, structured, to_result
from mcphub.errors import HubError, ToolError
from tests.chat.standins import Fail, Say, StandIn

ECHO = {
    "name": "echo",
    "description": "Repeat a word.",
    "inputSchema": {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "type": "object",
        "properties": {
            "word": {"type": "string", "title": "Word"},
            "times": {"type": "integer"},
            "kind": {"const": "plain"},
        },
        "required": ["word"],
        "additionalProperties": False,
    },
}


class Echo:
    def __init__(self):
        self.offered, self.words, self.hanging = [ECHO], [], asyncio.Event()

    async def definitions(self):
        return self.offered

    async def call(self, name, arguments):
        if name != "echo":
            raise ToolError(f"There is no tool {name}.")
        self.words.append(word := arguments["word"])
        if word == "hang":
            self.hanging.set()
            await asyncio.Event().wait()
        if word == "picture":
            return Outcome(to_result(Image(b"\x89PNG\r\n\x1a\n", "image/png")))
        return Outcome(structured({"echo": word * arguments.get("times", 1)}))


def echo(word, **more):
    return "echo", {"word": word, **more}


async def turn(conversation, text="Go"):
    return [event async for event in conversation.send(text)]


def of(kind, events):
    return [event for event in events if isinstance(event, kind)]


@pytest.mark.parametrize("streaming", [True, False])
async def test_several_calls_in_several_steps(provider, model_of, streaming):
    provider.script(
        Say("First these.", echo("Bäcker 中"), echo("two", times=2)),
        Say("", echo("three")),
        Say("All three came back."),
    )
    events = await turn(Conversation(model_of(provider, streaming), Echo()))
    assert events[-1] == Done("All three came back.")
    assert "".join(each.text for each in of(Text, events)) == "First these.All three came back."
    assert (len(of(Text, events)) > 2) == streaming
    assert len({call.id for call in of(Call, events)}) == 3
    assert provider.requests[-1].results == [
        '{"echo":"Bäcker 中"}',
        '{"echo":"twotwo"}',
        '{"echo":"three"}',
    ]
    assert not provider.refusals


async def test_a_resumed_chat_goes_on_with_other_tools(provider, model_of, tmp_path):
    history, tools = History(tmp_path), Echo()
    provider.script(Say("", echo("one")), Say("Done."), Say("", echo("two")), Say("Again."))
    await turn(Conversation(model_of(provider), tools, saved := history.new()), "First")
    tools.offered = [ECHO, {**ECHO, "name": "other"}]
    events = await turn(Conversation(model_of(provider), tools, history.open(saved.id)), "Second")
    assert events[-1] == Done("Again.")
    assert provider.requests[-1].said == ["First", "Second"]
    assert len(provider.requests[-1].results) == 2


async def test_a_chat_moves_from_provider_to_provider(provider, model_of):
    with StandIn("ollama" if provider.provider == "anthropic" else "anthropic") as first:
        first.script(Say("", echo("one"), echo("two")), Say("Done."))
        conversation = Conversation(model_of(first), Echo())
        await turn(conversation)
    conversation.model = model_of(provider)
    provider.script(Say("Seen."))
    assert (await turn(conversation))[-1] == Done("Seen.")
    assert len(provider.requests[0].results) == 2


@pytest.mark.parametrize("name", ["openai", "anthropic", "deepseek", "openai-compatible"])
async def test_broken_arguments_and_unknown_tools_go_back_to_the_model(name, model_of):
    tools = Echo()
    with StandIn(name) as provider:
        calls = ("echo", '{"word": "cu'), ("echo", "[1]"), ("nothing", {}), echo("fine")
        provider.script(Say("", *calls), Say("Sorry."))
        events = await turn(Conversation(model_of(provider), tools))
    assert events[-1] == Done("Sorry.")
    assert [result.is_error for result in of(Result, events)] == [True, True, True, False]
    assert "not a complete JSON object" in provider.requests[1].results[0]
    assert "no tool nothing" in provider.requests[1].results[2]
    assert tools.words == ["fine"]


@pytest.mark.parametrize("streaming", [True, False])
async def test_calls_without_ids_get_their_own(local, model_of, streaming):
    local.api.calls = lambda say, calls=local.api.calls: [
        {key: value for key, value in call.items() if key != "id"} for call in calls(say)
    ]
    local.script(Say("", echo("one"), echo("two")), Say("Both."))
    assert (await turn(Conversation(model_of(local, streaming), Echo())))[-1] == Done("Both.")
    assert local.requests[1].results == ['{"echo":"one"}', '{"echo":"two"}']


async def test_a_union_at_a_schemas_root_fails_no_request(provider, model_of):
    choices = [{"properties": {key: {"type": "string"}}, "required": [key]} for key in "ab"]
    schema = {"properties": {"title": {"type": "string"}}, "oneOf": choices}
    provider.script(Say("Fine."))
    await model_of(provider).reply("Go", [{"name": "either", "inputSchema": schema}])
    assert set(provider.requests[0].tools["either"]["properties"]) == {"title", "a", "b"}


@pytest.mark.parametrize("name", ["openai", "anthropic", "deepseek"])
async def test_a_call_cut_off_at_the_limit_is_not_run(name, model_of):
    with StandIn(name) as provider:
        provider.script(Say("", echo("whole"), ("echo", ""), cut=True), Say("Sorry."))
        events = await turn(Conversation(model_of(provider), tools := Echo()))
    assert events[-1] == Done("Sorry.")
    assert tools.words == ["whole"]
    assert "not a complete JSON object" in provider.requests[1].results[1]


@pytest.mark.parametrize("name", ["openai", "anthropic", "gemini"])
async def test_a_stream_that_ends_early_is_no_answer(name, model_of):
    with StandIn(name) as provider:
        provider.api.stream = lambda *asked, whole=provider.api.stream: list(whole(*asked))[:-2]
        provider.script(Say("The first half and the second", echo("one")))
        events = await turn(Conversation(model_of(provider), tools := Echo()))
    assert events[-1].text.endswith("broke off. Ask again.")
    assert tools.words == []


@pytest.mark.parametrize("name", ["openai", "openai-compatible"])
async def test_an_address_that_is_no_model_is_one_line(name, model_of):
    with StandIn(name) as provider:
        provider.api.whole = lambda *_: {"welcome": True}
        provider.script(Say())
        (error,) = await turn(Conversation(model_of(provider, streaming=False), Echo()))
    assert error.text.endswith("Check the base URL.")


async def test_a_reply_that_repeats_one_call_is_stopped(model_of):
    with StandIn("ollama") as ollama:
        ollama.script(Say("", *[echo("again")] * 50), Say("", *[echo("twice")] * 2), Say("Fine."))
        conversation = Conversation(model_of(ollama), tools := Echo())
        assert "kept repeating a call to echo" in (await turn(conversation))[-1].text
        assert (await turn(conversation))[-1] == Done("Fine.")
    assert tools.words == ["twice"] * 2


async def test_many_calls_sent_in_turns_are_no_repeats(local, model_of):
    local.script(Say("", *map(echo, "abcdefgh")), Say("Fine."))
    await turn(Conversation(model_of(local), tools := Echo()))
    assert tools.words == list("abcdefgh")


async def test_an_image_goes_only_to_models_that_see(provider, model_of):
    provider.script(Say("", echo("picture")), Say("Seen."))
    assert (await turn(Conversation(model_of(provider), Echo())))[-1] == Done("Seen.")
    sees = provider.provider in ("openai", "anthropic", "gemini")
    assert ("iVBORw0KGgo" in str(provider.requests[1].body)) == sees


async def test_a_servers_malformed_blocks_do_not_spoil_the_chat(model_of):
    png = {"type": "image", "mimeType": "image/png"}
    blocks = [{"type": "image"}, png, png | {"data": "a"}, {"type": "resource", "resource": None}]

    class Sloppy(Echo):
        async def call(self, name, arguments):
            return Outcome({"content": blocks})

    with StandIn("anthropic") as provider:
        provider.script(Say("", echo("one")), Say("Odd."))
        assert (await turn(Conversation(model_of(provider), Sloppy())))[-1] == Done("Odd.")
    assert provider.requests[1].results[0].count("[image") == 3


async def test_the_step_limit_is_stated_and_the_chat_goes_on(local, model_of):
    local.script(Say("", echo("a")), Say("", echo("b")), Say("Finished."))
    conversation = Conversation(model_of(local, maxSteps=2), Echo())
    assert (await turn(conversation))[-1].text.startswith("Stopped after 2 steps")
    assert (await turn(conversation, "go on"))[-1] == Done("Finished.")


async def test_a_rate_limit_and_an_overload_are_waited_out(provider, model_of):
    provider.script(Fail(429, "Slow down", retry_after=0), Fail(503, "Full", retry_after=0))
    provider.script(Say("Now."))
    events = await turn(Conversation(model_of(provider), Echo()))
    assert "Slow down. Trying again in 0 s." in of(Notice, events)[0].text
    assert events[-1] == Done("Now.")


@pytest.mark.parametrize(("wait", "attempts"), [(0, 5), (3600, 1)])
async def test_a_lasting_rate_limit_ends_the_turn(local, model_of, wait, attempts):
    local.script(*[Fail(429, "Slow down", retry_after=wait)] * 9)
    assert "Try again later" in of(Error, await turn(Conversation(model_of(local), Echo())))[0].text
    assert len(local.requests) == attempts


async def test_a_spent_quota_is_not_waited_for(local, model_of):
    local.script(*[Fail(429, "Quota exceeded", retry_after=0, code="insufficient_quota")] * 2)
    (error,) = await turn(Conversation(model_of(local), Echo()))
    assert "Quota exceeded" in error.text
    assert len(local.requests) == 1


@pytest.mark.parametrize("name", ["openai", "anthropic", "gemini", "deepseek"])
async def test_a_bad_key_is_one_line_without_the_key(name, model_of, monkeypatch):
    monkeypatch.setenv("LLM_API_KEY", "sk-wrong-secret")
    with StandIn(name) as provider:
        events = await turn(Conversation(model_of(provider), Echo()))
    said = provider.refusals[0].replace("sk-wrong-secret", "[key]")
    assert events == [Error(f"{name} refused the API key in LLM_API_KEY: {said}.")]


async def test_an_unreachable_provider_is_one_line(provider, model_of):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        (error,) = await turn(Conversation(model_of(provider, baseUrl=url), Echo()))
    assert error.text.startswith(f"Cannot reach {provider.provider} at {url}")


async def test_openai_at_a_server_without_responses_names_the_right_provider(local, model_of):
    (error,) = await turn(Conversation(model_of(local, provider="openai"), Echo()))
    assert "is the provider openai-compatible" in error.text


async def test_an_answer_cut_short_or_empty_says_so(provider, model_of):
    provider.script(Say("It began", cut=True), Say(""), Say("Fine."))
    conversation = Conversation(model_of(provider), Echo())
    assert "cut off" in of(Notice, await turn(conversation))[0].text
    assert isinstance((await turn(conversation))[-1], Error)
    assert (await turn(conversation))[-1] == Done("Fine.")


async def test_stopping_during_a_call_gives_every_call_a_result(provider, model_of):
    provider.script(Say("", echo("one"), echo("hang"), echo("never")), Say("Fine."))
    conversation = Conversation(model_of(provider), tools := Echo())
    task = asyncio.create_task(turn(conversation))
    await asyncio.wait_for(tools.hanging.wait(), 60)
    task.cancel()
    await asyncio.wait([task])
    assert (await turn(conversation))[-1] == Done("Fine.")
    results = "".join(provider.requests[1].results)
    assert all(part in results for part in ("one", "Check whether it took effect", "Not run"))
    assert tools.words == ["one", "hang"]


async def test_stopping_during_the_answer_keeps_what_was_said(provider, model_of):
    provider.script(Say("Once up on a time", hold=(hold := threading.Event())), Say("Fine."))
    conversation = Conversation(model_of(provider), Echo())
    events = conversation.send("Tell")
    assert await anext(events) == Text("Once up")
    await events.aclose()
    hold.set()
    assert (await turn(conversation))[-1] == Done("Fine.")
    assert "Once up\\n\\n[This turn was stopped" in str(provider.requests[1].body)


async def test_a_long_chat_stays_within_the_stated_context(local, model_of):
    conversation = Conversation(model_of(local, contextTokens=4000), Echo())
    local.most_bytes = 4000 * 4
    for number in range(6):
        local.script(Say("", echo("word ", times=800)), Say("Done."))
        assert (await turn(conversation, f"Turn {number}"))[-1] == Done("Done.")
    assert local.requests[-1].said == ["Turn 4", "Turn 5"]
    assert not local.refusals


async def test_a_smaller_context_than_thought_is_learnt(provider, model_of):
    provider.most_bytes = 9000
    provider.script(Say("", echo("word ", times=4000)), Say("Done."))
    events = await turn(Conversation(model_of(provider), Echo()))
    assert events[-1] == Done("Done.")
    assert "not the whole result" in provider.requests[1].results[0]


async def test_a_question_too_long_does_not_block_the_chat(local, model_of):
    local.most_bytes = 9000
    local.script(Say("Fine."))
    conversation = Conversation(model_of(local), Echo())
    assert (await turn(conversation, "word " * 4000))[-1].text.startswith("Too long for the model")
    assert (await turn(conversation))[-1] == Done("Fine.")


async def test_ollama_is_asked_how_much_it_keeps(model_of):
    tools = Echo()
    tools.offered = [{**ECHO, "description": "Long. " * 1500}]
    with StandIn("ollama") as ollama:
        ollama.api.loaded["context_length"] = 4096
        ollama.script(Say("", echo("word ", times=4000)), Say("Done."))
        events = await turn(Conversation(model_of(ollama), tools))
    assert "4096 tokens. Start Ollama with OLLAMA_CONTEXT_LENGTH" in of(Notice, events)[0].text
    assert len(ollama.requests[1].results[0]) < 4096


async def test_more_tools_than_the_provider_takes(local, model_of):
    tools = Echo()
    tools.offered = [{**ECHO, "name": f"echo{number}"} for number in range(130)]
    local.script(Say("Fine."))
    events = await turn(Conversation(model_of(local), tools))
    assert events[0] == Notice("The model gets only the first 128 of 130 tools.")
    assert events[-1] == Done("Fine.")


@pytest.mark.parametrize("mistake", [Say("Gladly!"), Say("", echo("x", times="many"))])
async def test_forcing_returns_checked_arguments(provider, model_of, mistake):
    provider.script(mistake, Say("", echo("right")))
    tools = [{**ECHO, "name": "other"}, ECHO]
    reply = await model_of(provider).reply("Echo something", tools, tool_choice="echo")
    assert [(call.name, call.arguments) for call in reply.calls] == [echo("right")]
    assert list(provider.requests[0].tools) == ["echo"]
    assert provider.requests[0].forced == (provider.provider not in ("anthropic", "deepseek"))


async def test_forcing_that_is_refused_is_asked_for_in_words(local, model_of):
    local.script(Fail(400, "tool_choice is not supported"), Say("", echo("right")))
    reply = await model_of(local).reply("Echo", [ECHO], tool_choice="echo")
    assert reply.calls[0].arguments == {"word": "right"}
    assert [request.forced for request in local.requests] == [True, False]


async def test_forcing_fails_after_one_retry(local, model_of):
    local.script(Say("", ("echo", {})), Say("", ("echo", {})))
    with pytest.raises(HubError, match=r"twice failed to call echo properly\. Missing argument"):
        await model_of(local).reply("Echo", [ECHO], tool_choice="echo")
