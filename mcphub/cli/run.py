"""`mcphub run`."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from mcphub.cli.call import finish, parse_arguments
from mcphub.cli.options import Options, client_option, hub_options
from mcphub.errors import HubError
from mcphub.terminal import printable

if TYPE_CHECKING:
    from mcphub.codec import Json
    from mcphub.hub.operations.saved import Operation, SavedOperations
    from mcphub.server import Server


@click.command()
@hub_options
@client_option
@click.argument("source", metavar="FILE_OR_NAME", required=False)
@click.argument("inputs", nargs=-1)
@click.option("--dry-run", is_flag=True, help="Show what it would change.")
@click.option(
    "--save", "action", flag_value="save", help="Save FILE under its name; do not run it."
)
@click.option("--remove", "action", flag_value="remove", help="Remove the saved operation NAME.")
@click.option("--list", "action", flag_value="list", help="List the saved operations.")
def run(
    options: Options,
    client: str,
    source: str | None,
    inputs: tuple[str, ...],
    dry_run: bool,
    action: str | None,
) -> None:
    """Run the operation in FILE (- is standard input), or the one saved as NAME.

    Its file changes are one change: all of them stay, or none. Exits 1 if it fails.
    INPUTS are key=value pairs, or one JSON object:

    \b
      mcphub run upgrade-links.json --save
      mcphub run upgrade-links folder=docs
    """
    from mcphub.hub.operations.saved import SavedOperations

    saved = SavedOperations(options.config().home)
    if action == "list":
        _list(saved)
    elif source is None:
        raise click.UsageError("Give a file, or the name of a saved operation (see --list).")
    elif action and (inputs or dry_run):
        raise click.UsageError(f"--{action} takes no inputs and no --dry-run.")
    elif action == "remove":
        saved.remove(source)
        click.echo(f"Removed {source}.")
    elif action == "save":
        _save(saved, _load(saved, source))
    else:
        operation = _load(saved, source)
        arguments = operation.arguments(parse_arguments(inputs, operation.schema["properties"]))
        finish(options.run(lambda server: _run(server, arguments | {"dry_run": dry_run}, client)))


def _load(saved: SavedOperations, source: str) -> Operation:
    from mcphub.hub.operations.saved import Operation

    if source == "-":
        return Operation.parse(sys.stdin.buffer.read(), Path("stdin"))
    # A saved name wins, so that a file which a tool wrote here cannot stand in for it.
    if source in saved.names():
        return saved.get(source)
    try:
        return Operation.parse(Path(source).read_bytes(), Path(source))
    except OSError as error:
        raise HubError(
            f"{source} cannot be read ({error.strerror}), and no saved operation has that name. "
            "See: mcphub run --list"
        ) from None


async def _run(server: Server, arguments: Json, client: str) -> Json:
    import asyncio
    import signal

    from mcphub.cli.person import caller_at_terminal
    from mcphub.hub.calls import UnknownTool

    caller = caller_at_terminal(client)
    caller.whole = not sys.stdout.isatty()
    running = asyncio.create_task(server.hub.call("run_operation", arguments, caller))
    # Like Ctrl-C, these roll back now, where dying would leave that to the next command.
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:  # As under nohup.
            asyncio.get_running_loop().add_signal_handler(number, running.cancel)
    try:
        return await running
    except asyncio.CancelledError:
        raise click.Abort from None
    except UnknownTool:
        raise HubError(
            "Operations need a tool that changes files, or a third-party server, and this hub has "
            "neither. See: mcphub tools"
        ) from None


def _save(saved: SavedOperations, operation: Operation) -> None:
    import shlex

    verb = "Replaced" if operation.name in saved.names() else "Saved"
    saved.save(operation)
    click.echo(f"{verb} {operation.name}. To run it: mcphub run {shlex.quote(operation.name)}")


def _list(saved: SavedOperations) -> None:
    from mcphub.codec import encode

    for name in saved.names():
        try:
            operation = saved.get(name)
        except HubError as error:
            click.echo(printable(f"{name}\n  {error}"))
            continue
        inputs = [
            f"[{key}={encode(each['default']).decode()}]" if "default" in each else f"{key}=..."
            for key, each in operation.inputs.items()
        ]
        about = operation.description or ", ".join(step["tool"] for step in operation.steps[:10])
        click.echo(printable(f"{' '.join([name, *inputs])}\n  {about}"))
    if not saved.names():
        click.echo("No saved operations. Save one with: mcphub run FILE --save")
