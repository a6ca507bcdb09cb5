"""`mcphub connect`."""

from pathlib import Path

import click

from mcphub.cli.options import Options, UserPath, hub_options
from mcphub.manage import connect as entries
from mcphub.manage.apps import APPS, app_name
from mcphub.sources import discovery


@click.command(epilog=f"CLIENT is one of: {', '.join(APPS)}.")
@click.argument("app", metavar="CLIENT")
@click.option("--print", "just_print", is_flag=True, help="Print the entry; change no file.")
@click.option("--http", is_flag=True, help="Reach a running 'mcphub serve', with a token.")
@click.option("--url", help="Its address, if not the one in the settings. Implies --http.")
@click.option("--project", is_flag=True, help="Use the client's file in this folder.")
@click.option("--file", type=UserPath(dir_okay=False, path_type=Path), help="Use this file.")
@click.option("--name", default=entries.ENTRY_NAME, help="The entry's name in that file.")
@click.option("--client", metavar="NAME", help="Give it this named client's rights.")
@hub_options
def connect(
    options: Options,
    app: str,
    just_print: bool,
    http: bool,
    url: str | None,
    project: bool,
    file: Path | None,
    name: str,
    client: str | None,
) -> None:
    """Add the hub to an AI client's configuration, keeping the rest of that file.

    The client then starts the hub by itself, with the options given here.
    """
    app, passed_on = app_name(app), _passed_on(options)
    config = options.config()
    # A wrong name would otherwise show only in the client's log, as a hub that does not start.
    discovery.select(each for each in options.only if each not in config.settings.mcp_servers)
    client = entries.client_for(config, app, client)
    if not (http or url):
        entry = entries.stdio_entry(config, app, client, passed_on)
    elif passed_on:
        raise click.UsageError(f"With --http, give {passed_on[0]} to 'mcphub serve' instead.")
    elif project and not just_print:
        raise click.UsageError(
            "A project's file is often shared, so the token stays out of it. "
            "Leave out --project or --http."
        )
    else:
        entry = entries.http_entry(config, app, client, url)
    path, title = file or APPS[app].file(project=project), APPS[app].title
    if just_print:
        click.echo(f"For {path}:", err=True)
        click.echo(entries.snippet(app, entry, name).encode(), nl=False)
    elif entries.connect(app, entry, path, name):
        running = " Keep 'mcphub serve' running." if http or url else ""
        click.echo(f"Added {name} to {path}. Restart {title} to use it.{running}")
    else:
        click.echo(f"{path} has this entry already.")


def _passed_on(options: Options) -> list[str]:
    """The options of this command that `mcphub stdio` takes."""
    pairs = [("--root", root) for root in options.overrides.get("sandboxRoots", ())]
    permissions = options.overrides["permissions"]
    pairs += [("--allow" if on else "--deny", flag) for flag, on in permissions.items()]
    pairs += [("--only", name) for name in options.only]
    return [word for pair in pairs for word in pair]
