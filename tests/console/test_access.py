"""Who gets in to the console, and what never comes out of it."""

import json
import re

import pytest
from playwright.sync_api import expect

from tests.console.browser import part, press
from tests.support import until

SECRETS = {
    "env": "env-Secret-4f9a1c",
    "header": "header-Secret-77b2e0",
    "url": "url-Secret-5d31aa",
    "argument": "argument-Secret-90cd12",
    "plugin": "plugin-Secret-1b6e43",
    "address": "address-Secret-3e81d7",
    "model": "model-Secret-c08f55",
}
READS = ["state", "settings", "servers", "connect", "tools", "logs", "changes", "approvals"]


@pytest.fixture(scope="module")
def hub(module_site):
    local = {"command": "none", "args": ["--api-key", SECRETS["argument"]]}
    remote = {"url": f"https://example.invalid/mcp?key={SECRETS['url']}"}
    module_site.configure(
        mcpServers={
            "local": {**local, "env": {"PLAIN": SECRETS["env"]}, "disabled": True},
            "remote": {**remote, "headers": {"X-Id": SECRETS["header"]}, "disabled": True},
        },
        plugins={"ums-calc": {"apiKey": SECRETS["plugin"]}},
    )
    return module_site.serve("ums-calc", options=["--deny=allowWriteFiles"])


def admin(hub, path, body=None, **options):
    method = "GET" if body is None else "POST"
    return hub.http(method, f"/api/{path}", body, token=hub.admin_token, **options)


@pytest.mark.parametrize("route", ["GET state", "GET live", "POST stop", "GET unknown"])
def test_the_api_takes_only_the_admin_token(hub, route):
    method, path = route.split()
    for token in ("", "wrong", hub.token):
        assert hub.http(method, f"/api/{path}?token={hub.admin_token}", token=token)[0] == 401
    assert hub.tools() == ["ums-calc"]


def test_another_site_is_refused_even_with_the_token(hub):
    for headers in ({"Origin": "http://127.0.0.1:1"}, {"Origin": "null"}, {"Host": "a.example"}):
        assert admin(hub, "stop", {}, headers=headers)[0] == 403
    assert hub.tools() == ["ums-calc"]


def test_the_page_is_public_but_locked_down(hub):
    status, headers, text = hub.http("GET", "/", token="")
    policy = headers["Content-Security-Policy"]
    assert status == 200 and "<title>mcphub" in text
    assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy
    assert "unsafe" not in policy
    assert headers["Referrer-Policy"] == "no-referrer"
    assert hub.http("GET", "/static/../app.py", token="")[0] == 401
    assert hub.http("GET", "/static/../app.py")[0] == 404


def test_no_stored_secret_is_sent_back(hub):
    address = f"https://me:{SECRETS['address']}@example.invalid/v1?key={SECRETS['address']}"
    model = {"llm": {"provider": "openai", "baseUrl": address}, "key": SECRETS["model"]}
    assert admin(hub, "settings/model", model)[0] == 200
    answers = {path: admin(hub, path) for path in READS}
    assert {status for status, _, _ in answers.values()} == {200}
    assert len(answers["servers"][2]) == 2 and answers["settings"][2]["model"]["hasKey"]
    text = json.dumps([body for _, _, body in answers.values()])
    assert [s for s in (*SECRETS.values(), hub.token, hub.admin_token) if s in text] == []
    edited = answers["settings"][2]["model"]["llm"]["baseUrl"].replace("v1", "v2")
    assert admin(hub, "settings/model", {"llm": {"baseUrl": edited}})[0] == 400
    assert address in (hub.site.home / "config.json").read_text()


def test_a_model_key_never_passes_to_another_service(hub):
    def has_key(llm, key=None):
        assert admin(hub, "settings/model", {"llm": llm, "key": key})[0] == 200
        return admin(hub, "settings")[2]["model"]["hasKey"]

    assert has_key({"provider": "openai"}, "key")
    assert has_key({"model": "another"})
    assert not has_key({"provider": "deepseek"})
    assert has_key({}, "key")
    assert not has_key({"baseUrl": "https://example.invalid/v1"})


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b"{", "not valid"),
        ({"edits": [{"keys": [], "value": 1}]}, "length >= 1"),
        ({"edits": [{"keys": ["limits", "callSeconds"], "value": -1}]}, "limits.callSeconds"),
        ({"edits": [{"keys": ["host", "inner"], "value": 1}]}, "host"),
        ({"edits": [{"keys": ["mcpServers"], "value": None}]}, "does not edit"),
        ({"edits": [{"keys": ["permissions", "allowWriteFiles"], "value": True}]}, "An option"),
        ({"edits": [{"keys": ["hiddenPaths"], "value": [], "was": ["x"]}]}, "edited elsewhere"),
    ],
)
def test_a_bad_edit_names_its_cause_and_changes_nothing(hub, body, cause):
    before = (hub.site.home / "config.json").read_text()
    status, _, answer = admin(hub, "settings", body)
    assert status == 400 and cause in answer["error"]["message"]
    assert (hub.site.home / "config.json").read_text() == before


def test_the_printed_link_signs_in_and_its_token_goes_nowhere_else(hub, new_tab):
    tab = new_tab(hub, signed_in=False)
    page = tab.page
    page.goto(re.search(r"Console +(\S+)", hub.output)[1])
    tab.visit("Logs")
    assert page.url == f"{hub.url}/#/logs"
    assert page.context.cookies() == []
    for request in tab.requests:
        sent = {k: v for k, v in request.all_headers().items() if k != "authorization"}
        assert hub.admin_token not in request.url.partition("#")[0] + str(sent)
    assert hub.site.log("started") and hub.admin_token not in json.dumps(hub.site.log())


def test_a_typed_token_signs_in_until_signing_out(hub, new_tab):
    page = new_tab(hub, signed_in=False).page
    page.goto(hub.url)
    press(page, "Copy")
    expect(page.get_by_text("Copied.")).to_be_visible()
    part(page, "Admin token").fill(hub.token)
    press(page, "Sign in")
    expect(page.get_by_role("alert")).to_contain_text("not valid")
    part(page, "Admin token").fill(f" {hub.admin_token} ")
    page.get_by_label("Stay signed in").check()
    press(page, "Sign in")
    expect(page.locator(".state")).to_have_text("Running")
    second = new_tab(hub, signed_in=False).page
    second.goto(hub.url)
    press(second, "Sign out")
    expect(part(second, "Admin token")).to_be_visible()


def test_open_passes_a_one_time_link_and_a_new_token_signs_everyone_out(site, new_tab):
    record, program = site.folder / "link", site.folder / "browser"
    program.write_text(f'#!/bin/sh\nprintf %s "$1" > "{record}"\n')
    program.chmod(0o755)
    site.env["BROWSER"] = str(program)
    hub = site.serve("ums-calc", options=["--open"])
    link = until(lambda: record.exists() and record.read_text())
    assert hub.admin_token not in link
    opened, late = (new_tab(hub, signed_in=False).page for _ in range(2))
    opened.goto(link)
    expect(opened.get_by_text("0 in all").first).to_be_visible()
    late.goto(link)
    expect(late.get_by_role("alert")).to_contain_text("not valid")

    printed = new_tab(hub).page
    new = site.run("token", "--admin", "--new").stdout.strip()
    for page in (opened, printed):
        expect(part(page, "Admin token")).to_be_visible()

    printed.goto(f"{hub.url}/#token={new}")
    expect(printed.get_by_text("0 in all").first).to_be_visible()
    hub.process.terminate()
    assert hub.process.wait(20) == 0
    expect(printed.locator(".state")).to_have_text("Disconnected")
    site.start(site.command("serve", f"--port={hub.url.rpartition(':')[2]}", only=["ums-calc"]))
    expect(printed.locator(".state")).to_have_text("Running")


def test_a_plugin_that_runs_alone_has_no_console(site):
    alone = site.start(site.command("--port=0", program="ums-calc"))
    assert "Console" not in alone.output
    assert alone.http("GET", "/", token="")[0] == 401
    assert alone.http("GET", "/api/state", token=alone.admin_token)[0] == 401
