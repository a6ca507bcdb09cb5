"""The commands that list and call tools, and a plugin's own."""

import json
import re
import resource
import socket
import subprocess

import pexpect
import pytest

from mcphub.cli import COMMANDS, commands
from mcphub.cli.call import parse_arguments
from mcphub.sources.discovery import select
from tests.servers.entries import scripted
from tests.support import fixture_plugin, until


def test_help_names_every_command_and_imports_none(site):
    site.env["PYTHONPROFILEIMPORTTIME"] = "1"
    done = site.run("--help")
    assert all(
        f"\n  {name} " in done.stdout and commands.get_command(None, name) for name in COMMANDS
    )
    assert not re.search(r"\| +(asyncio|msgspec|pluggy)$", done.stderr, re.M)


def test_the_hub_never_imports_a_plugin(site):
    site.env["PYTHONPROFILEIMPORTTIME"] = "1"
    done = site.run("call", "ums-calc", "expression=1", only=["ums-calc"])
    assert "mcphub.hub.calls" in done.stderr
    assert "ums_calc" not in done.stderr


def test_every_default_tool_suits_every_client(site):
    listed = [each for each in json.loads(site.run("tools", "--json").stdout) if each["available"]]
    assert len(listed) > 12
    for tool in listed:
        assert tool["description"] and tool["annotations"]
        schema = json.dumps(tool["inputSchema"])
        assert not {"anyOf", "oneOf", "allOf"} & set(tool["inputSchema"])
        assert "$ref" not in schema.replace("$from", "")
        assert schema.count('"type": "array"') == schema.count('"items":')


def test_tools_says_why_one_is_unavailable(site):
    output = site.run("tools", "--deny=allowReadFiles", only=["ums-calc", "ums-readfile"]).stdout
    assert output.startswith("ums-calc  ")
    assert output.endswith("Start the hub without --deny allowReadFiles.\n")


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (["text=007", "items=[1]"], {"text": "007", "items": [1]}),
        (['{"text": "a=b"}'], {"text": "a=b", "items": None}),
        (["-", "items=[]"], {"text": "piped", "items": []}),
    ],
)
def test_call_takes_pairs_or_json(site, words, expected):
    site.install("unruly", fixture_plugin("unruly"))
    done = site.run("call", "echo", *words, only=["unruly"], input='{"text": "piped"}')
    assert json.loads(done.stdout) == expected


def test_call_prints_text_as_it_is_and_exits_1_on_an_error(site):
    (site.user / "a.txt").write_text("one\ntwo")
    words = ("call", "ums-readfile", "path=a.txt")
    assert site.run(*words, "--root", site.user, only=["ums-readfile"]).stdout == "one\ntwo"
    done = site.run(*words, only=["ums-readfile"])
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr.startswith("Error: a.txt does not exist.")


def test_call_draws_progress_at_a_terminal(site):
    site.install("unruly", fixture_plugin("unruly"))
    program, *words = site.command("call", "steps", only=["unruly"])
    with pexpect.spawn(program, words, env=site.env, encoding="utf-8", timeout=60) as terminal:
        assert "[############------------]  50% half" in terminal.read()


def test_a_plugin_runs_alone_with_its_own_tools_and_undo(site):
    hub = site.start(site.command("--port=0", program="ums-writefile"))
    assert hub.tools() == ["edit_file", "ums-writefile", "undo"]
    names = ["ums-readfile", "ums-calc", "ums-createdir", "ums-listdir", "ums-writefile"]
    assert [plugin.port for plugin in select(names)] == [5001, 5002, 5003, 5004, 5005]


def test_the_summary_says_what_is_running(site):
    site.configure(
        sandboxRoots=[{"path": str(site.root), "readOnly": True}, str(site.folder / "absent")]
    )
    output = site.serve("ums-calc", options=["--allow=allowExec"]).output
    for words in (
        "ums-calc",
        f"{site.root} (read-only)",
        "allowExec",
        "absent does not exist",
        "mcphub connect",
    ):
        assert words in output


def test_a_switch_with_a_plugins_name_covers_its_tools_unless_one_has_that_name(site):
    site.configure(tools={"ums-organize": "off", "move_file": "on", "ums-writefile": "off"})
    tools = json.loads(site.run("tools", "--json", only=["ums-organize", "ums-writefile"]).stdout)
    off = {tool["name"] for tool in tools if not tool["available"]}
    assert off == {"organize_files", "ums-writefile"}


def test_a_misspelt_name_in_the_settings_is_pointed_out(site):
    site.configure(
        tools={"delete_files": "ask", "ums-delete": "ask", "x*": "off"},
        plugins={"ums-fech": {}},
        clients={"cursor": {"tools": ["edit-file"]}},
    )
    said = site.run("call", "ums-calc", "expression=1").stderr.splitlines()
    assert [line.partition("Did you mean ")[2] for line in said] == [
        "'delete_file'?",
        "'ums-fetch'?",
        "'edit_file'?",
    ]
    with subprocess.Popen(site.command("stdio"), env=site.env, stdin=subprocess.PIPE):
        until(lambda: "delete_files" in str(site.log("set_up")))


@pytest.mark.parametrize(
    ("schema", "typed", "value"),
    [
        ({"anyOf": [{"type": "string"}, {"type": "null"}]}, "12345", "12345"),
        ({"type": ["string", "null"]}, "1.10", "1.10"),
        ({"enum": ["1", "2"]}, "1", "1"),
        ({"anyOf": [{"type": "boolean"}, {"type": "null"}]}, "True", True),
        ({"anyOf": [{"type": "integer"}, {"type": "string"}]}, "404", 404),
        ({"anyOf": [{"type": "string"}, {"$ref": "#/$defs/place"}]}, '{"a": 1}', {"a": 1}),
        ({"anyOf": 5, "type": [[]]}, "1", 1),
    ],
)
def test_a_value_stays_text_however_its_schema_says_text(schema, typed, value):
    assert parse_arguments([f"key={typed}"], {"key": schema}) == {"key": value}


def test_a_servers_prompts_and_resources_are_not_taken_for_misspelt_tools(site):
    names = ["s_greet", "s_resources", "s_cuont"]
    site.configure(mcpServers={"s": scripted(site)}, tools=dict.fromkeys(names, "ask"))
    said = re.findall(r"names (\w+), which is not here", site.run("tools").stderr)
    assert said == ["s_cuont"]


def test_a_file_that_cannot_be_written_is_one_line(site):
    site.run("token")
    before = (site.home / "config.json").read_text()
    done = site.run(
        "token", "cursor", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1, 1))
    )
    assert done.returncode == 1
    assert done.stderr == f"Error: {site.home}/config.json: File too large.\n"
    assert (site.home / "config.json").read_text() == before


@pytest.mark.parametrize(("host", "said"), [("127.0.0.1", "is in use"), ("é..", "Check host")])
def test_doctor_tells_a_busy_port_from_a_wrong_host(site, host, said):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        site.configure(host=host, serverPort=taken.getsockname()[1])
        assert said in site.run("doctor", only=["ums-calc"]).stdout


def test_a_tilde_that_no_shell_expanded_is_the_users_folder(site):
    (site.user / "a.txt").write_text("found")
    (site.user / "other.json").write_text("{}")
    options = "--root=~", "--config=~/other.json"
    done = site.run("call", "ums-readfile", "path=a.txt", *options, only=["ums-readfile"])
    assert done.stdout == "found"
    site.run("connect", "cursor", "--file=~/client.json")
    assert "stdio" in (site.user / "client.json").read_text()


def test_a_misspelt_command_gets_a_suggestion(site):
    assert "'serve'" in site.run("sevre").stderr


def test_tools_shows_one_tools_arguments(site):
    done = site.run("tools", "organize_files", "--deny=allowRenameFiles", only=["ums-organize"])
    said = " ".join(done.stdout.split())
    assert "[extension | date | modified; required]" in said
    assert "move_file" not in said
    assert "needs allowRenameFiles" in done.stderr


def test_a_plugin_alone_says_why_its_tool_is_unavailable(site):
    output = site.start(site.command("--port=0", program="ums-delete")).output
    assert "delete_file needs allowDeleteFiles" in output
    assert "mcphub connect CLIENT --only ums-delete" in output


@pytest.mark.parametrize("option", ["--client=cursor", "--only=ums-readfile"])
def test_a_plugin_alone_refuses_an_option_that_would_do_nothing(site, option):
    done = site.run("--port=0", option, program="ums-calc")
    assert done.returncode == 2
    assert option.partition("=")[0] in done.stderr.splitlines()[-1]


@pytest.mark.parametrize(
    ("only", "said"), [("ums-calc", "need a tool that changes files"), ("ums-createdir", "absent")]
)
def test_run_tells_a_hub_without_operations_from_a_missing_tool(site, only, said):
    done = site.run("run", "-", only=[only], input='{"steps": [{"tool": "absent"}]}')
    assert done.returncode == 1
    assert said in done.stderr


@pytest.mark.parametrize(
    ("switches", "off"),
    [
        ({"ums-organize": "on", "move*": "off"}, {"move_file"}),
        ({"ums-organize": "off", "move*": "on"}, {"move_file", "organize_files"}),
        ({"ums-organize": "on", "*": "off"}, set()),
    ],
)
def test_of_a_plugins_switch_and_a_pattern_the_stricter_counts(site, switches, off):
    site.configure(tools=switches)
    tools = json.loads(site.run("tools", "--json", only=["ums-organize"]).stdout)
    assert {t["name"] for t in tools if t["source"] != "mcphub" and not t["available"]} == off
