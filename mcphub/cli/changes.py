"""`mcphub changes` and `mcphub undo`. They act for the owner, and start no plugin."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from datetime import datetime
from typing import TYPE_CHECKING, TypeVar

import click

from mcphub.cli.options import Options, hub_options
from mcphub.terminal import printable

if TYPE_CHECKING:
    from mcphub.codec import Json
    from mcphub.hub.changes import Changes

_T = TypeVar("_T")
_IN_A_LIST, _BY_ITSELF = 6_000, 10_000_000


@click.command()
@hub_options
@click.argument("change", required=False)
@click.option("-n", "--limit", default=10, type=click.IntRange(1), help="How many to show.")
@click.option("--brief", is_flag=True, help="Leave the diffs out.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def changes(options: Options, change: str | None, limit: int, brief: bool, as_json: bool) -> None:
    """Show the latest file changes, newest first, or CHANGE in full."""

    async def gather(journal: Changes) -> list[Json]:
        if change:
            return [await journal.detail(change, _BY_ITSELF)]
        listed = await journal.listed(limit)
        return listed if brief else [await journal.detail(c["change"], _IN_A_LIST) for c in listed]

    found = _with_journal(options, gather)
    if as_json:
        from mcphub.codec import pretty

        click.echo(pretty(found).encode())
        return
    for each in found:
        _print_change(each)
    if not found:
        click.echo("No changes yet.")


@click.command()
@hub_options
@click.argument("change", required=False)
@click.option("--dry-run", is_flag=True, help="Show what it would do.")
def undo(options: Options, change: str | None, dry_run: bool) -> None:
    """Undo CHANGE, or else the last change that still stands. Undoing an undo redoes."""
    done = _with_journal(options, lambda journal: journal.undo_as_owner(change, "owner", dry_run))
    if dry_run:
        click.echo(f"Undoing {done['undone']} would:")
        _print_plan(done | {"change": done["undone"]})
    else:
        click.echo(f"Undid {done['undone']}. To redo it: mcphub undo {done['change']}")
        _print_plan(done)


def _with_journal(options: Options, work: Callable[[Changes], Awaitable[_T]]) -> _T:
    import asyncio

    from mcphub.hub.changes import Changes

    async def run() -> _T:
        journal = Changes(options.config())
        try:
            for number in await journal.run(journal.editor.recover):
                click.echo(f"Rolled back c{number}, which a hub left unfinished.", err=True)
            return await work(journal)
        finally:
            await journal.close()

    return asyncio.run(run())


def _print_change(change: Json) -> None:
    when = datetime.fromisoformat(change["time"]).astimezone().strftime("%Y-%m-%d %H:%M:%S")
    what = " ".join(filter(None, (change["tool"], change.get("title"), change.get("undoes"))))
    undone = f"  (undone by {change['undone_by']})" if "undone_by" in change else ""
    left = "  (what a roll-back had to leave)" if "left_by_rollback" in change else ""
    heading = " ".join(
        printable(f"{when}  {what}, by {change['client']}{undone}{left}").split("\n")
    )
    click.echo(f"{click.style(change['change'], fg='yellow', bold=True)}  {heading}")
    _print_plan(change)
    click.echo()


def _print_plan(change: Json) -> None:
    from mcphub.changes.preview import describe
    from mcphub.cli.person import coloured

    for entry in change["plan"]:
        click.echo(f"  {printable(describe(entry))}")
    if more := change["steps"] - len(change["plan"]):
        click.echo(f"  and {more:,} more; see: mcphub changes {change['change']}")
    click.echo(coloured(change.get("diff", "")), nl=False)
