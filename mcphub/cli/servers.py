"""`mcphub servers`."""

from __future__ import annotations

import asyncio
import os
import sys
from contextlib import suppress
from typing import TYPE_CHECKING

import click

from mcphub.cli.notices import print_error, print_warning
from mcphub.cli.options import Options, config_option
from mcphub.codec import Json, pretty
from mcphub.errors import HubError
from mcphub.manage import importing, typed
from mcphub.manage import servers as manage
from mcphub.manage.offers import Key, Offer
from mcphub.sources.servers.pins import Pins
from mcphub.terminal import printable

if TYPE_CHECKING:
    from mcphub.config.store import Config
    from mcphub.server import Server

_wait = click.option(
    "--wait", default=15.0, metavar="SECONDS", help="How long a server may take to start."
)
_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
_replace = click.option("--replace", is_flag=True, help="Replace a server of the same name.")


@click.group()
def servers() -> None:
    """Manage third-party MCP servers. A running hub follows each change."""


@servers.command("list")
@_json
@_wait
@config_option
def list_(as_json: bool, wait: float, config_file: str | None) -> None:
    """Start each server once, and show its state."""
    config = _config(config_file)
    states = _start_once(config_file, tuple(config.settings.mcp_servers), wait)
    if as_json:
        click.echo(pretty(states).encode())
        return
    for state in states:
        name, ready = state["name"], state["state"] == "ready"
        remark = "disabled" if state["disabled"] else state["state"]
        details = [state["target"], "" if ready else _why_not(state)]
        details += [] if ready else [f"> {line}" for line in state["output"][-5:]]
        if held := ", ".join(each["tool"] for each in state["held"]):
            details.append(f"Changed, and held: {held}. Review with: mcphub servers accept {name}")
        _block(name, f"ready, tools: {state['tools']}" if ready else remark, *details)
    if not states:
        click.echo("No servers yet. Try 'mcphub servers search' or 'mcphub servers import'.")


def _start_once(config_file: str | None, names: tuple[str, ...], wait: float) -> list[Json]:
    async def work(server: Server) -> list[Json]:
        with suppress(TimeoutError):
            async with asyncio.timeout(wait):
                await asyncio.gather(*(source.settled() for source in server.hub.sources))
        return [manage.describe(server.config, name, server.hub.sources) for name in names]

    return Options({}, names, config_file).run(work) if names else []


def _why_not(state: Json) -> str:
    if state["state"] == "starting":
        return "It has not answered yet. A first start may download it: try --wait 120"
    return f"It {state['problem']}" if state["problem"] else ""


@servers.command()
@click.argument("words", nargs=-1)
@click.option("--offline", is_flag=True, help="Look in the built-in catalogue alone.")
@_json
def search(words: tuple[str, ...], offline: bool, as_json: bool) -> None:
    """Search the built-in catalogue and the official registry."""
    offers, problem = asyncio.run(manage.search(" ".join(words), offline=offline))
    if as_json:
        click.echo(pretty(offers).encode())
    else:
        for offer in offers:
            keys = ", ".join(key.name for key in offer.keys if key.required)
            _block(
                offer.name, offer.origin, offer.description, keys and f"Needs {keys}", offer.docs
            )
        click.echo("Add one with: mcphub servers add NAME" if offers else "No server matches.")
    if problem:
        print_warning(f"{problem} Only the built-in catalogue was searched.")


class _Add(click.Command):
    """Notes whether `--` was given. Without it, the -y of `npx -y` would be taken for ours."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.params["separated"] = "--" in args
        return super().parse_args(ctx, args)


@servers.command(cls=_Add)
@click.argument("name")
@click.argument("command", nargs=-1, metavar="[URL | -- COMMAND...]")
@click.option("--as", "alias", metavar="NAME", help="Its name here, if it is a found server.")
@click.option("--env", "-e", multiple=True, metavar="KEY[=VALUE]", help="A variable. Repeatable.")
@click.option("--header", "-H", multiple=True, metavar="'NAME[: VALUE]'", help="Repeatable.")
@click.option("--prefix", help="What its tools' names start with, instead of its name.")
@click.option("--trust", is_flag=True, help="Serve changed tools without asking first.")
@click.option("--yes", "-y", is_flag=True, help="Add a server from the registry without asking.")
@_replace
@config_option
def add(
    name: str,
    command: tuple[str, ...],
    separated: bool,
    alias: str | None,
    env: tuple[str, ...],
    header: tuple[str, ...],
    prefix: str | None,
    trust: bool,
    yes: bool,
    replace: bool,
    config_file: str | None,
) -> None:
    """Add a server that 'search' found, or one of your own.

    A variable or header without a value is asked for. Secrets stay out of config.json.

    \b
      mcphub servers add brave-search
      mcphub servers add docs https://example.com/mcp --header Authorization
      mcphub servers add notes --env NOTES_KEY -- npx -y some-server
    """
    if typed.is_url([name]) or (command and not separated and not typed.is_url(command)):
        raise click.UsageError(
            "Give a name, and then a URL with its https:// or http://, or -- and a command."
        )
    config = _config(config_file)
    if command:
        offer = Offer(name, "", typed.entry_of(command))
    else:
        offer = asyncio.run(manage.find_offer(name))
    name = alias or (name if command else manage.short_name(offer))
    offer.entry |= {"trust": True} if trust else {}
    offer.entry |= {} if prefix is None else {"prefix": prefix}
    values = typed.put_pairs(offer, "env", env) | typed.put_pairs(offer, "headers", header)
    manage.check(config, name, offer.entry, replace=replace)
    if offer.origin == "registry":
        _block(offer.name, "anyone can publish in the registry", manage.target(offer.entry))
        _confirm("Add it?", yes)
    for key in offer.keys:
        # A stranger's listing must not be able to pick up a variable by naming it.
        inherited = offer.origin == "catalogue" and os.environ.get(key.name)
        values[key.name] = values.get(key.name) or inherited or _ask(key)
    manage.add_offer(config, offer, values, name, replace=replace)
    _say(f"Added {name}: {manage.target(manage.known(config, name))}")
    _warn_of_missing_keys(config, name)
    click.echo("See whether it starts with: mcphub servers list")


def _ask(key: Key) -> str:
    """From the person at the terminal, or else the next line of standard input."""
    if not sys.stdin.isatty():
        return sys.stdin.readline().strip() if key.required else ""
    if key.description:
        _say(key.description)
    label = key.name if key.required else f"{key.name} (Enter to skip)"
    default = None if key.required else ""
    return str(click.prompt(label, default, hide_input=key.secret, show_default=False))


@servers.command()
@click.argument("name")
@click.argument("keys", nargs=-1, metavar="[KEY]...")
@config_option
def key(name: str, keys: tuple[str, ...], config_file: str | None) -> None:
    """Ask for a server's keys again, and store them."""
    config = _config(config_file)
    if not (keys := keys or tuple(manage.keys_of(manage.known(config, name)))):
        raise HubError(f"{name} has no ${{KEY}} in its entry, so there is nothing to store.")
    for each in keys:
        manage.set_key(config, name, each, _ask(Key(each)))
        _say(f"Stored {each}.")


@servers.command()
@click.argument("name")
@config_option
def remove(name: str, config_file: str | None) -> None:
    """Remove a server, with its keys and its login."""
    manage.remove(_config(config_file), name)
    _say(f"Removed {name}.")


@servers.command()
@click.argument("name")
@config_option
def login(name: str, config_file: str | None) -> None:
    """Sign in to a remote server with OAuth, in the browser."""
    asyncio.run(manage.log_in(_config(config_file), name))
    _say(f"Logged in to {name}. The hub renews the login by itself.")


@servers.command()
@click.argument("name")
@click.argument("tools", nargs=-1, metavar="[TOOL]...")
@click.option("--yes", "-y", is_flag=True, help="Accept what is shown without asking.")
@_wait
@config_option
def accept(
    name: str, tools: tuple[str, ...], yes: bool, wait: float, config_file: str | None
) -> None:
    """Show how a server's tools have changed, and serve them again."""
    from mcphub.cli.person import coloured

    manage.known(config := _config(config_file), name)
    (state,) = _start_once(config_file, (name,), wait)
    held = {each["tool"]: each for each in state["held"]}
    if not held and state["state"] != "ready":
        raise HubError(f"{name} is not running, so its tools are unknown. {_why_not(state)}")
    if unknown := [tool for tool in tools if tool not in held]:
        raise HubError(
            f"{name} has no held tool '{unknown[0]}'. Held: {', '.join(held) or 'none'}."
        )
    if not (shown := [held[tool] for tool in tools or held]):
        _say(f"{name} has no changed tools.")
        return
    for each in shown:
        click.echo(coloured(each["diff"]))
    _confirm("Accept these changes?", yes)
    accepted = Pins(config.home, name).accept(each["fingerprint"] for each in shown)
    if len(accepted) < len(shown):
        raise HubError(f"{name} has changed again meanwhile. Run this once more to see how.")
    _say(f"Accepted {', '.join(accepted)}.")


@servers.command("import")
@click.argument("where", required=False, metavar="[CLIENT | FILE]")
@click.option("--dry-run", is_flag=True, help="Show what would be added.")
@_replace
@config_option
def import_(where: str | None, dry_run: bool, replace: bool, config_file: str | None) -> None:
    """Take over the servers in a client's config file, or in those of all known clients."""
    config, added, failed = _config(config_file), 0, False
    for path in importing.files_of(where):
        try:
            outcomes = importing.import_file(config, path, replace=replace, dry_run=dry_run)
        except HubError as error:
            print_error(str(error))
            failed = True
            continue
        _say(f"{path}:" if outcomes else f"{path} has no servers.")
        for name, was_added, notes in outcomes:
            verb = "Skipped" if not was_added else "Would add" if dry_run else "Added"
            _say(" ".join([f"  {verb} {name}.", *notes]))
            if was_added and not dry_run:
                added += 1
                _warn_of_missing_keys(config, name)
    if added:
        click.echo(
            "The client's own file is unchanged. Run 'mcphub connect CLIENT', then remove these "
            "servers there, or it will have their tools twice."
        )
    sys.exit(failed)


def _confirm(question: str, yes: bool) -> None:
    if not yes and not sys.stdin.isatty():
        raise HubError("Nothing was changed, as there is no terminal to ask at. Pass --yes.")
    if not yes:
        click.confirm(question, abort=True)


def _config(file: str | None) -> Config:
    return Options({}, config_file=file).config()


def _say(text: str) -> None:
    click.echo(printable(text))


def _warn_of_missing_keys(config: Config, name: str) -> None:
    if missing := manage.missing_keys(config, name):
        print_warning(
            f"{name} needs {', '.join(missing)}. Store it with: mcphub servers key {name}"
        )


def _block(name: str, remark: str, *lines: str) -> None:
    """A heading and its details, each on one line whatever its author put in it."""
    name, remark, *details = (printable(" ".join(text.split())) for text in (name, remark, *lines))
    click.echo(f"{click.style(name, bold=True)} ({remark})")
    click.echo("".join(f"  {line}\n" for line in details if line))
