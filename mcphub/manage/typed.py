"""A server's entry from what a person types: a URL or a command, with variables or headers."""

import os
import re
import shlex
from collections.abc import Iterable, Sequence

from mcphub.codec import Json
from mcphub.errors import HubError
from mcphub.manage.credentials import key_name
from mcphub.manage.offers import Key, Offer

_PAIR = re.compile(r"\s*([\w.-]+)\s*(?:[=:](.*))?", re.ASCII | re.DOTALL)


def is_url(words: Sequence[str]) -> bool:
    return len(words) == 1 and bool(re.fullmatch(r"\s*\w+://\S*\s*", words[0]))


def words_of(line: str) -> list[str]:
    """A command line's words. The path of a program stays whole, whatever spaces it has."""
    if os.path.exists(line := line.strip()):
        return [line]
    try:
        words = shlex.split(line)
    except ValueError:
        words = []
    if not words:
        raise HubError("Give a URL, or a command with all of its quotes closed.")
    return words


def entry_of(words: Sequence[str]) -> Json:
    """The entry for a URL, a command's words or one command line. It works from any folder."""
    if is_url(words):
        return {"url": words[0].strip()}
    command, *args = words_of(words[0]) if len(words) == 1 else words
    if "/" in command and not command.startswith("$"):
        command = os.path.abspath(os.path.expanduser(command))
    entry: Json = {"command": command, "args": args} if args else {"command": command}
    if "-m" in args or any(os.path.exists(word) and not os.path.isabs(word) for word in args):
        entry["cwd"] = os.getcwd()
    return entry


def put_pairs(offer: Offer, section: str, pairs: Iterable[str]) -> dict[str, str]:
    """Put `NAME=VALUE` or `NAME: VALUE` pairs in an offer's `env` or `headers`.

    A name alone becomes a key to ask for. Returns the values that are for the offer's own keys.
    """
    values = {}
    for pair in pairs:
        if not (found := _PAIR.fullmatch(pair)):
            # The text is not repeated, as it may well be the secret itself.
            raise HubError("Write a variable or header as NAME=VALUE, or as NAME to be asked.")
        name, value = found[1], (found[2] or "").strip()
        if section == "env" and name in [key.name for key in offer.keys]:
            values[name] = value
            continue
        if ("url" in offer.entry) != (section == "headers"):
            raise HubError("--env is for a command, and --header for a URL.")
        if found[2] is None:
            offer.keys.append(key := Key(key_name(name), f"Give the whole value of {name}."))
            value = f"${{{key.name}}}"
        offer.entry.setdefault(section, {})[name] = value
    offer.keys = [key for key in offer.keys if f"${{{key.name}}}" in str(offer.entry)]
    return values
