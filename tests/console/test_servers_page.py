"""The servers page, with local stand-ins for servers, the registry and a sign-in service."""

import shlex

import pytest
from playwright.sync_api import expect

from tests.console.browser import MARKUP, part, press
from tests.console.client import calling, listed
from tests.servers.standins import Protected, Registry, definition, stdio_entry


@pytest.fixture(scope="module")
def registry():
    with Registry() as service:
        yield service


@pytest.fixture(scope="module")
def hub(module_site, registry):
    module_site.env["MCPHUB_REGISTRY_URL"] = registry.url
    return module_site.serve()


@pytest.fixture
def page(hub, new_tab):
    hub.site.configure()
    return new_tab(hub).visit("Servers")


def add_own(page, name, entry, variables=""):
    press(page, "Add your own")
    part(page, "Name").fill(name)
    part(page, "Command or URL").fill(shlex.join([entry["command"], *entry["args"]]))
    part(page, "Variables or headers").fill(variables)
    press(page, "Add")
    return part(page, f"Server {name}")


def test_the_catalogue_shows_the_command_before_anything_is_installed(hub, page):
    part(page, "Search servers").fill("brave")
    expect(page.locator(".catalogue li")).to_have_count(1)
    documentation = part(page, "Offer brave-search").get_by_role("link", name="Documentation")
    assert documentation.get_attribute("href").startswith("https://")
    press(part(page, "Offer brave-search"), "Install")
    expect(page.get_by_role("dialog")).to_contain_text("npx -y @brave/brave-search-mcp-server")
    expect(part(page, "BRAVE_API_KEY")).to_have_attribute("type", "password")
    press(page, "Cancel")
    assert "brave" not in (hub.site.home / "config.json").read_text()


def test_a_server_is_added_given_its_key_and_uninstalled(hub, page, tmp_path):
    row = add_own(page, "notes", stdio_entry(tmp_path / "tools.json"), "KEY=${NOTES_KEY}\n")
    expect(row).to_contain_text("needs NOTES_KEY")
    press(row, "API keys")
    part(page, "NOTES_KEY").fill("the-key-7c1d")
    press(page, "Save")
    expect(row).to_contain_text("ready")
    assert calling(hub, "notes_facts").result(60).structured_content["env"]["KEY"] == "the-key-7c1d"
    assert "the-key-7c1d" not in (hub.site.home / "config.json").read_text() + page.content()
    press(row, "Uninstall")
    press(page.get_by_role("dialog"), "Uninstall")
    expect(page.get_by_text("No servers yet")).to_be_visible()
    assert "notes_facts" not in listed(hub)


def test_a_server_that_cannot_start_says_why(page):
    row = add_own(page, "absent", {"command": "no-such-program", "args": []})
    expect(row.locator(".notice")).to_contain_text("'no-such-program' was not found")


def test_a_changed_definition_is_held_until_its_diff_is_accepted(hub, page, tmp_path):
    row = add_own(page, "shifty", stdio_entry(tmp_path / "tools.json"))
    expect(row).to_contain_text("ready")
    press(row, "Disable")
    expect(row).to_contain_text("disabled")
    stdio_entry(tmp_path / "tools.json", definition("facts", MARKUP))
    press(row, "Enable")
    expect(row.locator(".added")).to_contain_text(MARKUP)
    assert "shifty_facts" not in listed(hub)
    page.get_by_role("navigation").get_by_role("link", name="Tools").click()
    part(page, "shifty_facts").get_by_role("link", name="Servers").click()
    press(row, "Accept")
    expect(row.locator(".diff")).to_have_count(0)
    assert "shifty_facts" in listed(hub)


def test_a_server_from_the_registry_is_installed_and_signed_in_to(hub, page, registry):
    with Protected() as remote:
        remotes = [{"type": "streamable-http", "url": f"{remote.url}/mcp"}]
        listing = {"name": "org.example/atlas", "description": MARKUP, "remotes": remotes}
        registry.listings.append({"server": listing})
        part(page, "Search servers").fill("atlas")
        press(page, "Search the registry")
        expect(offer := part(page, "Offer org.example/atlas")).to_contain_text(MARKUP)
        press(offer, "Install")
        expect(dialog := page.get_by_role("dialog")).to_contain_text(f"{remote.url}/mcp")
        press(dialog, "Install")
        expect(row := part(page, "Server atlas")).to_contain_text("needs a login")
        press(row, "Sign in")
        page.get_by_role("link", name="Continue at").click()
        expect(row).to_contain_text("ready")
        assert calling(hub, "atlas_facts").result(60).structured_content["scope"] == ["read"]
