"""Servers that are missing, slow, silent, noisy or crashing, and the ends of their processes."""

import json
import signal
import socket
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from mcphub.linux import ENABLED
from mcphub.linux.confinement import enforced
from tests.servers.entries import is_running, scripted, serve, value
from tests.servers.outside import free_port
from tests.support import until

SECRET = "sk-0123456789abcdef"


@pytest.fixture(scope="module", autouse=True)
def long_calls(module_site):
    """Calls of 35 s, begun before the other tests so that nothing waits for them.

    Each passes through two hubs with the default limit of 60 s: over HTTP or SSE, then stdio.
    """
    site, ways = module_site, {"http": "/mcp", "sse": "/sse"}
    inner = serve(site, {"s": scripted(site)})
    key = inner.bearer
    far = {name: {"url": inner.url + path, "headers": key} for name, path in ways.items()}
    (settings := site.folder / "outer.json").write_text(json.dumps({"mcpServers": far}))
    outer = site.serve(*far, options=["--config", settings])
    pool = ThreadPoolExecutor()
    yield [pool.submit(value, outer, f"{name}_s_sleep", seconds=35) for name in far]
    pool.shutdown(wait=False)


def test_broken_servers_hide_no_other_and_each_says_why(site):
    broken = {
        "missing": {"command": "no-such-program"},
        "silent": {"command": "sleep", "args": ["600"]},
        "flood": {"command": "yes"},
        "dying": {"command": "sh", "args": ["-c", "echo 'Error: no key' >&2; exit 7"]},
        "keyless": {"command": "true", "env": {"KEY": "${NOT_SET}"}},
        "away": {"url": f"http://127.0.0.1:{free_port()}/mcp?key={SECRET}"},
        "empty": {},
        "fetched": {"command": "npx", "confine": {}},
    }
    hub = serve(site, {**broken, "s": scripted(site)})
    assert value(hub, "s_count") == 1
    assert "s_count" in hub.tools()
    assert "The server silent is still starting" in hub.output
    problems = until(
        lambda: (
            len(found := {e["source"]: e["problem"] for e in site.log("server_ended")}) == 6
            and found
        )
    )
    assert "'no-such-program' was not found" in problems["missing"]
    assert problems["dying"] == "exited with code 7: Error: no key"
    assert "needs NOT_SET" in problems["keyless"]
    assert "cannot be reached at 127.0.0.1" in problems["away"]
    assert "either a command or a url" in problems["empty"]
    assert "'npm install -g PACKAGE'" in problems["fetched"]
    assert SECRET not in hub.output + str(site.log())


def test_commands_see_a_servers_tools_without_waiting_for_a_silent_one(site):
    silent = {"command": "sleep", "args": ["600"]}
    site.configure(mcpServers={"silent": silent, "s": scripted(site), "off": {"disabled": True}})
    assert site.run("call", "s_count", only=["silent", "s", "off"]).stdout.strip() == "1"
    listing = site.run("tools", only=["s"])
    assert "s_count" in listing.stdout
    assert "unconfined, with changes that cannot be undone: s." in listing.stderr


def test_a_slow_server_joins_later_and_is_remembered_for_the_next_start(site):
    gate = site.folder / "gate"
    servers = {"s": scripted(site), "slow": scripted(site, "slow", gate=str(gate))}
    hub = serve(site, servers)
    assert "slow_count" not in hub.tools()
    gate.touch()
    assert value(hub, "slow_count") == 1
    gate.unlink()
    second = serve(site, servers)
    assert "slow_count" in second.tools()
    with ThreadPoolExecutor() as pool:
        call = pool.submit(value, second, "slow_count")
        gate.touch()
        assert call.result() == 1


@pytest.mark.parametrize("unknown", ["dies", "ignores"])
def test_an_old_server_that_cannot_take_the_probe_is_reached(site, unknown):
    assert value(serve(site, {"s": scripted(site, unknown=unknown)}), "s_count") == 1


def test_a_crash_fails_its_call_and_the_server_comes_back(site):
    site.env |= {"API_KEY": SECRET, "OTHER_SECRET": "never-passed-on"}
    hub = serve(site, {"s": scripted(site, entry={"env": {"KEY": "${API_KEY}", "N": "${N:-5}"}})})
    environment = value(hub, "s_facts")["env"]
    assert (environment["KEY"], environment["N"]) == (SECRET, "5")
    assert not {"API_KEY", "OTHER_SECRET", "MCPHUB_HOME", "PYTHONPATH"} & set(environment)
    stray = value(hub, "s_daemon")
    assert "exited with code 3: bad key ***." in hub.error(
        "s_crash", last_words=f"bad key {SECRET}"
    )
    assert value(hub, "s_count") == 1
    assert not (ENABLED and is_running(stray))
    assert value(hub, "s_noise") == "done"
    assert SECRET not in hub.output + str(site.log())
    assert len(site.log("output")) < 2000


@pytest.mark.skipif(not ENABLED, reason="only Linux finds a process that has left its group")
@pytest.mark.parametrize("ending", ["removed", signal.SIGTERM, signal.SIGKILL])
def test_a_servers_whole_tree_ends(site, ending):
    other = scripted(site, "other")
    hub = serve(site, {"s": scripted(site, stubborn=True), "other": other})
    tree = [value(hub, "s_facts")["pid"], value(hub, "s_daemon")]
    bystander = value(hub, "other_daemon")
    assert all(map(is_running, tree))
    if ending == "removed":
        site.configure(mcpServers={"other": other})
    else:
        hub.process.send_signal(ending)
        tree.append(bystander)
    until(lambda: not any(map(is_running, tree)))
    assert is_running(bystander) == (ending == "removed")


def test_a_changed_entry_takes_effect_without_failing_a_call_in_flight(site):
    gate = site.folder / "gate"
    hub = serve(site, {"s": scripted(site)})
    first = value(hub, "s_facts")["pid"]
    site.configure(mcpServers={"s": scripted(site, entry={"prefix": "p"})})
    assert until(lambda: "p_facts" in hub.tools()) and value(hub, "p_facts")["pid"] == first
    with ThreadPoolExecutor() as pool:
        call = pool.submit(value, hub, "p_wait", gate=str(gate))
        until(gate.with_suffix(".reached").exists)
        site.configure(mcpServers={"s": scripted(site, entry={"prefix": "p", "env": {"A": "1"}})})
        until(lambda: "A" in value(hub, "p_facts")["env"])
        gate.touch()
        assert call.result() is None
    until(lambda: not is_running(first))


def test_a_call_past_its_limit_is_cancelled_and_the_server_kept(site):
    hub = serve(site, {"s": scripted(site, entry={"callSeconds": 1})})
    assert "did not answer in 1 s" in hub.error("s_wait", gate=str(site.folder / "never"))
    assert len(value(hub, "s_cancelled")) == 1


def test_a_hub_listed_as_its_own_server_does_not_multiply(site):
    command, *args = site.command("stdio", only=["me"])
    me = {"command": command, "args": args, "env": {"MCPHUB_HOME": str(site.home)}}
    serve(site, {"me": me})
    assert "one of its own servers" in until(lambda: site.log("server_ended"))[0]["problem"]


def test_clients_that_vanish_leave_nothing_behind(site):
    hub = serve(site, {"s": scripted(site)})
    process, never = psutil.Process(hub.process.pid), str(site.folder / "never")
    call = {"name": "s_wait", "arguments": {"gate": never}}
    body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call})
    request = (
        f"POST /mcp HTTP/1.1\r\nHost: 127.0.0.1\r\nAuthorization: Bearer {hub.token}\r\n"
        f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n{body}"
    )
    assert value(hub, "s_count") == 1
    children, descriptors = process.children(recursive=True), process.num_fds()
    memory = process.memory_info().rss
    clients = [socket.create_connection(hub.url[7:].split(":")) for _ in range(100)]
    for client in clients:
        client.sendall(request.encode())
    until(lambda: psutil.Process(value(hub, "s_facts")["pid"]).num_threads() > 100)
    for client in clients:
        client.close()
    until(lambda: len(value(hub, "s_cancelled")) == 100 and process.num_fds() <= descriptors)
    assert process.children(recursive=True) == children
    assert process.memory_info().rss < memory + 10e6


@pytest.mark.skipif(not all(enforced().values()), reason="needs kernel confinement")
def test_a_confined_server_reaches_only_what_its_entry_names(site):
    files = {name: site.user / name / "file" for name in ("reads", "writes", "other")}
    for path in files.values():
        path.parent.mkdir()
        path.write_text("text")
    narrow = {"read": ["~/reads", str(site.folder / "s.json")], "write": ["~/writes"]}
    wide = {"write": [str(site.folder), str(site.home)], "network": True}
    servers = {"s": scripted(site, entry={"confine": narrow})}
    hub = serve(site, servers | {"wide": scripted(site, "wide", {"confine": wide})})
    assert "unconfined" not in hub.output

    def may(server, action, target):
        return value(hub, f"{server}_attempt", action=action, target=target)

    assert [may("s", "read", str(path)) for path in files.values()] == [True, True, False]
    assert [may("s", "write", str(path)) for path in files.values()] == [False, True, False]
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        assert (may("s", "connect", port), may("wide", "connect", port)) == (False, True)
    assert may("wide", "write", str(files["other"]))
    assert not may("wide", "read", str(site.home / "secrets.json"))
    assert not may("wide", "write", str(site.home / "config.json"))


def test_a_long_call_within_its_limit_succeeds(long_calls):
    assert [call.result() for call in long_calls] == ["slept", "slept"]


def test_a_secret_that_is_written_out_in_the_settings_stays_out_of_the_log(site):
    env = {"GITHUB_PAT": "first-value", "MYSQL_PWD": "second-value", "DB_PASS_2": "third-value"}
    hub = serve(site, {"s": scripted(site, entry={"env": env})})
    assert ": *** *** ***." in hub.error("s_crash", last_words=" ".join(env.values()))
