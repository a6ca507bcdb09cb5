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

    def matches(self, query: str) -> bool:
        """Whether its name and description have every word of `query`."""
        text = f"{self.name} {self.description}".casefold()
        return all(word in text for word in query.casefold().split())


def catalogue(query: str = "") -> list[Offer]:
    """The built-in offers that match `query`."""
    data = Path(__file__).with_name("catalogue.json").read_bytes()
    return [offer for offer in msgspec.json.decode(data, type=list[Offer]) if offer.matches(query)]
