"""Adding, listing and removing third-party servers. A running hub follows the settings."""

import os
import re
import shlex
from collections.abc import Iterable, Mapping
from operator import methodcaller
from typing import NamedTuple

from mcphub.codec import Json, encode
from mcphub.config.store import SCHEMA, Config
from mcphub.errors import HubError
from mcphub.manage import registry
from mcphub.manage.credentials import without_secrets
from mcphub.manage.offers import Offer, catalogue
from mcphub.sources.oauth import Login, Visit, forget_tokens
from mcphub.sources.servers.pins import Pins
from mcphub.sources.servers.placeholders import PLACEHOLDER, resolve, secret_name, with_texts
from mcphub.sources.source import Source
from mcphub.validation import Checker, did_you_mean

_ENTRY = SCHEMA["properties"]["mcpServers"]["additionalProperties"]


class Found(NamedTuple):
    offers: list[Offer]
    problem: str = ""
    """Why the registry's offers are missing."""


async def search(query: str, *, offline: bool = False) -> Found:
    """The catalogue's matches, then the registry's. Without a query, the whole catalogue."""
    offers = catalogue(query)
    if offline or not query.strip():
        return Found(offers)
    try:
        return Found(offers + await registry.search(query))
    except HubError as error:
        return Found(offers, str(error))


async def find_offer(name: str) -> Offer:
    """A name with a slash is the registry's; any other is the catalogue's."""
    if "/" in name:
        return await registry.look_up(name)
    offers = {offer.name: offer for offer in catalogue()}
    if name not in offers:
        raise HubError(
            f"The catalogue has no '{name}'.{did_you_mean(name, offers)} Look for it with 'mcphub "
            f"servers search', or give its command or URL: mcphub servers add {name} -- COMMAND"
        )
    return offers[name]


def short_name(offer: Offer) -> str:
    """A name for the settings, and so for the start of its tools' names."""
    owner, _, last = offer.name.rpartition("/")
    words = [w for w in re.split(r"[^A-Za-z0-9]+", last) if w.lower() not in ("", "mcp", "server")]
    return "-".join(words) or owner.rpartition(".")[2] or last


def add_offer(
    config: Config,
    offer: Offer,
    values: Mapping[str, str],
    name: str | None = None,
    *,
    replace: bool = False,
) -> str:
    """Add an offer, given a value for each of its required keys. Returns the server's name."""
    entry, secrets = dict(offer.entry), {}
    for key in offer.keys:
        placeholder, value = f"${{{key.name}}}", values.get(key.name, "").strip()
        if not value and key.required:
            raise HubError(f"{offer.name} needs {key.name}. {key.description}".strip())
        if not value:
            for section in {"env", "headers"} & set(entry):
                entry[section] = {k: v for k, v in entry[section].items() if v != placeholder}
        elif key.secret:
            secrets[key.name] = value
        else:
            entry = with_texts(entry, methodcaller("replace", placeholder, value))
    name = name or short_name(offer)
    add(config, name, entry, secrets, replace=replace)
    return name


def add(
    config: Config,
    name: str,
    entry: Json,
    secrets: Mapping[str, str] | None = None,
    *,
    replace: bool = False,
) -> list[str]:
    """Add an entry, with values for its `${KEY}`s. Returns the keys that were stored.

    Secrets that are written out in the entry are stored too, and never reach config.json.
    """
    check(config, name, entry, replace=replace)
    entry, found = without_secrets(entry)
    before = _stored(config, name)
    old = config.stored().get("mcpServers", {}).get(name)
    # A key given for one program or address must not pass to the next that takes the name.
    same = old is None or all(old.get(key) == entry.get(key) for key in ("command", "args", "url"))
    given = found | dict(secrets or {})
    _store(config, name, (before if same else {}) | given)
    try:
        config.update({("mcpServers", name): entry})
    except BaseException:
        _store(config, name, before)
        raise
    if not same:
        _forget(config, name)
    return list(given)


def check(config: Config, name: str, entry: Json, *, replace: bool = False) -> None:
    """Raise if `add` would refuse, so that nobody is asked for keys in vain."""
    if not name.strip() or not name.isprintable() or name == "mcphub":
        raise HubError(f"A server cannot be named '{name}'. Choose a short word, such as docs.")
    if name in config.settings.mcp_servers and not replace:
        raise HubError(f"There is a server '{name}' already. Use another name, or --replace.")
    if problems := Checker(_ENTRY, "setting").problems(entry):
        raise HubError(problems)
    if ("command" in entry) == ("url" in entry):
        raise HubError("A server needs either a command or a URL.")
    if not entry.get("url", "${").startswith(("http://", "https://", "${")):
        raise HubError("A server's URL must start with https:// or http://.")


def remove(config: Config, name: str) -> None:
    """Remove a server with all that is kept for it."""
    known(config, name)
    config.update({("mcpServers", name): None})
    _store(config, name, {})
    _forget(config, name)


async def log_in(config: Config, name: str, visit: Visit | None = None) -> None:
    """Have a person approve in a browser: through `visit`, or else in this machine's."""
    if not signs_in(known(config, name)):
        raise HubError(
            f"{name} takes no login: it has a command, or an Authorization header. "
            f"To change its keys, run: mcphub servers key {name}"
        )
    try:
        setting = resolve(name, config.settings.mcp_servers[name], config.secrets).setting
    except HubError as error:
        raise HubError(f"{name} {error}.") from None
    await Login(config, name, setting.url or "", setting.oauth, visit).log_in()


def signs_in(entry: Json) -> bool:
    return "url" in entry and "authorization" not in map(str.lower, entry.get("headers", {}))


def describe(config: Config, name: str, sources: Iterable[Source]) -> Json:
    """A server's entry and its state among a hub's `sources`, with no secret in it."""
    entry = known(config, name)
    source = next((each for each in sources if (each.kind, each.name) == ("server", name)), None)
    return {
        "name": name,
        "target": target(entry),
        "disabled": entry.get("disabled", False),
        "signsIn": signs_in(entry),
        "keys": keys_of(entry),
        "missing": missing_keys(config, name),
        "state": source.state if source else "stopped",
        "problem": source.problem if source else "",
        "output": list(source.output) if source else [],
        "tools": len(source.tools) if source else 0,
        "held": [held._asdict() for held in Pins(config.home, name).held()],
    }


def set_key(config: Config, name: str, key: str, value: str) -> None:
    """Store or replace the value of a `${KEY}` in a server's entry."""
    if key not in (keys := keys_of(known(config, name))):
        raise HubError(
            f"{name} has no ${{{key}}} in its entry. It has: {', '.join(keys) or 'none'}."
        )
    if not value.strip():
        raise HubError(f"No value was given for {key}. Type it, or pipe it in.")
    config.secrets.set_key(secret_name(name, key), value.strip())


def keys_of(entry: Json) -> list[str]:
    """The keys that an entry cannot do without."""
    found = PLACEHOLDER.finditer(encode(entry).decode())
    return list(dict.fromkeys(match[1] for match in found if match[2] is None))


def missing_keys(config: Config, name: str) -> list[str]:
    stored = _stored(config, name)
    return [k for k in keys_of(known(config, name)) if k not in stored and k not in os.environ]


def known(config: Config, name: str) -> Json:
    """A server's entry as the file has it."""
    entries: dict[str, Json] = config.stored().get("mcpServers", {})
    if name not in entries:
        hint = did_you_mean(name, entries) or f" There are: {', '.join(entries) or 'none'}."
        raise HubError(f"There is no server '{name}' in {config.file}.{hint}")
    return entries[name]


def target(entry: Json) -> str:
    """What an entry runs or reaches, with no secret in it."""
    entry, _ = without_secrets(entry)
    return entry.get("url") or shlex.join([entry.get("command", ""), *entry.get("args", ())])


def _forget(config: Config, name: str) -> None:
    forget_tokens(config, name)
    Pins(config.home, name).forget()


def _stored(config: Config, name: str) -> dict[str, str]:
    config.secrets.refresh()
    parts = ((key.rpartition("/"), value) for key, value in config.secrets.keys.items())
    return {key: value for (owner, _, key), value in parts if f"{owner}/" == secret_name(name, "")}


def _store(config: Config, name: str, secrets: Mapping[str, str]) -> None:
    before = _stored(config, name)
    for key in {*before, *secrets}:
        if before.get(key) != secrets.get(key):
            config.secrets.set_key(secret_name(name, key), secrets.get(key))
