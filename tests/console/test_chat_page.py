"""The chat page, with a stand-in for the model."""

import json
import threading

import pytest
from playwright.sync_api import expect

from mcphub.console.markdown import parse
from tests.chat.standins import Fail, Say, StandIn
from tests.console.browser import MARKUP, part, press
from tests.console.client import answer
from tests.servers.entries import scripted, serve
from tests.support import until


@pytest.fixture(scope="module")
def model():
    with StandIn() as stand_in:
        yield stand_in


@pytest.fixture(scope="module")
def hub(module_site):
    return module_site.serve("ums-readfile", "ums-writefile")


@pytest.fixture
def tab(hub, model, new_tab):
    hub.site.configure(llm=model.llm)
    tab = new_tab(hub)
    tab.visit("Chat")
    return tab


def say(page, text):
    part(page, "Message").fill(text)
    page.keyboard.press("Enter")


def test_a_model_is_chosen_then_its_change_is_made_and_undone(hub, model, new_tab):
    hub.site.configure()
    tab = new_tab(hub)
    page = tab.visit("Chat")
    page.get_by_role("link", name="Choose a model").click()
    page.get_by_role("combobox", name="Provider").select_option("openai-compatible")
    part(page, "Model").fill(model.llm["model"])
    part(page, "Base URL").fill(model.llm["baseUrl"])
    page.keyboard.press("Enter")
    expect(page.get_by_text("Set to use")).to_be_visible()

    (hub.site.root / "a.txt").write_text("old")
    model.script(Say("", ("ums-writefile", {"path": "a.txt", "data": "new"})), Say("**Done**"))
    say(tab.visit("Chat"), "Renew a.txt")
    expect(page.locator(".reply strong")).to_have_text("Done")
    expect(page.locator(".call")).to_contain_text("change c")
    assert answer(hub, "ums-readfile", path="a.txt") == "new"
    assert "Renew a.txt" in hub.site.run("chat", "--list").stdout

    page.reload()
    press(page, "Renew a.txt")
    press(page, "Undo last changes")
    expect(page.locator(".call")).to_contain_text("undone")
    assert answer(hub, "ums-readfile", path="a.txt") == "old"
    press(page, "Delete Renew a.txt")
    press(page, "Delete")
    expect(page.get_by_text("What shall we do?")).to_be_visible()


def test_a_chat_from_the_terminal_goes_on_in_the_console(hub, tab, model):
    model.script(Say("Noted."), Say("It was teal."))
    assert "Noted." in hub.site.run("chat", "Remember teal", only=["ums-readfile"]).stdout
    page = tab.page
    page.reload()
    press(page, "Remember teal")
    expect(page.locator(".reply")).to_have_text("Noted.")
    say(page, "Which was it?")
    expect(page.locator(".reply").last).to_have_text("It was teal.")
    assert model.requests[-1].said == ["Remember teal", "Which was it?"]


def test_a_reply_streams_while_another_page_is_open_and_stays_inert(tab, model):
    hold = threading.Event()
    rest = f"{MARKUP} ![picture](https://example.invalid/p.png) [run](javascript:alert(1)) end"
    model.script(Say(f"Begun. {rest}", hold=hold))
    page = tab.page
    say(page, MARKUP)
    expect(page.locator(".reply")).to_have_text("Begun.")
    tab.visit("Logs")
    hold.set()
    tab.visit("Chat")
    expect(page.locator(".reply")).to_have_text(
        f"Begun. {MARKUP} picture [run](javascript:alert(1)) end"
    )
    expect(page.locator(".reply a")).to_have_attribute("href", "https://example.invalid/p.png")
    expect(page.locator(".said")).to_have_text(MARKUP)
    assert page.locator("main img").count() == 0


def test_a_chat_goes_on_after_a_stop_and_after_a_failure(tab, model):
    hold, page = threading.Event(), tab.page
    model.script(Say("Begun. And more", hold=hold), Fail(400, "No such luck"), Say("Again."))
    say(page, "one")
    expect(page.locator(".reply")).to_have_text("Begun.")
    press(page.locator(".composer"), "Stop")
    expect(page.get_by_role("button", name="Send")).to_be_visible()
    hold.set()
    say(page, "two")
    expect(page.locator(".notice.bad")).to_contain_text("No such luck")
    say(page, "three")
    expect(page.locator(".reply").last).to_have_text("Again.")
    assert model.requests[-1].said == ["one", "two", "three"]


def test_a_saved_operation_is_previewed_run_and_undone(hub, tab):
    arguments = {"path": "greeting.txt", "data": {"$from": "inputs.word"}}
    steps = [{"id": "write", "tool": "ums-writefile", "args": arguments}]
    (folder := hub.site.home / "operations").mkdir()
    (folder / "greet.json").write_text(json.dumps({"inputs": {"word": {}}, "steps": steps}))
    (folder / "damaged.json").write_text("{")
    page, file = tab.page, hub.site.root / "greeting.txt"
    page.reload()
    press(page, "greet")
    part(page, "word *").fill("hello")
    press(page, "Preview")
    expect(page.locator(".added")).to_contain_text("+hello")
    assert not file.exists()
    press(page, "Run")
    expect(part(page, "Result")).to_contain_text("Done, as change")
    assert answer(hub, "ums-readfile", path="greeting.txt") == "hello"
    press(page, "Undo")
    expect(part(page, "Result")).to_contain_text("is undone")
    assert not file.exists()


@pytest.mark.parametrize(
    ("text", "tree"),
    [
        ("3. a", [["ol", {"start": 3}, ["li", {}, "a"]]]),
        ("```js\n<b>\n```", [["pre", {}, "<b>\n"]]),
        ("<script>1</script>", [["p", {}, "<script>1</script>"]]),
        ("[a](/api/stop) [b](//example.com)", [["p", {}, "a", " ", "b"]]),
        ("![a](data:image/png;base64,AA)", [["p", {}, "a"]]),
    ],
)
def test_markdown_becomes_harmless_elements(text, tree):
    assert parse(text) == tree


def test_a_message_sent_while_another_chat_loads_stays_in_its_own(tab, model):
    hold, page, held = threading.Event(), tab.page, []
    model.script(Say("Earlier."), Say("Begun. And more", hold=hold))
    say(page, "An earlier chat")
    expect(page.get_by_role("button", name="An earlier chat", exact=True)).to_be_visible()
    press(page, "New chat")
    page.route("**/api/chats/messages?*", lambda route: held.append(route))
    press(page, "An earlier chat")
    say(page, "A later chat")
    expect(page.locator(".reply")).to_have_text("Begun.")
    until(lambda: page.title() and held)[0].continue_()
    expect(page.get_by_text("The model is still working")).to_be_visible()
    hold.set()
    expect(page.locator(".reply")).to_have_text("Begun. And more")


def test_an_operation_shows_a_servers_own_plan_and_what_could_not_be_undone(site, new_tab):
    planned = {"content": [], "structuredContent": {"plan": ["Pack", "Travel"]}}
    steps = [
        {"id": "trip", "tool": "s_raw", "args": {"result": f'"result": {json.dumps(planned)}'}},
        {"tool": "s_crash"},
    ]
    (folder := site.home / "operations").mkdir()
    (folder / "travel.json").write_text(json.dumps({"steps": steps}))
    page = new_tab(serve(site, {"s": scripted(site)})).visit("Chat")
    press(page, "travel")
    press(page, "Run")
    expect(part(page, "Result")).to_contain_text("cannot be undone: trip")
    expect(part(page, "Result")).to_contain_text("Pack")
