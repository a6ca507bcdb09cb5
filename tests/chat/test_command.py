"""`mcphub chat` as people and scripts run it."""

import io
import signal
import subprocess
import sys
import threading

import pexpect
import pytest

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
        command, *rest = site.command("chat", *arguments)
        env = site.env | {"TERM": "xterm", "PROMPT_TOOLKIT_NO_CPR": "1"}
        started.append(child := pexpect.spawn(command, rest, env=env, encoding="utf-8", timeout=60))
        child.logfile_read = io.StringIO()
        return child

    yield start
    for child in started:
        child.close(force=True)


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

    (line,) = site.run("chat", "--list").stdout.splitlines()
    assert line.endswith("  Write it")
    assert site.run("chat", "--delete", line.split()[0]).returncode == 0
    assert "no chat to continue" in site.run("chat", "-c").stderr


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
    chat.sendintr()
    chat.expect_exact("Stopped.")
    end.set()
    enter(chat, "Hello?")
    chat.expect_exact("Still here.")
    assert local.requests[-1].body["model"] == "second"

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
    outside = site.run("chat", "--watch", site.user, "Note it", only=ONLY)
    assert "Add: --root" in outside.stderr
    local.script(Say("", WRITE), Say("Noted."), Say("Seen."))
    command = site.command("chat", "--watch", site.root, "Note it", only=ONLY)
    with subprocess.Popen(command, env=site.env, stderr=subprocess.PIPE, text=True) as watch:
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


def test_the_example_program(site, local):
    site.configure(llm=local.llm)
    local.script(
        Say("", ("ums-calc", {"expression": "1234 * 5678"})),
        lambda asked: Say(f"It is {asked.result['result']}."),
        Say("", ("ums-calc", {"expression": "80 / 5"})),
        Say("Large."),
    )
    example = [sys.executable, REPOSITORY / "examples/ask_a_model.py"]
    lines = subprocess.check_output(example, env=site.env, text=True, timeout=90).splitlines()
    assert lines[:3] == ["It is 7006652.", "{'expression': '80 / 5'}", "Large."]
