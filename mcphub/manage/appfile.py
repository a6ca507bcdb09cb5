"""Reading and editing an AI client's settings, in JSON with comments or in TOML."""

import json
import os
import tomllib
from collections.abc import Mapping
from copy import deepcopy
from pathlib import Path
from typing import Any

from mcphub.codec import Json
from mcphub.config import jsonc
from mcphub.config.storage import write_atomically
from mcphub.errors import HubError

Edits = Mapping[tuple[str, ...], Any]
"""A value for each key path, or None to remove it."""


class AppFile:
    """A file that is missing counts as empty. One that cannot be parsed raises."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.toml = path.suffix.lower() == ".toml"
        try:
            data = path.read_bytes() if path.exists() else b""
            self._encoding = json.detect_encoding(data)
            self.text = data.decode(self._encoding)
            self.content = parse(self.text, self.toml, str(path))
        except OSError as error:
            raise HubError(f"{path} cannot be read: {error.strerror}.") from None
        except UnicodeError:
            raise HubError(f"{path} is not Unicode text. Save it as UTF-8.") from None

    def edit(self, edits: Edits, *, private: bool = False) -> bool:
        """Write the edits and keep all else. False if there was nothing to change."""
        _apply(edits, wanted := deepcopy(self.content))
        if wanted == self.content:
            return False
        by_hand = "Use --print, and add the entry yourself."
        text = edited(self.text, edits, self.toml)
        # A table that is added among dotted keys can take the keys after it for its own.
        if parse(text, self.toml, f"{self.path}, with the new entry,") != wanted:
            raise HubError(f"{self.path} cannot be edited without changing other keys. {by_hand}")
        if self.path.exists() and not os.access(self.path, os.W_OK):
            raise HubError(f"{self.path} is read-only. {by_hand}")
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            if private and self.path.exists():
                self.path.chmod(0o600)
            write_atomically(self.path, text.encode(self._encoding))
        except OSError as error:
            raise HubError(f"{self.path} cannot be written: {error.strerror}.") from None
        return True


def parse(text: str, toml: bool, name: str) -> Json:
    try:
        content = tomllib.loads(text) if toml else jsonc.loads(text)
    except (ValueError, RecursionError) as error:
        kind = "TOML" if toml else "JSON"
        raise HubError(f"{name} is not valid {kind}: {error}. Nothing was changed.") from None
    if not isinstance(content, dict):
        raise HubError(f"{name} must hold one JSON object, in braces. Nothing was changed.")
    return content


def edited(text: str, edits: Edits, toml: bool) -> str:
    if toml:
        return _edited_toml(text, edits)
    for keys, value in edits.items():
        text = jsonc.assign(text, keys, value)
    return text


def _edited_toml(text: str, edits: Edits) -> str:
    import tomlkit

    all_crlf = 0 < text.count("\r\n") == text.count("\n")
    document = tomlkit.parse(text.replace("\r\n", "\n") if all_crlf else text)
    _apply(edits, document)
    return tomlkit.dumps(document).replace("\n", "\r\n" if all_crlf else "\n")


def _apply(edits: Edits, document: Any) -> None:
    for keys, value in edits.items():
        table, depth = document, 0
        while depth < len(keys) - 1 and table.get(keys[depth]) is not None:
            table, depth = table[keys[depth]], depth + 1
        if value is not None:
            for key in reversed(keys[depth + 1 :]):
                value = {key: value}
            table[keys[depth]] = value
        elif depth == len(keys) - 1:
            table.pop(keys[depth], None)
