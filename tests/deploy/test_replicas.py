"""Two replicas on one home, behind real nginx with the configuration that is shipped."""

import asyncio
import copy
import itertools
import os
import shutil
import socket
import ssl
import subprocess
from collections import Counter
from contextlib import ExitStack, asynccontextmanager

import aiohttp
import pytest
import trustme
from mcp.types import ElicitResult

from tests.support import BIN, MODERN, REPOSITORY, need, until

DEPLOY = REPOSITORY / "examples" / "deploy"
NGINX = shutil.which("nginx", path=os.pathsep.join([os.environ.get("PATH", ""), "/usr/sbin"]))
PLUGINS = ("ums-calc", "ums-writefile", "ums-createdir")
META = {
    "io.modelcontextprotocol/protocolVersion": MODERN,
    "io.modelcontextprotocol/clientCapabilities": {"elicitation": {}},
}
YES = {"approval": {"action": "accept", "content": {"approve": True}}}
MAIN = """
daemon off; master_process off; pid nginx.pid; error_log error.log;
events {}
http {
    access_log off;
    client_body_temp_path temp; proxy_temp_path temp;
    fastcgi_temp_path temp; uwsgi_temp_path temp; scgi_temp_path temp;
    add_header X-Replica $upstream_addr always;
    include mcphub.conf;
}
"""
numbers = itertools.count()


class Cluster:
    def __init__(self, site, stack):
        self.site = site
        site.configure(tools={"ums-createdir": "ask"})
        *self.ports, port = (stack.enter_context(reserved()).getsockname()[1] for _ in range(3))
        self.replicas = [self.start(number) for number in range(2)]
        self.front = copy.copy(self.replicas[0])
        self.front.url = f"https://127.0.0.1:{port}"
        authority = trustme.CA()
        issued = authority.issue_cert("127.0.0.1")
        authority.cert_pem.write_to_path(site.folder / "authority.pem")
        issued.cert_chain_pems[0].write_to_path(site.folder / "cert.pem")
        issued.private_key_pem.write_to_path(site.folder / "key.pem")
        self.tls = ssl.create_default_context(cafile=site.folder / "authority.pem")
        shipped = (DEPLOY / "nginx.conf").read_text()
        for old, new in {
            "listen 443 ": f"listen 127.0.0.1:{port} ",
            ":5101 ": f":{self.ports[0]} ",
            ":5102 ": f":{self.ports[1]} ",
            "/etc/ssl/mcphub": str(site.folder),
            "/var/log/nginx": str(site.folder),
        }.items():
            assert old in shipped
            shipped = shipped.replace(old, new)
        (site.folder / "mcphub.conf").write_text(shipped)
        (site.folder / "nginx.conf").write_text(MAIN)
        command = [NGINX, "-p", site.folder, "-c", "nginx.conf", "-e", "stderr"]
        nginx = stack.enter_context(subprocess.Popen(command))
        stack.callback(nginx.kill)
        until(lambda: (site.folder / "nginx.pid").exists() or nginx.poll() is not None)
        assert nginx.poll() is None

    def start(self, number):
        return self.site.serve(*PLUGINS, options=[f"--port={self.ports[number]}"])

    def restart(self, number, how):
        process = self.replicas[number].process
        getattr(process, how)()
        code = process.wait(60)
        self.replicas[number] = self.start(number)
        return code

    def http(self):
        headers = {"Authorization": f"Bearer {self.front.token}"}
        connector = aiohttp.TCPConnector(ssl=self.tls)
        return aiohttp.ClientSession(self.front.url, connector=connector, headers=headers)


def reserved():
    """A port that nothing else is given while a replica is down, and that the replica can bind."""
    holder = socket.socket()
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("127.0.0.1", 0))
    return holder


@pytest.fixture(scope="module")
def cluster(module_site):
    need(NGINX, "nginx")
    with ExitStack() as stack:
        yield Cluster(module_site, stack)


class Load:
    """Writes that each leave a mark of their own, from modern and plain clients."""

    def __init__(self, http, root):
        self.http, self.root = http, root
        self.file = f"lines-{next(numbers)}"
        self.lines, self.lost = [], []
        self.served = Counter()
        self.approved_elsewhere = 0
        self.running = True

    async def post(self, modern, **params):
        headers = {}
        if modern:
            params["_meta"] = META
            headers = {"MCP-Protocol-Version": MODERN, "Mcp-Method": "tools/call"}
            headers |= {"Mcp-Name": params["name"], "Accept": "application/json, text/event-stream"}
        message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
        async with self.http.post("/mcp", json=message, headers=headers) as response:
            response.raise_for_status()
            result = (await response.json())["result"]
        assert not result.get("isError"), result
        replica = response.headers["X-Replica"].split()[-1]
        self.served[replica, modern] += 1
        return result, replica

    async def append(self, modern):
        line = str(next(numbers))
        arguments = {"path": self.file, "data": f"{line}\n", "append": True}
        await self.post(modern, name="ums-writefile", arguments=arguments)
        self.lines.append(line)

    async def calculate(self, modern):
        number = next(numbers)
        result, _ = await self.post(modern, name="ums-calc", arguments={"expression": f"{number}"})
        assert result["structuredContent"] == {"result": number}

    async def approve(self, modern):
        call = {"name": "ums-createdir", "arguments": {"path": f"folder-{next(numbers)}"}}
        asked, first = await self.post(modern, **call)
        assert not (folder := self.root / call["arguments"]["path"]).exists()
        state = asked["requestState"]
        _, second = await self.post(modern, **call, requestState=state, inputResponses=YES)
        assert folder.is_dir()
        self.approved_elsewhere += first != second

    async def repeat(self, job, modern):
        while self.running:
            try:
                await job(modern)
            except aiohttp.ClientResponseError as error:
                self.lost.append(error.status)
            await asyncio.sleep(0.01)  # Leaves the restarting replica a core.

    async def reaches_both(self):
        """Wait until each replica has served both kinds of client, and an approval has crossed."""
        self.served.clear()
        self.approved_elsewhere = 0
        await asyncio.to_thread(until, lambda: len(self.served) == 4 and self.approved_elsewhere)

    def on_disk(self):
        return Counter((self.root / self.file).read_text().split())


@asynccontextmanager
async def under_load(cluster):
    async with cluster.http() as http, asyncio.TaskGroup() as clients:
        load = Load(http, cluster.site.root)
        jobs = [*itertools.product([load.append, load.calculate], [True, False])] * 2
        for job, modern in [*jobs, (load.approve, True)]:
            clients.create_task(load.repeat(job, modern))
        await load.reaches_both()
        yield load
        load.running = False


async def test_a_rolling_restart_loses_no_call_and_repeats_no_write(cluster):
    async with under_load(cluster) as load:
        for number in (0, 1):
            assert await asyncio.to_thread(cluster.restart, number, "terminate") == 0
            await load.reaches_both()
    assert load.lost == []
    assert load.on_disk() == Counter(load.lines)


async def test_a_crash_fails_the_calls_in_flight_but_repeats_none(cluster):
    async with under_load(cluster) as load:
        await asyncio.to_thread(cluster.restart, 1, "kill")
        await load.reaches_both()
    assert set(load.lost) <= {502}
    assert set(load.on_disk()) >= set(load.lines)
    assert set(load.on_disk().values()) == {1}


@pytest.mark.parametrize("mode", ["auto", "legacy", "sse"])
async def test_the_official_client_is_asked_and_served(cluster, mode, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(cluster.site.folder / "authority.pem"))

    async def person(context, params):
        return ElicitResult(action="accept", content={})

    async with cluster.front.client(mode, elicitation_callback=person) as client:
        for number in range(4):
            await client.call_tool("ums-createdir", {"path": f"{mode}-{number}"})
            assert (cluster.site.root / f"{mode}-{number}").is_dir()


async def test_the_websocket_passes_and_its_token_is_not_logged(cluster):
    token, log = cluster.front.token, cluster.site.folder / "mcphub.log"
    async with (
        cluster.http() as http,
        http.ws_connect(f"/?token={token}", origin=cluster.front.url) as made,
    ):
        assert "ums-calc" in (await made.receive_json())["tools"]
    await asyncio.to_thread(until, lambda: "GET / 101" in log.read_text())
    assert token not in log.read_text()


async def test_health_is_public_and_the_console_is_not(cluster):
    async with cluster.http() as http:
        paths = ("/healthz", "/", "/api/live", "/metrics")
        assert [(await http.get(path)).status for path in paths] == [200, 404, 404, 404]


def test_systemd_accepts_the_unit(tmp_path):
    need(shutil.which("systemd-analyze"), "systemd-analyze")
    unit = tmp_path / "mcphub.service"
    unit.write_text((DEPLOY / unit.name).read_text().replace("/opt/mcphub/bin", str(BIN)))
    done = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert unit.name not in done.stderr
