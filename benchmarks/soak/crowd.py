"""The clients: each connects, calls at a measured pace, and leaves or vanishes."""

import asyncio
import random
import re
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress

import aiohttp

from benchmarks.bench import TOKEN
from benchmarks.soak.links import OVER_HTTP, Call, Declined
from benchmarks.soak.work import Work

_PATIENCE = 45
_LEAST_RIGHT = 0.5
_CLEAR = re.compile(
    r"^The (plugin|server) \S+ .*(killed by signal|closed its connection|ended|exited)"
    r"|^Unknown tool 'upstream_add'\. upstream was killed"  # Before it had listed its tools.
    r"|did not (finish|answer) in|is (switched |turned )?off"
).search
"""The errors that the disturbances may cause. Each names its cause."""


class _Vanished(Exception):
    """The client drops its connection with a call in flight."""


class Crowd:
    def __init__(self, work: Work, url: str, stdio: Call, clients: int, rate: float) -> None:
        self.calls: Counter[str] = Counter()
        self.right: Counter[str] = Counter()
        """Both count each call twice: under its transport and under its job."""
        self.errors: Counter[str] = Counter()
        self.faults: Counter[str] = Counter()
        self.vanished = 0
        self.slowest = (0.0, "")
        self._work, self._url, self._stdio = work, url, stdio
        self._clients, self._pause = clients, clients / rate
        self._end = 0.0

    async def run(self, seconds: float) -> None:
        self._end = time.monotonic() + seconds
        await asyncio.gather(*map(self._client, range(self._clients)))

    def problems(self) -> Iterator[str]:
        yield from (f"{times} x {fault}" for fault, times in self.faults.items())
        names = [each.__name__ for each in (*OVER_HTTP, *self._work.weights)]
        for name in (*names, "stdio"):
            if self.right[name] <= self.calls[name] * _LEAST_RIGHT:
                yield f"{name}: only {self.right[name]} of {self.calls[name]} calls succeeded"

    async def _client(self, number: int) -> None:
        link = (*OVER_HTTP, None)[number % (len(OVER_HTTP) + 1)]
        headers = {"Authorization": f"Bearer {TOKEN}", "Content-Type": "application/json"}
        timeout = aiohttp.ClientTimeout(total=None, sock_connect=_PATIENCE, sock_read=_PATIENCE)
        while time.monotonic() < self._end:
            try:
                with suppress(_Vanished):
                    if link is None:
                        await self._visit("stdio", self._stdio)
                        continue
                    async with (
                        aiohttp.ClientSession(self._url, headers=headers, timeout=timeout) as http,
                        link(http) as call,
                    ):
                        await self._visit(link.__name__, call)
            except Exception as error:
                self.faults[f"{link.__name__ if link else 'stdio'}: {error!r}"[:400]] += 1
                await asyncio.sleep(self._pause)

    async def _visit(self, transport: str, call: Call) -> None:
        for _ in range(random.randint(1, 30)):
            await asyncio.sleep(min(random.uniform(0, 2 * self._pause), self._left()))
            if not self._left():
                return
            await self._one(transport, call)
        if random.random() < 0.5:
            with suppress(TimeoutError):
                async with asyncio.timeout(random.uniform(0, 0.004)):
                    await self._one(transport, call)
            self.vanished += 1
            raise _Vanished

    def _left(self) -> float:
        return max(0, self._end - time.monotonic())

    async def _one(self, transport: str, call: Call) -> None:
        job, number = self._work.pick()
        names, began = (transport, job.__name__), time.monotonic()
        try:
            async with asyncio.timeout(_PATIENCE):
                await job(call, number)
            self.right.update(names)
        except Declined as error:
            tally = self.errors if _CLEAR(str(error)) else self.faults
            tally[re.sub(r"\d{2,}", "N", str(error))[:400]] += 1
        except Exception as error:
            self.faults[f"{job.__name__} over {transport}: {error!r}"[:400]] += 1
        self.calls.update(names)
        self.slowest = max(self.slowest, (time.monotonic() - began, job.__name__))
