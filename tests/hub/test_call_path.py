"""Lookup, switches, permissions, validation, limits and the log."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support import fixture_plugin, until

PLUGINS = ("unruly", "ums-readfile", "ums-writefile", "ums-delete")


@pytest.fixture(scope="module")
def hub(module_site):
    module_site.install("unruly", fixture_plugin("unruly"))
    module_site.configure(
        tools={"h*": "off", "history": "on"},
        limits={"resultCharacters": 1000, "callsInFlight": 2},
    )
    return module_site.serve(*PLUGINS)


def test_an_unknown_tool_is_a_protocol_error_with_a_suggestion(hub):
    error = hub.rpc("tools/call", {"name": "ums-readfiles"})["error"]
    assert error["code"] == -32602
    assert "Did you mean 'ums-readfile'?" in error["message"]


def test_an_unavailable_tool_is_not_listed_and_names_its_setting(hub):
    assert not {"hang", "delete_file"} & set(hub.tools())
    assert "history" in hub.tools()
    assert 'Set tools.h* to "on"' in hub.error("hang")
    assert "permissions.allowDeleteFiles" in hub.error("delete_file", path="a")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (
            {"path": "a", "data": "x", "dryRun": True},
            "Unknown argument 'dryRun'. Did you mean 'dry_run'?",
        ),
        ({"path": "a"}, "Missing argument 'data'."),
        ({"path": "a", "data": 5}, "Argument 'data' must be a string, not 5."),
        ({"path": "a", "data": None}, "Argument 'data' must be a string, not null."),
    ],
)
def test_bad_arguments_say_what_to_change_and_write_nothing(hub, arguments, message):
    assert message in hub.error("ums-writefile", **arguments)
    assert not (hub.site.root / "a").exists()


def test_a_list_sent_as_json_text_is_a_list_and_text_stays_text(hub):
    assert hub.call("echo", text="[1]", items="[1, 2]") == {"text": "[1]", "items": [1, 2]}
    assert "must be a whole number" in hub.error("echo", items='["a"]')


def test_null_stands_for_an_optional_argument_left_out(hub):
    assert hub.call("echo", text=None) == {"text": "", "items": None}


def test_whole_numbers_keep_their_digits_and_their_type(hub):
    assert hub.call("echo", items=[2**80])["items"] == [2**80]
    assert hub.call("flood", size=3.0) == "xxx"


def test_a_result_past_the_limit_is_cut_and_says_so(hub):
    text, note = hub.result("flood", size=100_000)["content"]
    assert text["text"] == "x" * 1000
    assert "limits.resultCharacters" in note["text"]


def test_calls_past_the_limit_in_flight_are_refused(hub):
    with ThreadPoolExecutor(2) as pool:
        waiting = [
            pool.submit(until, lambda: not hub.result("slow", seconds=1.5).get("isError"))
            for _ in "ab"
        ]
        refused = until(lambda: (result := hub.result("pid")).get("isError") and result)
        assert "limits.callsInFlight" in refused["content"][0]["text"]
        assert all(each.result() for each in waiting)


def test_each_call_is_logged_without_tokens_or_content(hub):
    change = hub.call("ums-writefile", path="logged.txt", data="the-content")["change"]
    hub.error("edit_file", path="logged.txt", edits=[{"old": "the-contents", "new": ""}])
    hub.call("ums-readfile", path="logged.txt")
    hub.http("GET", f"/?token={hub.token}")

    def calls():
        return [each for each in hub.site.log("call") if each.get("paths") == ["logged.txt"]]

    until(lambda: len(calls()) == 3)
    assert [(each["client"], each["tool"], each["outcome"]) for each in calls()] == [
        ("default", "ums-writefile", "ok"),
        ("default", "edit_file", "error"),
        ("default", "ums-readfile", "ok"),
    ]
    assert calls()[0]["change"] == change
    assert calls()[0]["duration_ms"] > 0
    for text in (json.dumps(hub.site.log()), hub.output):
        assert hub.token not in text
        assert "the-content" not in text
    assert hub.admin_token not in json.dumps(hub.site.log())


def test_a_path_cannot_forge_a_terminal_line(hub):
    hub.error("ums-readfile", path="x\x1b[2J\nforged line")
    until(lambda: "forged line" in hub.output)
    assert "\x1b" not in hub.output
    assert "\nforged" not in hub.output


def test_metrics_count_calls_errors_latency_and_restarts(hub):
    hub.call("steps")
    hub.error("steps", unknown=1)
    lines = hub.http("GET", "/metrics")[2].split("\n")
    assert {
        'mcphub_calls_total{tool="steps"} 2',
        'mcphub_call_errors_total{tool="steps"} 1',
        'mcphub_call_seconds_bucket{tool="steps",le="+Inf"} 2',
        'mcphub_process_restarts_total{source="unruly"} 0',
    } < set(lines)
