"""`mcphub call`."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import click

from mcphub.cli.notices import print_warning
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

    'mcphub tools TOOL' lists a tool's arguments.
    """

    async def work(server: Server) -> Json:
        from mcphub.cli.person import caller_at_terminal
        from mcphub.hub.status import misspelt

        entry = await server.hub.find(tool)
        for warning in misspelt(server.hub):
            print_warning(warning)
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
    """A value is JSON if it parses, unless its schema in `properties` takes only text."""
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

    kinds = kinds_of(schema) - {"null"}
    if kinds == {"string"}:
        return text
    try:
        return parse((text.lower() if kinds == {"boolean"} else text).encode())
    except RpcError:
        return text


def kinds_of(schema: Any) -> set[str]:
    """The JSON types that a schema allows, with "" for a part of it that does not say."""
    match schema:
        case {"type": str(kind)}:
            return {kind}
        case {"type": list(kinds)}:
            return set(map(str, kinds))
        case {"anyOf": list(options)} | {"oneOf": list(options)}:
            return {kind for option in options for kind in kinds_of(option)}
        case {"enum": list(values)} if all(isinstance(value, str) for value in values):
            return {"string"}
    return {""}
