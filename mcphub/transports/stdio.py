"""MCP on standard input and output."""

import asyncio
import os
import stat
import threading
from contextlib import suppress
from typing import Any

from mcphub.codec import encode
from mcphub.protocol import jsonrpc
from mcphub.protocol.jsonrpc import RpcError
from mcphub.sources.lines import Lines
from mcphub.transports.memory import release_when_idle
from mcphub.transports.questions import Questions
from mcphub.transports.session import Session


async def serve(session: Session, questions: Questions, stopping: asyncio.Event) -> None:
    """Serve until the input ends or `stopping` is set, then finish the calls in flight."""
    loop, hub = asyncio.get_running_loop(), session.hub
    tasks: set[asyncio.Task[None]] = set()
    written = asyncio.Event()

    def send(message: Any) -> None:
        writer.send(encode(message))

    async def answer(line: bytes) -> None:
        try:
            reply = await session.handle(jsonrpc.parse(line), send)
        except RpcError as error:
            reply = error.response()
        if reply:
            send(reply)
        if len(tasks) == 1:  # With no other reply to wait for, the client gets this one now.
            writer.flush()
        tasks.discard(asyncio.current_task())

    def overflow() -> None:
        message = f"A message has at most {reader.limit:,} bytes (setting limits.requestMB)."
        send(RpcError(jsonrpc.INVALID_REQUEST, message).response())

    def output_closed() -> None:
        written.set()
        session.close()
        stopping.set()

    def pressure(full: bool) -> None:
        if not reader.transport.is_closing():
            (reader.transport.pause_reading if full else reader.transport.resume_reading)()

    limit = hub.config.settings.limits.request_bytes
    reader = Lines(
        lambda line: tasks.add(loop.create_task(answer(line))), stopping.set, limit, overflow
    )
    writer = Lines(on_close=output_closed)
    writer.on_pressure, session.push = pressure, send
    (output, copying), (source, _) = _as_pipe(1), _as_pipe(0)
    os.dup2(2, 1)  # From here on, a stray print cannot corrupt the protocol.
    await writer.connect_pipe(output, writing=True)
    await reader.connect_pipe(source)
    releasing = loop.create_task(release_when_idle(hub))
    try:
        await stopping.wait()
    finally:
        releasing.cancel()
    reader.transport.close()
    await asyncio.sleep(0)  # Lets the last lines begin.
    session.stop_asking()
    questions.close()
    await hub.ready()
    await hub.drain()
    hub.tell("closing")
    await asyncio.gather(*tasks, return_exceptions=True)
    writer.close()
    with suppress(TimeoutError):
        await asyncio.wait_for(written.wait(), 10)
    if copying:
        await asyncio.to_thread(copying.join)


def _as_pipe(standard: int) -> tuple[int, threading.Thread | None]:
    """A copy of descriptor 0 or 1 that an event loop can wait on, as it cannot on a file."""
    original = os.dup(standard)
    if stat.S_IFMT(os.fstat(original).st_mode) in (stat.S_IFIFO, stat.S_IFSOCK):
        return original, None
    read_end, write_end = os.pipe()
    source, target = (read_end, original) if standard else (original, write_end)

    def copy() -> None:
        with suppress(OSError), open(source, "rb", 0) as reading, open(target, "wb") as writing:
            while data := reading.read(65536):
                writing.write(data)
                writing.flush()

    thread = threading.Thread(target=copy, daemon=True)
    thread.start()
    return write_end if standard else read_end, thread
