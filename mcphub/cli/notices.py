"""Warnings and errors, as every command prints them."""

import click

from mcphub.terminal import printable


def print_warning(text: str) -> None:
    click.secho(f"Warning: {printable(text)}", fg="yellow", err=True)


def print_error(text: str) -> None:
    click.echo(f"Error: {printable(text)}", err=True)
