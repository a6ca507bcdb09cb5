"""`mcphub token`."""

import click

from mcphub.cli.options import Options, config_option
from mcphub.errors import HubError


@click.command()
@config_option
@click.argument("client", default="default")
@click.option("--tools", multiple=True, metavar="NAME", help="Limit it to this tool or pattern.")
@click.option("--new", is_flag=True, help="Replace the token; the old one stops working.")
@click.option("--revoke", is_flag=True, help="Remove the token, and cut off whoever is using it.")
@click.option("--admin", is_flag=True, help="The console's token instead of a client's.")
def token(
    config_file: str | None,
    client: str,
    tools: tuple[str, ...],
    new: bool,
    revoke: bool,
    admin: bool,
) -> None:
    """Print CLIENT's token, making the client and its token if need be."""
    if admin and (tools or client != "default"):
        raise click.UsageError("--admin is for the console. Give it without a client and --tools.")
    config = Options({}, config_file=config_file).config()
    if admin:
        if new or revoke:
            config.secrets.replace_admin_token()
        click.echo(config.secrets.admin_token)
    elif revoke:
        if not config.secrets.revoke_token(client):
            known = ", ".join(config.secrets.tokens) or "none"
            raise HubError(f"The client '{client}' has no token. These have: {known}.")
        click.echo(f"Revoked the token of {client}.")
    else:
        # A client that was removed from the settings must not get its old token back.
        unknown = client != "default" and client not in config.settings.clients
        if tools:
            config.update({("clients", client, "tools"): list(tools)})
        elif unknown:
            config.update({("clients", client): {}})
        click.echo(config.secrets.issue_token(client, replace=new or unknown))
