"""MCP on standard input and output, on the wire."""

import json
import subprocess

import pytest

from tests.support import fixture_plugin


def call(number, name, **arguments):
    params = {"name": name, "arguments": arguments}
    return {"jsonrpc": "2.0", "id": number, "method": "tools/call", "params": params}


def lines(*messages):
    return "".join(json.dumps(each, ensure_ascii=False) + "\n" for each in messages)


def replies(output):
    return {reply["id"]: reply for reply in map(json.loads, output.splitlines())}


@pytest.fixture
def site(site):
    site.install("unruly", fixture_plugin("unruly"))
    site.configure(limits={"requestMB": 1})
    return site


def test_bad_lines_get_errors_and_the_rest_are_answered_before_it_exits(site):
    large, too_large = (
        call(1, "slow", seconds=0.2, label="x" * 900_000),
        call(2, "echo", text="x" * 2**21),
    )
    text = "\ufeff" + lines(large, too_large) + "\r\nnot json\n" + lines(call(3, "echo")).rstrip()
    done = site.run("stdio", only=["unruly"], input=text)
    found = list(map(json.loads, done.stdout.splitlines()))
    assert done.returncode == 0
    assert sorted(reply["error"]["code"] for reply in found if "error" in reply) == [-32700, -32600]
    assert [reply["id"] for reply in found if "result" in reply] == [3, 1]


def test_text_and_names_are_exact_under_a_locale_that_is_not_utf8(site):
    site.env |= {"LC_ALL": "C", "LANG": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    plugins, name = ["ums-readfile", "ums-writefile"], "Bäcker 中"
    site.run("stdio", only=plugins, input=lines(call(1, "ums-writefile", path=name, data=name)))
    assert (site.root / name).read_text() == name
    done = site.run("stdio", only=plugins, input=lines(call(1, "ums-readfile", path=name)))
    assert replies(done.stdout)[1]["result"]["content"][0]["text"] == name


def test_files_work_as_input_and_output(site):
    (source := site.folder / "in").write_text(
        lines({"jsonrpc": "2.0", "id": 1, "method": "tools/list"})
    )
    with source.open() as stdin, (site.folder / "out").open("w") as stdout:
        command = site.command("--stdio", program="ums-calc")
        subprocess.run(command, stdin=stdin, stdout=stdout, env=site.env, check=True, timeout=60)
    listed = replies((site.folder / "out").read_text())[1]["result"]["tools"]
    assert [tool["name"] for tool in listed] == ["ums-calc"]


def test_a_cancelled_request_gets_no_reply_and_a_change_of_tools_is_told(site):
    command = site.command("stdio", only=["unruly"])
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    with subprocess.Popen(command, env=site.env, **pipes) as hub:

        def exchange(*messages):
            hub.stdin.write(lines(*messages))
            return json.loads(hub.stdout.readline())

        exchange({"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": {}})
        exchange({"jsonrpc": "2.0", "id": 0, "method": "tools/list"})  # Or no list is outdated.
        assert exchange(call(1, "slow", seconds=60), call(2, "pid"))["id"] == 2
        cancel = {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 1}}
        reply = exchange(cancel, call(3, "history"))
        while "cancelled " not in reply["result"]["structuredContent"]["seen"]:
            reply = exchange(call(3, "history"))
        site.configure(tools={"pid": "off"})
        assert exchange()["method"] == "notifications/tools/list_changed"
        assert hub.communicate(timeout=30)[0] == ""
