"""`mcphub call`."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import click

from mcphub.cli.options import Options, client_option, hub_options

if TYPE_CHECKING:
    from mcphub.codec import Json
    from mcphub.server import Server


@click.command()
@hub_options
@client_option
@click.argument("tool")
@click.argument("arguments", nargs=-1)
def call(options: Options, client: str, tool: str, arguments: tuple[str, ...]) -> None:
    """Call TOOL and print its result. Exits 1 if the call fails.

    ARGUMENTS are one JSON object, or - to read it from standard input, or key=value pairs:

    \b
      mcphub call ums-calc expression="0.1 + 0.2"
      mcphub call ums-writefile '{"path": "a.txt", "data": "hello"}'
    """

    async def work(server: Server) -> Json:
        from mcphub.cli.person import caller_at_terminal
        from mcphub.hub.status import misspelt
        from mcphub.terminal import printable

        entry = await server.hub.find(tool)
        for warning in misspelt(server.hub):
            click.echo(f"Warning: {printable(warning)}", err=True)
        parsed = parse_arguments(arguments, entry.schema.get("properties", {}))
        return await server.hub.call(tool, parsed, caller_at_terminal(client))

    finish(options.run(work))


def finish(result: Json) -> None:
    """Print a call's result, and exit with its status."""
    from mcphub.cli.person import clear_progress, print_result

    clear_progress()
    print_result(result)
    sys.exit(1 if result.get("isError") else 0)


def parse_arguments(words: Sequence[str], properties: Json) -> Json:
    """A value is JSON where its schema in `properties` does not take a string, and it parses."""
    from mcphub.codec import portable

    arguments: Json = {}
    for word in map(portable, words):
        key, equals, text = word.partition("=")
        if word == "-" or word.lstrip().startswith("{"):
            arguments |= _object(sys.stdin.buffer.read() if word == "-" else word.encode())
        elif equals:
            arguments[key] = _value(text, properties.get(key))
        else:
            raise click.UsageError(f"'{word}' is neither key=value nor a JSON object.")
    return arguments


def _object(data: bytes) -> Json:
    from mcphub.config import jsonc

    try:
        value = jsonc.loads(jsonc.text_of(data))
    except (ValueError, RecursionError) as error:
        raise click.UsageError(f"The arguments are not valid JSON: {error}.") from None
    if not isinstance(value, dict):
        raise click.UsageError("The arguments must be one JSON object.")
    return value


def _value(text: str, schema: Any) -> Any:
    from mcphub.protocol.jsonrpc import RpcError, parse

    kind = schema.get("type") if isinstance(schema, dict) else None
    try:
        return (
            text
            if kind == "string"
            else parse((text.lower() if kind == "boolean" else text).encode())
        )
    except RpcError:
        return text
