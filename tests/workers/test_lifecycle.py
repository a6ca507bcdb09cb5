"""Whatever a plugin does, it costs only its own calls."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from tests.support import fixture_plugin, until

SUM = {"a": 1, "b": 2, "operation": "add"}
HALTING = """
    import os
    from mcphub import Context, hookimpl, tool

    @tool
    def halt(ctx: Context) -> None:
        '''Exits with half of its reply sent.'''
        ctx._host._hub.send(b'{"id": 1, "res')
        os._exit(3)

    @hookimpl
    def mcphub_tools():
        return [halt]
"""
NAMED = """
    from mcphub import hookimpl, tool

    @tool(name="{name}")
    def only() -> str:
        '''A tool.'''
        return __name__

    @hookimpl
    def mcphub_tools():
        return [only]
"""


def start(site, **settings):
    site.install("unruly", fixture_plugin("unruly"))
    site.configure(**settings)
    return site.serve("unruly", "ums-calc")


@pytest.fixture(scope="module")
def hub(module_site):
    return start(module_site)


@pytest.fixture
def pool():
    with ThreadPoolExecutor(40) as made:
        yield made


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_printing_goes_to_the_log_and_not_the_protocol(hub):
    assert hub.call("echo", text="a")["text"] == "a"
    until(lambda: "noise on stdout" in [event["line"] for event in hub.site.log("output")])


def test_a_worker_loads_none_of_the_servers_libraries(hub):
    loaded = set(hub.call("modules")["modules"])
    assert "unruly" in loaded
    assert not loaded & {"aiohttp", "structlog", "jsonschema", "click", "ums_calc"}


def test_an_exception_reaches_the_caller_and_only_its_frames_the_log(hub):
    assert "KeyError: 'private-content'" in hub.error("crash")
    (event,) = until(lambda: hub.site.log("tool_crashed"))
    assert "in crash" in event["traceback"]
    assert "private-content" not in event["traceback"]


@pytest.mark.parametrize("tool", ["slow", "slow_async"])
def test_slow_calls_do_not_hold_up_a_quick_one(hub, pool, tool):
    waiting = [pool.submit(hub.call, tool, seconds=2, label=f"many {tool}") for _ in range(20)]
    until(lambda: hub.call("history")["seen"].count(f"began many {tool}") == 20)
    assert not all(each.done() for each in waiting)
    assert [each.result() for each in waiting] == ["done"] * 20


def test_exiting_fails_the_call_which_is_not_repeated(hub):
    before = hub.call("pid")["result"]
    assert "unruly exited with code 3" in hub.error("write_and_exit")
    assert hub.call("pid")["result"] != before
    assert not (hub.site.root / "never.txt").exists()
    until(lambda: hub.site.log("worker_ended"))
    assert [event["line"] for event in hub.site.log("output")].count("write_and_exit ran") == 1


def test_dying_in_the_middle_of_a_reply_is_reported_and_counted_as_that(site):
    site.install("halting", HALTING)
    hub = site.serve("halting")
    assert "halting exited with code 3" in hub.error("halt")
    until(lambda: 'restarts_total{source="halting"} 1\n' in hub.http("GET", "/metrics")[2])


def test_a_killed_worker_costs_only_its_own_calls(hub, pool):
    waiting = pool.submit(hub.error, "slow", seconds=60, label="killed")
    until(lambda: "began killed" in hub.call("history")["seen"])
    os.kill(hub.call("pid")["result"], signal.SIGKILL)
    assert hub.call("ums-calc", **SUM) == {"result": 3}
    assert "killed by signal 9" in waiting.result()
    assert hub.call("history") == {"seen": []}


def test_the_hub_outlives_its_launcher(hub):
    worker = psutil.Process(hub.call("pid")["result"])
    worker.parent().kill()
    until(lambda: is_gone(worker))
    until(lambda: not hub.result("pid").get("isError"))
    until(lambda: not hub.result("ums-calc", **SUM).get("isError"))


def test_deadlines_cancel_a_tool_and_replace_a_worker_that_ignores_them(site):
    hub = start(site, limits={"callSeconds": 0.5})
    first = hub.call("pid")["result"]
    for tool in ("slow", "slow_async"):
        assert "limits.callSeconds" in hub.error(tool, seconds=60, label=tool)
        until(lambda tool=tool: f"cancelled {tool}" in hub.call("history")["seen"])
    assert hub.call("pid")["result"] == first
    for tool in ("hang", "spin"):
        stuck = psutil.Process(hub.call("pid")["result"])
        assert "did not finish in 0.5 s" in hub.error(tool)
        assert hub.call("ums-calc", **SUM) == {"result": 3}
        until(lambda stuck=stuck: is_gone(stuck))
        assert hub.call("pid")["result"] != stuck.pid


def test_new_settings_replace_only_the_workers_they_touch_without_failing_calls(site, pool):
    hub = start(site)
    hub.tools()
    old = psutil.Process(hub.call("pid")["result"])
    (calc,) = set(old.parent().children()) - {old}
    waiting = pool.submit(hub.call, "slow", seconds=1.5)
    until(lambda: hub.call("history")["seen"])
    site.configure(plugins={"unruly": {"colour": "red"}}, permissions={"allowWriteFiles": False})
    until(lambda: hub.call("setting") == {"settings": {"colour": "red"}})
    assert waiting.result() == "done"
    until(lambda: is_gone(old))
    assert not is_gone(calc)


def test_nothing_stays_behind_a_killed_hub(site, pool):
    hub = start(site)
    temp = psutil.Process(hub.call("pid")["result"]).parent().cwd()
    pool.submit(hub.result, "spin")
    until(lambda: "spinning" in hub.output)
    family = psutil.Process(hub.process.pid).children(recursive=True)
    assert len(family) == 3
    hub.process.kill()
    until(lambda: all(map(is_gone, family)))
    assert not os.path.exists(temp)


def test_sigterm_finishes_the_calls_in_flight(site, pool):
    hub = start(site)
    waiting = pool.submit(hub.call, "slow", seconds=1)
    until(lambda: hub.call("history")["seen"])
    for process in [hub.process, *psutil.Process(hub.process.pid).children(recursive=True)]:
        process.terminate()
    assert waiting.result() == "done"
    assert hub.process.wait(20) == 0


def test_plugins_that_cannot_load_are_named_and_the_rest_serve(site):
    broken = {
        "raises": ("import no_such_module", "No module named 'no_such_module'"),
        "exits": ("import os; os._exit(4)", "exited with code 4"),
        "hookless": ("", "needs a function mcphub_tools"),
        "misnamed": (NAMED.format(name="a.b"), "'a.b' does not match"),
    }
    for name, (source, _) in broken.items():
        site.install(name, source)
    hub = site.serve("ums-calc", *broken)
    assert hub.tools() == ["ums-calc"]
    for name, (_, reason) in broken.items():
        assert any(f"plugin {name}" in line and reason in line for line in hub.output.split("\n"))
    site.install("raises", NAMED.format(name="mended"))
    until(lambda: "mended" in hub.tools())


def test_two_plugins_with_one_tool_name_are_both_named(site):
    for plugin, name in {"one": "twin", "two": "twin", "thief": "ums-calc"}.items():
        site.install(plugin, NAMED.format(name=name))
    hub = site.serve("one", "two", "thief", "ums-calc")
    assert hub.tools() == ["ums-calc"]
    assert "one and two each offer a tool named twin" in hub.error("twin")
    assert "thief and ums-calc each offer" in hub.output
    assert hub.call("ums-calc", **SUM) == {"result": 3}


def test_a_module_in_the_working_folder_is_never_run(site):
    (site.folder / "msgspec.py").write_text("raise SystemExit('planted')")
    assert site.run("call", "ums-calc", "expression=1+1", only=["ums-calc"]).returncode == 0
