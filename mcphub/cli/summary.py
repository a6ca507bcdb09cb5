"""The hub's state on the terminal, at start-up and for `mcphub doctor`."""

import click

from mcphub import __version__
from mcphub.hub import status
from mcphub.hub.hub import Hub
from mcphub.terminal import printable

Rows = list[tuple[str, str]]


def print_rows(rows: Rows) -> None:
    for label, text in rows:
        colour = "yellow" if label == "Warning" else "cyan"
        click.echo(f"  {click.style(f'{label:<12}', fg=colour)} {printable(text)}")


def state_rows(hub: Hub) -> Rows:
    config = hub.config
    ready = [source for source in hub.sources if source.state == "ready"]
    roots = [root.path + (" (read-only)" if root.read_only else "") for root in config.rules.roots]
    rows = [("Plugins", ", ".join(s.name for s in ready if s.kind == "plugin") or "none")]
    if servers := [f"{s.name} ({s.state})" for s in hub.sources if s.kind == "server"]:
        rows.append(("Servers", ", ".join(servers)))
    return [
        *rows,
        *_tool_rows(hub),
        ("Roots", ", ".join(roots) or "none"),
        ("Permissions", ", ".join(sorted(config.settings.allowed)) or "none"),
        ("Confinement", status.confinement()),
        ("Settings", str(config.file)),
        ("Log", str(hub.logs.path)),
        *(("Warning", warning) for warning in status.warnings(hub)),
    ]


def _tool_rows(hub: Hub) -> Rows:
    entries = hub.catalog.entries
    served = [name for name, entry in entries.items() if not entry.unavailable]
    reasons = [entry.unavailable for entry in entries.values() if entry.unavailable]
    if hub.alone:
        return [("Tools", ", ".join(served) or "none"), *(("Warning", each) for each in reasons)]
    rest = f", {len(reasons)} unavailable" if reasons else ""
    return [("Tools", f"{len(served)} available{rest}; list them with: mcphub tools")]


def print_summary(hub: Hub, url: str, console: str | None) -> None:
    click.secho(f"\nmcphub {__version__} is running\n", bold=True)
    only = "".join(f" --only {name}" for name in sorted(hub.only or ()))
    print_rows(
        [
            *([("Console", console)] if console else []),
            ("MCP", f"{url}/mcp"),
            ("SSE", f"{url}/sse"),
            ("WebSocket", f"ws{url.removeprefix('http')}/"),
            *state_rows(hub),
            (
                "Connect",
                f"mcphub connect CLIENT{only}, or send the token that 'mcphub token' prints",
            ),
        ]
    )
    click.echo()
