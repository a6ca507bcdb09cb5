"""`mcphub tools`."""

from __future__ import annotations

import shutil
from typing import TYPE_CHECKING

import click

from mcphub.cli.call import kinds_of
from mcphub.cli.notices import print_warning
from mcphub.cli.options import Options, client_option, hub_options
from mcphub.terminal import printable

if TYPE_CHECKING:
    from mcphub.codec import Json
    from mcphub.server import Server


@click.command()
@hub_options
@client_option
@click.option("--json", "as_json", is_flag=True, help="Print the full definitions as JSON.")
@click.argument("tool", required=False)
def tools(options: Options, client: str, as_json: bool, tool: str | None) -> None:
    """List the tools, and why any is unavailable; or show TOOL with its arguments."""
    listed, warnings = options.run(lambda server: _gather(server, client, tool))
    if as_json:
        from mcphub.codec import pretty

        click.echo(pretty(listed).encode())
    elif tool:
        _print_tool(*listed)
    else:
        _print_table(listed)
    for warning in warnings:
        print_warning(warning)


async def _gather(server: Server, client: str, tool: str | None) -> tuple[list[Json], list[str]]:
    from mcphub.errors import HubError
    from mcphub.hub.status import warnings
    from mcphub.sources.source import Caller

    hub, listed = server.hub, []
    hub.clients.get(client)
    await hub.ready(everything=True)
    for entry in [await hub.find(tool)] if tool else hub.catalog.entries.values():
        facts: Json = {"source": entry.source.name, "category": entry.spec.category}
        facts |= {"mode": entry.mode, "available": True}
        try:
            hub.calls.check_access(entry, Caller(client))
        except HubError as error:
            facts |= {"available": False, "reason": str(error)}
        listed.append(entry.spec.definition | facts)
    return listed, warnings(hub)


def _print_table(listed: list[Json]) -> None:
    width = max((len(tool["name"]) for tool in listed), default=0)
    room = max(30, shutil.get_terminal_size((120, 0)).columns - width - 2)
    for tool in listed:
        if tool["available"]:
            asks = "(asks first) " if tool["mode"] == "ask" else ""
            text = printable(asks + " ".join(str(tool.get("description", "")).split()))
            text = text if len(text) <= room else text[: room - 3] + "..."
            click.echo(f"{click.style(tool['name'].ljust(width), bold=True)}  {text}")
    if unavailable := [tool for tool in listed if not tool["available"]]:
        click.secho("\nUnavailable", fg="yellow")
        for tool in unavailable:
            click.echo(f"  {printable(tool['reason'])}")


def _print_tool(tool: Json) -> None:
    from mcphub.codec import encode

    schema, page = tool["inputSchema"], click.HelpFormatter(max_width=100)
    rows = []
    for name, each in schema.get("properties", {}).items():
        choices = each["enum"] if isinstance(each.get("enum"), list) else sorted(kinds_of(each))
        facts = [" | ".join(filter(None, map(str, choices)))]
        facts += ["required"] if name in schema.get("required", ()) else []
        facts += [f"default {encode(each['default']).decode()}"] if "default" in each else []
        text = f"{each.get('description', '')} [{'; '.join(filter(None, facts)) or 'any value'}]"
        rows.append((printable(name), printable(text.strip())))
    page.write_text(printable(f"{tool['name']}: {tool.get('description', '')}"))
    if rows:
        with page.section("Arguments"):
            page.write_dl(rows)
    click.echo(page.getvalue(), nl=False)
    if not tool["available"]:
        print_warning(tool["reason"])
