"""`mcphub chat` as people and scripts run it."""

import io
import os
import runpy
import signal
import subprocess
import threading
from pathlib import Path

import pexpect
import pytest
from click.testing import CliRunner

from mcphub.cli.chat import chat as command
from mcphub.errors import HubError
from tests.chat.standins import Fail, Say
from tests.support import REPOSITORY, until

WRITE = "ums-writefile", {"path": "a.txt", "data": "new\n"}
ONLY = ["ums-writefile"]
# Raw, as an entity, and percent-encoded in a link.
HOSTILE = "\x1b]0;title\x07 \x9b2J &#13; <http://a/%1b%5b2J> [b](http://c) \u202e"


@pytest.fixture
def terminal(site):
    started = []

    def start(*arguments):
        program, *rest = site.command("chat", *arguments)
        env = site.env | {"TERM": "xterm", "PROMPT_TOOLKIT_NO_CPR": "1"}
        started.append(child := pexpect.spawn(program, rest, env=env, encoding="utf-8", timeout=60))
        child.logfile_read = io.StringIO()
        return child

    yield start
    for child in started:
        child.close(force=True)


def in_process(site, *arguments):
    """For a run that ends before it starts a hub: its output, or its error."""
    ran = CliRunner().invoke(command, list(map(str, arguments)), env=site.env)
    return str(ran.exception) if isinstance(ran.exception, HubError) else ran.output


def enter(child, line):
    child.expect_exact("\x1b[?2004h")  # The prompt turns on bracketed paste.
    child.sendline(line)


def test_a_script_gets_the_answer_alone_and_can_go_on(site, local):
    site.configure(llm=local.llm)
    local.script(Say("", WRITE), Say(f"Wrote **it**. {HOSTILE}"))
    ran = site.run("chat", "Write", "it", "--no-stream", only=ONLY)
    assert ran.returncode == 0
    assert ran.stdout.startswith("Wrote **it**. \\x1b]0;title\\x07 \\x9b2J")
    assert ran.stderr == '→ ums-writefile {"path":"a.txt","data":"new\\n"}\n  change c1\n'
    assert (site.root / "a.txt").read_text() == "new\n"
    assert not local.requests[0].body.get("stream")

    local.script(Fail(400, "No such thing"))
    ran = site.run("chat", "--continue", only=ONLY, input="\ufeff/undo\r\n\nAgain\nNever\n")
    assert ran.returncode == 1
    refused = "Error: openai-compatible refused the request: No such thing."
    assert ran.stderr.splitlines() == ["Undid c1.", refused]
    assert not (site.root / "a.txt").exists()
    assert local.requests[-1].said[0] == "Write it"

    (line,) = in_process(site, "--list").splitlines()
    assert line.endswith("  Write it")
    assert in_process(site, "--delete", line.split()[0]).startswith("Deleted")
    assert "no chat to continue" in in_process(site, "-c")


def test_without_a_provider_the_way_is_named(site):
    ran = site.run("chat", "Hello")
    assert ran.returncode == 1
    assert ran.stderr.startswith("Error: No model provider is set. Pass --provider")


def test_a_conversation_in_a_terminal(site, local, terminal):
    site.configure(tools={"ums-writefile": "ask"})
    (site.root / "a.txt").write_text("old\x1b[2J\n")
    chat = terminal("--base-url", local.url, "--model", "first", f"--only={ONLY[0]}")
    enter(chat, "/tools")
    chat.expect_exact("edit_file: ")

    typed = threading.Event()
    local.script(Say("Let me see.", WRITE, WRITE, hold=typed), Say(f"Wrote **it**. {HOSTILE}"))
    enter(chat, "Write it")
    chat.expect_exact("Let me")
    chat.sendline("y")  # Typed before the question, so not an answer to it.
    typed.set()
    for answer in "ny":
        chat.expect_exact("-old\\x1b[2J")
        chat.expect_exact("+new")
        enter(chat, answer)
    chat.expect_exact("change c1")
    enter(chat, "/model second")
    assert "declined" in local.requests[1].results[0]
    assert (site.root / "a.txt").read_text() == "new\n"

    local.script(Say("Once upon a time", hold=(end := threading.Event())), Say("Still here."))
    enter(chat, "Tell a story")
    chat.expect_exact("Once up")
    flags = Path(f"/proc/{chat.pid}/fdinfo/1").read_text().split("flags:")[1].split()[0]
    assert not int(flags, 8) & os.O_NONBLOCK  # Long output would fail, and so would the shell.
    chat.sendintr()
    chat.expect_exact("Stopped.")
    end.set()
    enter(chat, "Hello?")
    chat.expect_exact("Still here.")
    assert local.requests[-1].body["model"] == "second"

    local.script(Say("", ("ums-writefile", {"path": "b", "data": ""}), ("list_changes", {})))
    enter(chat, "Write another")
    chat.expect_exact("Approve?")
    chat.sendintr()
    chat.expect_exact("Stopped.")
    assert "declined" not in chat.before and "list_changes" not in chat.before

    enter(chat, "/undo")
    enter(chat, "y")
    chat.expect_exact("Undid c1.")
    assert (site.root / "a.txt").read_text() == "old\x1b[2J\n"
    enter(chat, "exit")
    chat.expect(pexpect.EOF)
    assert chat.wait() == 0
    shown = chat.logfile_read.getvalue()
    assert "\x1b[1mit\x1b[0m" in shown
    assert not [bad for bad in ("\x1b]", "\x1b[2J", "\x07", "\x9b", "\u202e") if bad in shown]


def test_watching_and_undoing_with_a_running_hub(site, local, terminal):
    site.configure(llm=local.llm, tools={"ums-writefile": "ask"})
    hub = site.serve(*ONLY)
    running = "--url", hub.url, "--token", hub.token
    (site.root / "a.txt").write_text("old\n")
    local.script(Say("", WRITE), Say("Noted."), Say("Seen."))
    watch = terminal(*running, "--watch", site.root, "Note it")
    watch.expect_exact("Watching")
    (site.root / "one.txt").touch()
    watch.expect_exact("+new")
    (site.root / "meanwhile.txt").touch()
    enter(watch, "y")
    watch.expect_exact("Seen.")
    watch.sendintr()
    watch.expect(pexpect.EOF)
    assert watch.wait() == 0
    assert local.requests[2].said[-1].endswith(f':\n- created "{site.root}/meanwhile.txt"')

    chat = terminal(*running, "--continue")
    enter(chat, "/tools")
    chat.expect_exact("edit_file: ")
    enter(chat, "/undo")
    chat.expect_exact("+old")
    enter(chat, "y")
    chat.expect_exact("Undid c1.")
    assert (site.root / "a.txt").read_text() == "old\n"


def test_watching_a_folder(site, local):
    site.configure(llm=local.llm)
    assert "Add: --root" in in_process(site, "--watch", site.user, "Note it")
    local.script(Say("", WRITE), Say("Noted."), Say("Seen."))
    watching = site.command("chat", "--watch", site.root, "Note it", only=ONLY)
    with subprocess.Popen(watching, env=site.env, stderr=subprocess.PIPE, text=True) as watch:
        try:
            assert watch.stderr.readline().startswith("Watching")
            (site.root / "one.txt").touch()
            until(lambda: len(local.requests) == 2)
            (site.root / "two.txt").touch()
            until(lambda: len(local.requests) == 3)
        finally:
            watch.send_signal(signal.SIGINT)
        assert watch.wait(60) == 0
    message = 'Note it\n\nThese files have just changed:\n- created "{}"'
    names = ("one.txt", "two.txt")
    assert local.requests[2].said == [message.format(site.root / name) for name in names]


def test_the_example_program(site, local, monkeypatch, capsys):
    site.configure(llm=local.llm)
    local.script(
        Say("", ("ums-calc", {"expression": "1234 * 5678"})),
        lambda asked: Say(f"It is {asked.result['result']}."),
        Say("", ("ums-calc", {"expression": "80 / 5"})),
        Say("Large."),
    )
    monkeypatch.setenv("MCPHUB_HOME", str(site.home))
    runpy.run_path(str(REPOSITORY / "examples/ask_a_model.py"))
    lines = capsys.readouterr().out.splitlines()
    assert lines[:3] == ["It is 7006652.", "{'expression': '80 / 5'}", "Large."]
