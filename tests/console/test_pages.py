"""The main action of each page, in Chromium, checked through an MCP client."""

import json
import re

import psutil
import pytest
from playwright.sync_api import expect

from tests.console.browser import MARKUP, part, press
from tests.console.client import answer, calling, listed, notified
from tests.support import until

PLUGINS = ("ums-calc", "ums-readfile", "ums-writefile", "ums-delete", "marked")
MARKED = f'''
    from mcphub import hookimpl, tool

    @tool
    def marked(text: str) -> str:
        """{MARKUP}"""
        return text

    @hookimpl
    def mcphub_tools(settings):
        return [marked]
'''


@pytest.fixture(scope="module")
def shared_hub(module_site):
    module_site.install("marked", MARKED)
    return module_site.serve(*PLUGINS)


@pytest.fixture
def hub(shared_hub):
    shared_hub.site.configure()
    until(lambda: len(shared_hub.tools()) >= 7 and "delete_file" not in shared_hub.tools())
    return shared_hub


@pytest.fixture
def tab(hub, new_tab):
    return new_tab(hub)


def saved(hub):
    return json.loads((hub.site.home / "config.json").read_text())


def ask_first(tab, tool):
    press(part(tab.visit("Tools"), f"Mode of {tool}"), "ask")
    expect(tab.page.get_by_text(f"{tool} now asks first.")).to_be_visible()


def test_the_overview_shows_health_counts_calls_and_copies_the_set_up(hub, tab):
    page = tab.page
    expect(page.get_by_role("row", name="ums-calc")).to_contain_text("ready")
    expect(part(page, "Active permissions")).to_contain_text("Write files")
    expect(part(page, "Active permissions")).not_to_contain_text("Delete files")
    expect(part(page, "What the kernel limits")).to_contain_text("file writes")
    errors = part(page, "Errors a second")
    before = int(re.search(r"(\d+) in all", errors.locator("p span").inner_text())[1])
    hub.error("ums-calc", expression="1/0")
    expect(errors.locator("p span")).to_have_text(f"{before + 1} in all")
    expect(errors).to_contain_text("peak")
    part(page, "Client").select_option(label="Cursor")
    page.get_by_role("button", name="Copy").first.click()
    expect(page.get_by_text("Copied.")).to_be_visible()
    assert (
        page.evaluate("navigator.clipboard.readText()") == f"mcphub connect cursor --url {hub.url}"
    )


def test_a_tool_turned_off_leaves_the_list_and_comes_back(hub, tab):
    page = tab.visit("Tools")
    part(page, "Search tools").fill("CALC")
    expect(page.locator("li.tool")).to_have_count(1)
    with notified(hub) as changed:
        press(part(page, "Enabled"), "off")
        assert changed.wait(60)
    expect(part(page, "Available")).to_contain_text("ums-calc")
    assert "ums-calc" not in listed(hub)
    assert saved(hub)["tools"] == {"ums-calc": "off"}
    press(part(page, "Available"), "on")
    expect(part(page, "Enabled")).to_contain_text("ums-calc")
    assert "ums-calc" in listed(hub)


def test_a_form_tries_a_tool_and_rounds_no_number(tab):
    page = tab.visit("Tools")
    press(part(page, "ums-calc"), "Try")
    part(page, "a").fill("9007199254740993")
    part(page, "b").fill("two")
    page.get_by_role("combobox", name="operation").select_option(label="add")
    press(page, "Run")
    expect(page.locator(".toast.bad")).to_contain_text("b is not valid")
    part(page, "b").fill("2")
    press(page, "Run")
    expect(part(page, "Result")).to_contain_text("9007199254740995")


def test_a_tool_that_asks_can_be_approved_from_its_own_form(hub, tab):
    ask_first(tab, "ums-calc")
    page = tab.page
    press(part(page, "ums-calc"), "Try")
    part(page, "expression").fill("6*7")
    press(page, "Run")
    press(page, "Approve")
    expect(part(page, "Result")).to_contain_text("42")


def test_a_write_waits_for_approval_on_any_page_and_can_be_undone(hub, tab):
    file = hub.site.root / "plan.txt"
    file.write_text("Friday\n")
    ask_first(tab, "ums-writefile")
    page = tab.visit("Logs")
    denied = calling(hub, "ums-writefile", path="plan.txt", data="Sunday\n")
    press(page, "Deny")
    assert "declined" in denied.result(60).content[0].text

    approved = calling(hub, "ums-writefile", path="plan.txt", data="Monday\n")
    expect(page.locator(".approval .added")).to_have_text("+Monday")
    expect(page).to_have_title("(1) Logs · mcphub")
    assert file.read_text() == "Friday\n"
    press(page, "Approve")
    change = approved.result(60).structured_content["change"]
    assert answer(hub, "ums-readfile", path="plan.txt") == "Monday\n"

    row = part(tab.visit("Changes"), f"Change {change}")
    row.locator("summary").click()
    expect(row.locator(".removed")).to_have_text("-Friday")
    press(row, "Undo")
    expect(row).to_contain_text("undone by")
    expect(row.locator("summary")).to_be_focused()
    assert answer(hub, "ums-readfile", path="plan.txt") == "Friday\n"


def test_nobody_is_asked_once_the_console_is_closed(hub, tab):
    ask_first(tab, "ums-calc")
    hub.site.configure(tools={"ums-calc": "ask"}, limits={"approvalSeconds": 0.1})
    until(
        lambda: (
            hub.http("GET", "/api/settings", token=hub.admin_token)[2]["settings"]["limits"][
                "approvalSeconds"
            ]
            < 1
        )
    )
    assert "Nobody approved" in hub.error("ums-calc", expression="1")
    tab.page.close()
    until(lambda: "no console is open" in hub.error("ums-calc", expression="1"))


def test_an_undo_that_would_lose_later_work_is_refused(hub, tab):
    page = tab.visit("Changes")
    change = hub.call("ums-writefile", path="later.txt", data="tool\n")["change"]
    (hub.site.root / "later.txt").write_text("by hand\n")
    press(part(page, f"Change {change}"), "Undo")
    expect(page.locator(".toast.bad")).to_contain_text("later.txt")
    assert (hub.site.root / "later.txt").read_text() == "by hand\n"


def test_older_changes_are_a_page_away(hub, tab):
    changes = [hub.call("ums-writefile", path="n.txt", data=str(n))["change"] for n in range(51)]
    page = tab.visit("Changes")
    expect(page.locator("li.change")).to_have_count(50)
    press(page, "Older")
    expect(page.locator("li.change").first).to_have_accessible_name(f"Change {changes[0]}")
    press(page, "Newer")
    expect(page.locator("li.change").first).to_have_accessible_name(f"Change {changes[-1]}")


def test_a_permission_brings_its_tools(hub, tab):
    page = tab.visit("Permissions")
    row = page.get_by_role("listitem").filter(has_text="allowDeleteFiles")
    expect(row).to_contain_text("delete_file")
    row.get_by_role("checkbox").check()
    expect(page.get_by_text("Delete files: allowed.")).to_be_visible()
    until(lambda: "delete_file" in listed(hub))


def test_roots_are_checked_as_typed_and_hold_at_once(hub, tab, tmp_path):
    (tmp_path / "a.txt").write_text("outside")
    page = tab.visit("Sandbox")
    for typed, verdict in [
        (tmp_path / "none", "There is no folder"),
        (tmp_path / "a.txt", "is a file"),
        (hub.site.home, "overlaps the hub's home"),
        (hub.site.root, "is a root already"),
        ("docs", "Give the whole path"),
        (tmp_path, "Tools will reach"),
    ]:
        part(page, "Folder to add").fill(str(typed))
        expect(page.locator(".verdict")).to_contain_text(verdict)
    page.locator("form").get_by_label("Read-only").check()
    press(page, "Add root")
    expect(part(page, str(tmp_path)).get_by_role("checkbox")).to_be_checked()
    assert answer(hub, "ums-readfile", path=str(tmp_path / "a.txt")) == "outside"
    assert "read-only" in answer(hub, "ums-writefile", path=str(tmp_path / "a.txt"), data="")
    part(page, str(tmp_path)).get_by_role("button").click()
    expect(part(page, str(tmp_path))).to_have_count(0)
    assert hub.error("ums-readfile", path=str(tmp_path / "a.txt"))


def test_patterns_add_to_the_built_in_ones_and_can_lift_one(hub, tab):
    for name in (".env", "talk.key", "pay.txt", "signed.txt"):
        (hub.site.root / name).write_text("text")
    page = tab.visit("Sandbox")
    expect(part(page, "Hidden paths").get_by_text(".env", exact=True)).to_be_visible()
    for kind, pattern in [("hidden", "pay.*"), ("hidden", "!*.key"), ("protected", "signed.*")]:
        part(page, f"Add to {kind} paths").fill(pattern)
        page.keyboard.press("Enter")
        expect(part(page, f"Remove {pattern}")).to_be_visible()
    assert saved(hub)["hiddenPaths"] == ["pay.*", "!*.key"]
    assert "hiddenPaths" in answer(hub, "ums-readfile", path="pay.txt")
    assert "hiddenPaths" in answer(hub, "ums-readfile", path=".env")
    assert answer(hub, "ums-readfile", path="talk.key") == "text"
    assert "protectedPaths" in answer(hub, "ums-writefile", path="signed.txt", data="")
    press(page, "Remove pay.*")
    expect(part(page, "Remove pay.*")).to_have_count(0)
    assert answer(hub, "ums-readfile", path="pay.txt") == "text"


def test_the_log_is_live_and_can_be_filtered_paused_exported_and_cleared(hub, tab):
    page = tab.visit("Logs")
    lines = page.get_by_role("log")
    part(page, "Filter").fill("logged-")
    hub.error("ums-readfile", path="logged-1")
    expect(lines.locator("time")).to_have_count(1)
    press(page, "Pause")
    hub.error("ums-readfile", path="logged-2")
    hub.error("ums-calc", expression="1/0")
    page.wait_for_timeout(1200)  # Longer than the page waits between looks.
    expect(lines).not_to_contain_text("logged-2")
    press(page, "Resume")
    expect(lines).to_contain_text("logged-2")
    with page.expect_download() as download:
        press(page, "Export")
    events = map(json.loads, download.value.path().read_text().splitlines())
    assert [event["paths"] for event in events] == [["logged-1"], ["logged-2"]]
    press(page, "Clear")
    expect(lines).to_contain_text("Nothing yet")


def test_selected_log_lines_stay_while_new_ones_come(hub, tab):
    page = tab.visit("Logs")
    hub.error("ums-readfile", path="selected-1")
    page.get_by_role("log").get_by_text("selected-1").select_text()
    hub.error("ums-readfile", path="selected-2")
    for _ in range(2):  # The page has dealt with one answer when it asks again.
        page.wait_for_event("response", lambda response: "/api/logs" in response.url)
    assert "selected-1" in page.evaluate("getSelection().toString()")
    page.evaluate("getSelection().empty()")
    expect(page.get_by_role("log")).to_contain_text("selected-2")


def test_warnings_show_and_a_broken_settings_file_is_left_alone(hub, tab):
    hub.site.configure(sandboxRoots=[str(hub.site.folder / "gone")])
    expect(tab.page.locator(".overview .notice")).to_contain_text("gone does not exist")
    page, file = tab.visit("Permissions"), hub.site.home / "config.json"
    file.write_text('{"half": ')
    expect(page.locator(".banners")).to_contain_text("is not valid JSON")
    page.get_by_role("checkbox", name="Delete files").click()
    expect(page.locator(".toast.bad")).to_contain_text("is not valid JSON")
    expect(page.get_by_role("checkbox", name="Delete files")).not_to_be_checked()
    assert file.read_text() == '{"half": '
    hub.site.configure()
    expect(page.locator(".banners")).to_be_hidden()


def test_a_setting_is_saved_beside_an_edit_made_by_hand(hub, tab):
    page = tab.visit("Configuration")
    part(page, "Characters in a result").fill("5")
    press(part(page, "Limits"), "Save")
    expect(page.locator(".toast.bad")).to_contain_text("resultCharacters")
    part(page, "Characters in a result").fill("1000")
    file = hub.site.home / "config.json"
    file.write_text(file.read_text().replace("{", '{ // mine\n"limits": {"callSeconds": 77},', 1))
    expect(part(page, "Seconds for a call")).to_have_value("77")
    press(part(page, "Limits"), "Save")
    expect(page.get_by_text("Saved.", exact=True)).to_be_visible()
    assert "// mine" in file.read_text()
    assert re.search(r'"callSeconds": 77,\s*"resultCharacters": 1000\s*}', file.read_text())
    (hub.site.root / "long.txt").write_text("line\n" * 1000)
    assert len(answer(hub, "ums-readfile", path="long.txt")) <= 1000


def test_what_is_typed_during_a_save_stays(tab):
    page, held = tab.visit("Configuration"), []
    page.route("**/api/settings", lambda route: held.append(route))
    part(page, "Days to keep").fill("4")
    press(part(page, "Journal"), "Save")
    part(page, "Days to keep").fill("45")
    until(lambda: page.title() and held)[0].continue_()
    expect(page.get_by_text("Saved.", exact=True)).to_be_visible()
    expect(part(page, "Days to keep")).to_have_value("45")


def test_a_new_address_says_that_it_needs_a_restart(tab):
    page = tab.visit("Configuration")
    expect(part(page, "Port")).to_be_disabled()
    page.get_by_role("textbox", name="Address").fill("localhost")
    page.keyboard.press("Enter")
    expect(page.get_by_text("Restart 'mcphub serve' to use the new address.")).to_be_visible()


def test_a_client_gets_a_token_once_and_loses_it(hub, tab):
    page = tab.visit("Configuration")
    part(page, "New client's name").fill("editor")
    press(page, "Add client")
    token = page.get_by_role("dialog").locator("pre").inner_text()
    page.keyboard.press("Escape")
    press(part(page, "Client editor"), "Edit")
    page.get_by_role("textbox", name="Tools").fill("ums-c*, marked")
    page.keyboard.press("Enter")
    expect(page.get_by_role("listitem", name="Client editor")).to_contain_text("ums-c*, marked")
    assert listed(hub, token) == ["marked", "ums-calc"]
    assert token not in page.content()
    press(page.get_by_role("listitem", name="Client editor"), "Remove")
    press(page.get_by_role("dialog"), "Remove")
    expect(part(page, "Client editor")).to_have_count(0)
    assert hub.http("POST", "/mcp", {}, token=token)[0] == 401


def test_stopping_ends_the_workers_and_starting_brings_them_back(hub, tab):
    page, process = tab.page, psutil.Process(hub.process.pid)
    workers = process.children(recursive=True)
    assert workers
    press(page, "Stop")
    expect(page.locator(".state")).to_have_text("Stopped")
    assert listed(hub) == []
    assert "stopped" in answer(hub, "ums-calc", expression="6*7")
    until(lambda: not any(worker.is_running() for worker in workers))
    page.reload()
    expect(tab.visit("Tools").get_by_text("No tools")).to_be_visible()
    press(page, "Start")
    expect(part(page, "Enabled")).to_contain_text("ums-calc")
    expect(page.locator(".state")).to_have_text("Running")
    assert "42" in answer(hub, "ums-calc", expression="6*7")


def test_markup_in_names_descriptions_results_and_the_log_stays_text(hub, tab):
    page = tab.visit("Tools")
    expect(part(page, "marked")).to_contain_text(MARKUP)
    press(part(page, "marked"), "Try")
    part(page, "text *").fill(MARKUP)
    press(page, "Run")
    expect(part(page, "Result")).to_have_text(MARKUP)
    page.keyboard.press("Escape")
    change = hub.call("ums-writefile", path=f"{MARKUP}\u202etxt.sh", data=MARKUP)["change"]
    row = part(tab.visit("Changes"), f"Change {change}")
    row.locator("summary").click()
    expect(row.locator("summary")).to_contain_text(f"{MARKUP}\\u{{202e}}txt.sh")
    expect(row.locator(".added")).to_contain_text(MARKUP)
    expect(tab.visit("Logs").get_by_role("log")).to_contain_text(MARKUP)
    assert page.locator("main img").count() == 0


def test_every_page_fits_a_narrow_window_and_is_reached_by_keyboard(tab):
    page = tab.page
    page.set_viewport_size({"width": 340, "height": 700})
    for title in page.locator("nav a span").all_text_contents()[1:]:
        page.get_by_role("button", name="Menu").focus()
        for key in ("Enter", "Tab", "Enter"):
            page.keyboard.press(key)
        expect(page.get_by_role("heading", level=1)).to_have_text(title)
        expect(page.locator(".page > :visible").first).to_be_visible()
        expect(page.get_by_text("could not be loaded")).to_have_count(0)
        assert page.locator("main").evaluate("main => main.scrollWidth - main.clientWidth") == 0


def test_the_theme_and_the_collapsed_sidebar_are_remembered(tab):
    page = tab.page

    def background():
        return page.evaluate("getComputedStyle(document.body).backgroundColor")

    light = background()
    for name in ("Theme: auto", "Theme: light", "Collapse"):
        press(page, name)
    page.reload()
    expect(page.get_by_role("button", name="Expand")).to_be_visible()
    assert background() != light
