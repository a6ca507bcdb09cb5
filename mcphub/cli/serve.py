"""`mcphub serve`, `mcphub stdio`, and each plugin's own command."""

from __future__ import annotations

import signal
from typing import TYPE_CHECKING

import click

from mcphub.cli.options import Options, client_option, hub_options

if TYPE_CHECKING:
    import asyncio

    from mcphub.server import Server

_host = click.option("--host", help="The address to listen on.")
_port = click.option(
    "--port", type=click.IntRange(0, 65535), metavar="PORT", help="0 picks a free one."
)


@click.command()
@hub_options
@_host
@_port
@click.option("--open", "browse", is_flag=True, help="Open the console in a browser.")
def serve(options: Options, host: str | None, port: int | None, browse: bool) -> None:
    """Run the hub with every installed plugin, on 127.0.0.1:5000."""
    options = options.with_settings(host=host, serverPort=port)
    options.run(lambda server: _serve_http(server, browse), "debug")


@click.command()
@hub_options
@client_option
def stdio(options: Options, client: str) -> None:
    """Run the hub on standard input and output, for a client that launches its servers."""
    options.run(lambda server: _serve_stdio(server, client), "warning")


@click.command()
@hub_options
@_host
@_port
@client_option
@click.option("--stdio", is_flag=True, help="Serve on standard input and output instead.")
def serve_alone(
    options: Options, host: str | None, port: int | None, client: str, stdio: bool
) -> None:
    """Run this plugin alone, on a port of its own."""
    from mcphub.sources.discovery import select

    (plugin,) = select([click.get_current_context().info_name or ""])
    if set(options.only) - {plugin.name}:
        raise click.UsageError("This runs one plugin. For several, use: mcphub serve --only ...")
    if client != "default" and not stdio:
        raise click.UsageError("--client is for --stdio. On a port, a client's token names it.")
    options = options._replace(only=(plugin.name,))
    if stdio:
        options.run(lambda server: _serve_stdio(server, client), "warning", alone=True)
    else:
        port = plugin.port if port is None else port
        options.with_settings(host=host, serverPort=port).run(_serve_http, "debug", alone=True)


async def _serve_stdio(server: Server, client: str) -> None:
    import asyncio

    from mcphub.hub.status import warnings

    async def warn() -> None:
        await server.hub.ready(everything=True)
        for warning in warnings(server.hub):
            server.hub.log.warning("set_up", problem=warning)

    warning = asyncio.create_task(warn())
    await server.serve_stdio(client, _on_signal())
    warning.cancel()


async def _serve_http(server: Server, browse: bool = False) -> None:
    from mcphub.cli.summary import print_summary

    stopping = _on_signal()
    url = await server.listen()
    await server.hub.ready()
    server.hub.log.info("started", url=url)
    print_summary(server.hub, url, None if server.hub.alone else server.console_link())
    if browse:
        _open_browser(server)
    await stopping.wait()
    server.hub.log.info("stopping", calls_in_flight=server.hub.calls.in_flight)


def _open_browser(server: Server) -> None:
    import threading
    import webbrowser

    link = server.console_link(once=True)

    def browse() -> None:
        if not webbrowser.open(link):
            click.echo("No browser could be started. Open the Console link above.", err=True)

    threading.Thread(target=browse, daemon=True).start()  # Some browsers return only on exit.


def _on_signal() -> asyncio.Event:
    """Set by the first SIGTERM or Ctrl-C. A second one ends the process at once."""
    import asyncio

    loop, stopping = asyncio.get_running_loop(), asyncio.Event()

    def stop(number: int) -> None:
        if stopping.is_set():
            signal.signal(number, signal.SIG_DFL)
            signal.raise_signal(number)
        stopping.set()

    for number in (signal.SIGINT, signal.SIGTERM):
        loop.add_signal_handler(number, stop, number)
    return stopping
