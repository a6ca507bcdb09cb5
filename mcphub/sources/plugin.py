"""A plugin as a source of tools: keeps one fit worker running for it."""

import asyncio
import re
import time
from collections.abc import Awaitable
from typing import Any

from mcphub.codec import Json, portable
from mcphub.errors import ToolError
from mcphub.files.sandbox import Rules
from mcphub.installation import import_path
from mcphub.permissions import FILES
from mcphub.sources.discovery import Plugin
from mcphub.sources.source import HEALTHY_SECONDS, Caller, Reply, Services, Source, back_off
from mcphub.sources.worker import Worker
from mcphub.tools import NAME_PATTERN, ToolSpec
from mcphub.validation import schema_problem
from mcphub.worker.messages import Ready, Setup

_START_SECONDS = 30.0


class PluginSource(Source):
    kind = "plugin"
    patience = 5.0

    def __init__(self, plugin: Plugin, services: Services) -> None:
        super().__init__(plugin.name, services)
        self._plugin = plugin
        self._import_path = tuple(dict.fromkeys([*import_path(), *filter(None, [plugin.folder])]))
        self._worker: Worker | None = None
        self._supervisor: asyncio.Task[None] | None = None
        self._replace = asyncio.Event()
        self._retiring: set[Worker] = set()

    @property
    def pid(self) -> int | None:
        return (self._worker and self._worker.child.pid) or None

    async def start(self) -> None:
        await self._spawn()
        self._supervisor = asyncio.create_task(self._supervise())

    async def stop(self) -> None:
        if self._supervisor:
            self._supervisor.cancel()
        worker, self._worker = self._worker, None
        for each in filter(None, [worker, *self._retiring]):
            each.kill("was stopped")
        self.set_state("stopped")

    def configure(self) -> None:
        if self._worker is None or self._is_outdated(self._worker.setup):
            self._renew()

    def call(
        self, tool: ToolSpec, arguments: Json, caller: Caller, dry_run: bool
    ) -> Awaitable[Reply]:
        if self.state == "ready" and self._worker:
            return self._worker.call(tool, arguments, caller, dry_run)
        return self._call_when_settled(tool, arguments, caller, dry_run)

    async def _call_when_settled(
        self, tool: ToolSpec, arguments: Json, caller: Caller, dry_run: bool
    ) -> Reply:
        await self.settled()
        if self.problem or not self._worker or all(each.name != tool.name for each in self.tools):
            why = self.problem or f"no longer offers {tool.name}"
            raise ToolError(f"The plugin {self.name} {why}. The log has its output.")
        return await self._worker.call(tool, arguments, caller, dry_run)

    def _setup(self) -> Setup:
        config = self.services.config
        return Setup(
            self.name,
            self._plugin.target,
            self._import_path,
            config.settings.plugins.get(self.name, {}),
            config.settings.allowed,
            config.rules,
            portable(str(config.home)),
        )

    def _is_outdated(self, old: Setup) -> bool:
        """Whether the settings have changed in a way that touches this plugin."""
        new = self._setup()
        if self.state != "ready":
            return new != old
        declared = frozenset().union(*(tool.permissions for tool in self.tools))

        def relevant(setup: Setup) -> tuple[object, object, Rules | None]:
            granted = setup.allowed & declared
            return setup.settings, granted, setup.rules if granted & FILES else None

        return relevant(new) != relevant(old)

    def _renew(self) -> None:
        if self.state != "stopped":
            self._replace.set()
            self.set_state("starting" if self.state == "starting" else "restarting")

    async def _spawn(self) -> None:
        self._replace.clear()
        try:
            self._worker = Worker(self, self._setup(), self._ready, self._unfit)
            await self._worker.connect()
        except OSError as error:
            self._worker = None
            self._failed(f"could not be started: {error}")

    async def _supervise(self) -> None:
        failures = 0
        while True:
            worker, started = self._worker, time.monotonic()
            if worker and not await self._outlives(worker):
                self._retiring.add(worker)
                worker.child.exited.add_done_callback(self._forget_retired)
                worker.retire()
                failures = 0
            else:
                was_fit = worker and (
                    worker.answered or time.monotonic() - started > HEALTHY_SECONDS
                )
                failures = 1 if was_fit and self.state != "failed" else failures + 1
                await self._rest(worker, failures)
            self.restarts += 1
            await self._spawn()

    def _forget_retired(self, _: object) -> None:
        self._retiring = {each for each in self._retiring if not each.child.exited.done()}

    async def _outlives(self, worker: Worker) -> bool:
        """Wait until the worker has ended (True) or is to be replaced (False)."""
        replace = asyncio.ensure_future(self._replace.wait())
        timer = asyncio.get_running_loop().call_later(_START_SECONDS, self._hung, worker)
        try:
            waits: list[asyncio.Future[Any]] = [worker.child.exited, replace]
            await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
        finally:
            replace.cancel()
            timer.cancel()
        return not self._replace.is_set()

    async def _rest(self, worker: Worker | None, failures: int) -> None:
        self._worker, seconds = None, back_off(failures)
        if worker and self.state != "failed":
            self.services.log.warning("worker_ended", source=self.name, how=worker.ending)
            if seconds > 1 or not self.tools:
                self._failed(f"{worker.ending}, and will be started again")
            else:
                self.set_state("restarting")
        try:
            async with asyncio.timeout(max(seconds, 1.0) if self.state == "failed" else seconds):
                await self._replace.wait()
        except TimeoutError:
            pass

    def _hung(self, worker: Worker) -> None:
        if not worker.greeted:
            self._failed(f"did not start in {_START_SECONDS:g} s")
            worker.kill("hung")

    def _ready(self, worker: Worker, ready: Ready) -> None:
        if worker is not self._worker or self._replace.is_set():
            return
        if problem := ready.problem or _problem_with(ready.tools):
            self.tools = []
            self._failed(f"failed to load: {problem[:1000]}")
            worker.kill("failed to load")
        else:
            self.tools = ready.tools
            self.set_state("ready")

    def _unfit(self, worker: Worker, why: str) -> None:
        if worker is not self._worker or self.state != "ready":
            return
        if why:
            self.services.log.warning("worker_replaced", source=self.name, why=why)
            self._renew()
        else:
            self.set_state("restarting")

    def _failed(self, problem: str) -> None:
        if problem != self.problem:
            self.services.log.error("plugin_failed", source=self.name, problem=problem)
        self.set_state("failed", problem)


def _problem_with(tools: list[ToolSpec]) -> str:
    names: set[str] = set()
    for tool in tools:
        name, schema = tool.definition.get("name"), tool.definition.get("inputSchema")
        if not isinstance(name, str) or not re.fullmatch(NAME_PATTERN, name):
            return f"the tool name {name!r} does not match {NAME_PATTERN}"
        if name in names:
            return f"it has two tools named {name}"
        names.add(name)
        if not isinstance(schema, dict) or schema.get("type") != "object":
            return f"the schema of {name} must have the type object"
        if problem := tool.schema and schema_problem(tool.schema):
            return f"the schema of {name} is invalid at {problem}"
    return ""
