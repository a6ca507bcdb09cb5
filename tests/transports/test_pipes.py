"""A pipe's descriptor is closed exactly once: a second time, it could be another thread's file."""

import asyncio
import io
import os

import pytest
import uvloop

from mcphub.sources import lines


@pytest.mark.parametrize("run", [asyncio.run, uvloop.run], ids=["asyncio", "uvloop"])
def test_a_pipe_is_closed_once(run, monkeypatch):
    closed_cleanly = []

    class Watched(io.FileIO):
        def __init__(self, descriptor, mode, buffering, closefd=True):
            super().__init__(descriptor, mode, closefd)

        def close(self):
            if not self.closed:
                super().close()
                closed_cleanly.append(self.mode)

    async def use_a_pipe():
        ended, ends = asyncio.Event(), os.pipe()
        reader, writer = lines.Lines(on_close=ended.set), lines.Lines()
        await reader.connect_pipe(ends[0])
        await writer.connect_pipe(ends[1], writing=True)
        writer.close()
        await ended.wait()
        for each in ends:
            with pytest.raises(OSError, match="Bad file descriptor"):
                os.fstat(each)

    monkeypatch.setattr(lines, "open", Watched, raising=False)
    run(use_a_pipe())
    assert sorted(closed_cleanly) == ["rb", "wb"]
