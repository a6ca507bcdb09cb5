"""Asking the official MCP registry, and turning what it lists into entries.

Anyone can publish there, so a listing may not refer to any variable of this machine, and a person
is shown its entry before it is added.
"""

import asyncio
import os
import re
from contextlib import suppress
from typing import Any
from urllib.parse import quote

import msgspec

from mcphub.codec import Json, decode
from mcphub.errors import HubError
from mcphub.manage.credentials import key_name
from mcphub.manage.offers import Key, Offer

URL_VARIABLE = "MCPHUB_REGISTRY_URL"
_OFFICIAL = "https://registry.modelcontextprotocol.io"
_STATUS = "io.modelcontextprotocol.registry/official"
_SECONDS = 8
_MOST_REQUESTS = 3
_MOST_BYTES = 8 * 1024 * 1024
_RUNNERS = {"npm": ["npx", "-y"], "pypi": ["uvx"], "oci": ["docker", "run", "-i", "--rm"]}


class _Input(msgspec.Struct, rename="camel"):
    """An argument, a variable, a header, or a placeholder inside one of them."""

    name: str = ""
    type: str = ""
    description: str = ""
    value: str | None = None
    default: str | None = None
    value_hint: str = ""
    is_required: bool = False
    is_secret: bool = False
    variables: dict[str, "_Input"] = {}


class _Package(msgspec.Struct, rename="camel"):
    registry_type: str
    identifier: str
    version: str = ""
    transport: Json = {}
    runtime_arguments: list[_Input] = []
    package_arguments: list[_Input] = []
    environment_variables: list[_Input] = []


class _Remote(msgspec.Struct):
    type: str
    url: str
    headers: list[_Input] = []
    variables: dict[str, _Input] = {}


class _Listing(msgspec.Struct, rename="camel"):
    name: str
    description: str = ""
    website_url: str = ""
    repository: Json = {}
    packages: list[_Package] = []
    remotes: list[_Remote] = []


async def search(query: str) -> list[Offer]:
    """The listings that the hub can run. Raises `HubError` if the registry does not answer."""
    words = query.casefold().split()
    # The registry matches one piece of a name, and any of the words may be the one in the name.
    asked = sorted(dict.fromkeys(words), key=len, reverse=True)[:_MOST_REQUESTS]
    pages = await asyncio.gather(*map(_named, asked))
    offers = filter(None, (_offer(item) for page in pages for item in page))
    return list({offer.name: offer for offer in offers if offer.matches(query)}.values())


async def _named(word: str) -> list[Any]:
    params = {"search": word, "version": "latest", "limit": "100"}
    listed = (await _get("servers", params) or {}).get("servers")
    if not isinstance(listed, list):
        raise HubError("The registry's answer has no list of servers.")
    return listed


async def look_up(name: str) -> Offer:
    found = await _get(f"servers/{quote(name, safe='')}/versions/latest", {})
    if found is None:
        raise HubError(f"The registry has no '{name}'. Look for it with: mcphub servers search")
    if (offer := _offer(found)) is None:
        raise HubError(
            f"{name} is withdrawn, or has no npm, PyPI or container package and no address that "
            "the hub can use. Add it by its command: mcphub servers add NAME -- COMMAND"
        )
    return offer


async def _get(path: str, params: dict[str, str]) -> Json | None:
    import aiohttp

    base = (os.environ.get(URL_VARIABLE) or _OFFICIAL).rstrip("/")
    timeout = aiohttp.ClientTimeout(total=_SECONDS)
    try:
        async with (
            aiohttp.ClientSession(timeout=timeout, trust_env=True) as session,
            session.get(f"{base}/v0.1/{path}", params=params) as response,
        ):
            if response.status == 404:
                return None
            response.raise_for_status()
            data = bytearray()
            async for block in response.content.iter_any():
                data += block
                if len(data) > _MOST_BYTES:
                    raise ValueError("its answer is too large")
        return msgspec.convert(decode(data), Json)
    except (aiohttp.ClientError, TimeoutError, ValueError, RecursionError) as error:
        why = str(error) or f"no answer in {_SECONDS} s"
        raise HubError(f"The registry at {base} cannot be used: {why}.") from None


def _offer(item: Any) -> Offer | None:
    """None for a listing that is withdrawn, malformed, or of a kind that the hub cannot run."""
    with suppress(ValueError, LookupError, TypeError, AttributeError):
        if item.get("_meta", {}).get(_STATUS, {}).get("status", "active") != "active":
            return None
        listing, keys = msgspec.convert(_without_nulls(item["server"]), _Listing), _Keys()
        local = [
            package
            for kind in _RUNNERS
            for package in listing.packages
            if package.registry_type == kind and package.transport.get("type") == "stdio"
        ]
        if local and not (local[0].registry_type == "oci" and listing.remotes):
            entry = _local(local[0], keys)
        else:
            entry = _remote(min(listing.remotes, key=lambda each: each.type == "sse"), keys)
        docs = listing.website_url or listing.repository.get("url", "")
        return Offer(
            listing.name,
            listing.description,
            {key: value for key, value in entry.items() if value},
            list(keys.values()),
            docs if docs.startswith("https://") else "",
            origin="registry",
        )
    return None


def _without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_nulls(item) for key, item in value.items() if item is not None}
    return list(map(_without_nulls, value)) if isinstance(value, list) else value


class _Keys(dict[str, Key]):
    """What a person must supply for one listing."""

    def value(self, given: _Input, *, optional: bool = False) -> str | None:
        """An input's text, with `${KEY}` where a person fills it in; None to leave it out."""
        if given.value is not None:
            return self.filled(given.value, given)
        if given.is_required and given.default is not None:
            return _literal(given.default)
        if given.is_required or (optional and given.is_secret):
            return self._ask(given.name or given.value_hint, given, given.is_required)
        return None

    def filled(self, text: str, outer: _Input) -> str:
        def fill(match: re.Match[str]) -> str:
            inner = outer.variables.get(match[1])
            if inner is None:
                return self._ask(match[1], outer, True) if outer.is_secret else match[0]
            known = inner.value if inner.value is not None else inner.default
            return self._ask(match[1], inner, True) if known is None else _literal(known)

        return re.sub(r"\{([\w.-]+)\}", fill, _literal(text))

    def _ask(self, name: str, given: _Input, required: bool) -> str:
        key = key_name(name or str(len(self) + 1))
        self[key] = Key(key, given.description, required, given.is_secret)
        return f"${{{key}}}"


def _literal(text: str) -> str:
    if "$" in text:
        raise ValueError("it could name a variable of this machine")
    return text


def _local(package: _Package, keys: _Keys) -> Json:
    kind, name = package.registry_type, package.identifier
    if not re.fullmatch(r"[@\w][\w@./:+-]*", name + package.version):
        raise ValueError("it is not a package's name")
    env = _pairs(package.environment_variables, keys)
    command, *args = _RUNNERS[kind]
    args += [word for word in _arguments(package.runtime_arguments, keys) if word != "-y"]
    if kind == "oci":
        args += [word for variable in env for word in ("-e", variable)]
    elif package.version:
        name += f"@{package.version}"
    args += [name, *_arguments(package.package_arguments, keys)]
    return {"command": command, "args": args, "env": env}


def _remote(remote: _Remote, keys: _Keys) -> Json:
    return {
        "url": keys.filled(remote.url, _Input(variables=remote.variables)),
        "type": "sse" if remote.type == "sse" else None,
        "headers": _pairs(remote.headers, keys),
    }


def _pairs(inputs: list[_Input], keys: _Keys) -> dict[str, str]:
    values = {_literal(each.name): keys.value(each, optional=True) for each in inputs}
    return {name: value for name, value in values.items() if value is not None}


def _arguments(inputs: list[_Input], keys: _Keys) -> list[str]:
    words = []
    for each in inputs:
        if (value := keys.value(each)) is not None:
            words += [_literal(each.name), value] if each.type == "named" else [value]
    return words
