"""The person at the terminal: their approvals, a progress bar, and results printed for them."""

import asyncio
import os
import shutil
import sys

import click

from mcphub.cli.notices import print_error
from mcphub.codec import Json, pretty
from mcphub.hub.approvals import approval_text
from mcphub.sources.source import Approval, Caller
from mcphub.terminal import printable

_BAR = 24
_DIFF_COLOURS = {"+": "green", "-": "red", "@": "cyan"}


def caller_at_terminal(client: str) -> Caller:
    """A caller that asks and draws on the terminal, if there is one."""
    watching = sys.stderr.isatty()
    return Caller(
        client,
        progress=_draw_progress if watching else None,
        approve=_approve if watching and sys.stdin.isatty() else None,
    )


def coloured(diff: str) -> str:
    lines = printable(diff).split("\n")
    return "\n".join(
        click.style(line, fg=_DIFF_COLOURS[line[0]]) if line[:1] in _DIFF_COLOURS else line
        for line in lines
    )


def clear_progress() -> None:
    if sys.stderr.isatty():
        click.echo("\r\x1b[K", nl=False, err=True)


def print_result(result: Json) -> None:
    """An object as JSON, text as it is, and an error to standard error."""
    failed = bool(result.get("isError"))
    if "structuredContent" in result:
        _write(pretty(result["structuredContent"]) + "\n")
        if not failed:
            return
    for at, block in enumerate(result.get("content", ())):
        if block.get("type") != "text":
            _write(pretty(block) + "\n")
        elif failed:
            print_error(block["text"])
        else:
            _write(("\n" if at else "") + block["text"])


def _write(text: str) -> None:
    if sys.stdout.isatty():
        click.echo(printable(text), nl=not text.endswith("\n"))
    else:
        click.echo(text.encode(), nl=False)


def _draw_progress(done: float, total: float | None, message: str | None) -> None:
    if total:
        share = min(1.0, max(0.0, done / total))
        line = f"[{'#' * round(share * _BAR):-<{_BAR}}] {share:4.0%}"
    else:
        line = f"{done:,.0f}"
    line += " " + " ".join(printable(message or "").split())
    click.echo(f"\r\x1b[K{line[: shutil.get_terminal_size().columns - 1]}", nl=False, err=True)


async def _approve(approval: Approval) -> bool:
    clear_progress()
    click.echo(f"{coloured(approval_text(approval))}\nApprove? [y/N] ", nl=False, err=True)
    loop, typed = asyncio.get_running_loop(), asyncio.Event()
    # The loop makes what it waits on non-blocking, so it gets a descriptor of its own.
    terminal = os.open(os.ttyname(0), os.O_RDONLY | os.O_NOCTTY)
    loop.add_reader(terminal, typed.set)
    try:
        await typed.wait()
        return os.read(terminal, 1024).strip().lower() in (b"y", b"yes")
    finally:
        loop.remove_reader(terminal)
        os.close(terminal)
