"""The definitions that a server's tools had when first seen, and the changes that are held."""

import difflib
import hashlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import msgspec

from mcphub.codec import Json, decode, encode
from mcphub.config.storage import locked, private_folder, version_of, write_atomically
from mcphub.errors import HubError

_FORMAT = 1
_PINNED = ("title", "description", "inputSchema", "outputSchema", "annotations")


class _Stored(msgspec.Struct):
    version: int = _FORMAT
    accepted: dict[str, Json] = {}
    """A tool that is withdrawn stays here, or it could come back changed."""
    held: dict[str, Json] = {}
    offered: list[str] = []


class Held(NamedTuple):
    tool: str
    """The server's own name for it."""
    diff: str
    """The server's text: print it with `printable`."""
    fingerprint: str


class Pins:
    """One server's pins. Every process on the home shares them, and each method may block."""

    def __init__(self, home: Path, server: str) -> None:
        self._path = home / "pins" / f"{_digest(encode(server))}.json"

    @property
    def version(self) -> object:
        """Differs whenever the pins do."""
        return version_of(self._path)

    def review(self, tools: dict[str, Json], trust: bool) -> dict[str, Json]:
        """Pin the tools that are new. Returns the accepted definitions of those that changed."""
        with self._editing() as stored:
            stored.held, stored.offered = {}, list(tools)
            for name, tool in tools.items():
                old = stored.accepted.get(name, tool)
                if trust or old == tool or _text(old) == _text(tool):
                    stored.accepted[name] = tool
                else:
                    stored.held[name] = tool
            return {name: stored.accepted[name] for name in stored.held}

    def remembered(self) -> dict[str, Json]:
        """The tools that were in use when the server was last heard from."""
        stored = self._read()
        return {name: stored.accepted[name] for name in stored.offered if name not in stored.held}

    def held(self) -> list[Held]:
        """The changes that a hub has seen, and nobody has accepted."""
        stored, found = self._read(), []
        for name, tool in stored.held.items():
            old, new = _text(stored.accepted[name]), _text(tool)
            lines = difflib.unified_diff(
                old.split("\n"), new.split("\n"), f"{name} (accepted)", f"{name} (now)", lineterm=""
            )
            found.append(Held(name, "\n".join(lines), _digest(new.encode())))
        return found

    def accept(self, fingerprints: Iterable[str]) -> list[str]:
        """Accept just the changes that were shown, not any made since. Returns their tools."""
        shown = set(fingerprints)
        with self._editing() as stored:
            names = [n for n, tool in stored.held.items() if _digest(_text(tool).encode()) in shown]
            for name in names:
                stored.accepted[name] = stored.held.pop(name)
        return names

    def forget(self) -> None:
        self._path.unlink(missing_ok=True)

    def _read(self) -> _Stored:
        try:
            stored = msgspec.json.decode(self._path.read_bytes(), type=_Stored)
        except FileNotFoundError:
            return _Stored()
        except (OSError, ValueError) as error:
            raise HubError(
                f"has pins that cannot be read ({error}). Remove {self._path} to pin it afresh"
            ) from None
        if stored.version > _FORMAT:
            raise HubError(f"has pins from a newer mcphub, in {self._path}. Upgrade this one")
        return stored

    @contextmanager
    def _editing(self) -> Iterator[_Stored]:
        with locked(private_folder(self._path.parent) / "pins.lock"):
            stored = self._read()
            before = encode(stored)
            yield stored
            if (after := encode(stored)) != before:
                write_atomically(self._path, after)


def _text(tool: Json) -> str:
    """What a model or a client acts on, in one spelling."""
    pinned = decode(encode({key: tool[key] for key in ("name", *_PINNED) if tool.get(key)}))
    return msgspec.json.format(msgspec.json.encode(pinned, order="sorted"), indent=2).decode()


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]
