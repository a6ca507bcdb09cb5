"""Servers that can be added by name, and the built-in catalogue of them."""

from pathlib import Path
from typing import Literal

import msgspec

from mcphub.codec import Json


class Key(msgspec.Struct, frozen=True):
    """A value that a person supplies. It stands in the entry as `${NAME}`."""

    name: str
    description: str = ""
    required: bool = True
    secret: bool = True
    """A secret is stored apart; any other value is written into the entry."""


class Offer(msgspec.Struct):
    name: str
    description: str
    entry: Json
    """As it goes under `mcpServers`."""
    keys: list[Key] = []
    docs: str = ""
    """An https URL, or nothing."""
    smithery: str = ""
    """Its provider's name on Smithery, if it has one."""
    origin: Literal["catalogue", "registry"] = "catalogue"

    def __post_init__(self) -> None:
        if self.smithery:
            self.docs = f"https://smithery.ai/server/{self.smithery}"


def catalogue(query: str = "") -> list[Offer]:
    """The built-in offers whose name or description has every word of `query`."""
    data = Path(__file__).with_name("catalogue.json").read_bytes()
    words = query.casefold().split()
    return [
        offer
        for offer in msgspec.json.decode(data, type=list[Offer])
        if all(word in f"{offer.name} {offer.description}".casefold() for word in words)
    ]
