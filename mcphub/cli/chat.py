"""`mcphub chat`."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from mcphub.cli.options import Options, UserPath, client_option, hub_options
from mcphub.errors import HubError
from mcphub.terminal import printable

if TYPE_CHECKING:
    from mcphub.chat.history import History, SavedTranscript


@click.command()
@click.argument("question", nargs=-1)
@click.option(
    "--provider",
    metavar="NAME",
    help="openai, anthropic, gemini, deepseek, ollama, openai-compatible, or one of yours.",
)
@click.option("--model", metavar="NAME", help="The provider's name for the model.")
@click.option("--base-url", metavar="URL", help="The address of the provider's API.")
@click.option("--stream/--no-stream", default=True, help="Ask for answers piece by piece.")
@click.option("--continue", "-c", "go_on", is_flag=True, help="Go on with the last chat.")
@click.option("--resume", metavar="ID", help="Go on with this chat.")
@click.option("--list", "listing", is_flag=True, help="List the saved chats.")
@click.option("--delete", metavar="ID", multiple=True, help="Delete a saved chat. Repeatable.")
@click.option(
    "--watch",
    metavar="DIR",
    type=UserPath(exists=True, file_okay=False, path_type=Path),
    help="Tell the model of changes in this folder, with QUESTION as its instruction.",
)
@click.option("--url", metavar="URL", help="Use the running hub at this address.")
@click.option("--token", metavar="TOKEN", help="Its token; or set MCP_SERVER_AUTH_TOKEN.")
@hub_options
@client_option
def chat(
    options: Options,
    question: tuple[str, ...],
    provider: str | None,
    model: str | None,
    base_url: str | None,
    stream: bool,
    go_on: bool,
    resume: str | None,
    listing: bool,
    delete: tuple[str, ...],
    watch: Path | None,
    url: str | None,
    token: str | None,
    client: str,
) -> None:
    """Chat with a model that uses the tools. With a QUESTION, answer it and exit.

    \b
      mcphub chat --provider ollama --model qwen3
      mcphub chat "How many 404s are in access.log?"
      mcphub chat --watch inbox "File each new invoice under its year"
    """
    from mcphub.chat import History, Model, resolve
    from mcphub.chat.extra import needing_extra
    from mcphub.codec import portable
    from mcphub.files.sandbox import is_within

    config = options.config()
    history = History(config.home)
    if listing or delete:
        _manage(history, delete, listing)
        return
    text = portable(" ".join(question)).strip()
    if (question or watch) and not text:
        raise click.UsageError('Say what the model should do, as in: "Summarize each new file".')
    hub_only = options.only or options.overrides != {"permissions": {}}
    if url and hub_only:
        raise click.UsageError("--root, --allow, --deny and --only cannot change a running hub.")
    if token and not url:
        raise click.UsageError("--token is for a running hub. Name it with --url.")
    if watch and not url:
        folder = portable(str(watch.resolve()))
        if not any(is_within(folder, root.path) for root in config.rules.roots):
            raise HubError(f"The tools cannot reach {folder}. Add: --root {watch}")
    with needing_extra():
        from mcphub.chat.terminal.program import Program

    chosen = Model(resolve(config, provider, model, base_url), streaming=stream)
    program = Program(config, chosen, _transcript(history, resume, go_on), text, watch)
    if url:
        import asyncio

        from mcphub.chat.remote import locate

        status = asyncio.run(program.with_running_hub(locate(config, url, token, client)))
    else:
        status = options.run(lambda server: program.with_own_hub(server.hub, client))
    sys.exit(status)


def _manage(history: History, delete: tuple[str, ...], listing: bool) -> None:
    for each in delete:
        history.delete(each)
        click.echo(f"Deleted chat {each}.")
    if listing:
        summaries = history.summaries()
        for summary in summaries:
            click.echo(
                printable(f"{summary.id}  {summary.updated:%Y-%m-%d %H:%M}  {summary.title}")
            )
        if not summaries:
            click.echo("There are no saved chats.", err=True)


def _transcript(history: History, resume: str | None, go_on: bool) -> SavedTranscript:
    if resume:
        return history.open(resume)
    if not go_on:
        return history.new()
    for latest in history.summaries():
        return history.open(latest.id)
    raise HubError("There is no chat to continue. Start one with: mcphub chat")
