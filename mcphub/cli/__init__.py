"""The `mcphub` command. Each subcommand's module is imported only when that is run."""

import os
import sys
from importlib import import_module
from typing import Any

import click

from mcphub import __version__
from mcphub.errors import HubError

# Name: its module, and its line in `mcphub --help`.
COMMANDS = {
    "serve": ("serve", "Run the hub with every installed plugin."),
    "stdio": ("serve", "Run the hub on standard input and output."),
    "tools": ("tools", "List the tools, and why any is unavailable."),
    "call": ("call", "Call one tool and print its result."),
    "changes": ("changes", "Show recent file changes, with their diffs."),
    "undo": ("changes", "Undo the last file change, or a named one."),
    "run": ("run", "Run an operation: several steps as one change."),
    "chat": ("chat", "Chat with a model that uses the tools."),
    "servers": ("servers", "Manage third-party MCP servers."),
    "connect": ("connect", "Add the hub to an AI client's configuration."),
    "token": ("token", "Print, make or revoke a client's token."),
    "doctor": ("doctor", "Diagnose the set-up."),
    "new-plugin": ("new_plugin", "Write a working plugin package with a test."),
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module = import_module(f"mcphub.cli.{COMMANDS[cmd_name][0]}")
        command: click.Command = getattr(module, cmd_name.replace("-", "_"))
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        try:
            return super().resolve_command(ctx, args)
        except click.NoSuchCommand as error:  # Click can suggest only commands that are loaded.
            raise click.NoSuchCommand(error.command_name, possibilities=COMMANDS, ctx=ctx) from None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, line) for name, (_, line) in COMMANDS.items()])


@click.group(cls=_Commands)
@click.version_option(__version__, prog_name="mcphub")
def commands() -> None:
    """A tool server for AI clients: confined plugins, and file changes that can be undone."""


def main(command: click.Command = commands, **options: Any) -> None:
    """Run a command. An expected failure is one line, with no traceback."""
    try:
        command.main(help_option_names=["-h", "--help"], max_content_width=100, **options)
    except HubError as error:
        _fail(str(error))
    except OSError as error:
        if not error.filename:
            raise
        _fail(f"{error.filename}: {error.strerror}.")


def _fail(text: str) -> None:
    from mcphub.cli.notices import print_error

    print_error(text)
    sys.exit(1)


def alone() -> None:
    """Each plugin's own command: runs the plugin whose name the script has."""
    from mcphub.cli.serve import serve_alone

    main(serve_alone, prog_name=os.path.basename(sys.argv[0]))
