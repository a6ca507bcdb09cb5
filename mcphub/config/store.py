"""config.json: created on the first run, checked, reloaded, and edited in place."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec

from mcphub.codec import Json, decode, native, pretty
from mcphub.config import jsonc
from mcphub.config.roots import sandbox_rules
from mcphub.config.secrets import Secrets
from mcphub.config.settings import Settings, first_settings
from mcphub.config.storage import home_folder, locked, private_folder, version_of, write_atomically
from mcphub.errors import HubError
from mcphub.files.sandbox import Rules
from mcphub.validation import Checker

SCHEMA: Json = decode(Path(__file__).with_name("schema.json").read_bytes())


class Config:
    """The settings in force: the file's, with `overrides` laid over them for this run."""

    def __init__(
        self,
        home: str | os.PathLike[str] | None = None,
        file: str | os.PathLike[str] | None = None,
        overrides: Json | None = None,
    ) -> None:
        self.home = Path(home or home_folder()).resolve()
        self.file = Path(file).absolute() if file else self.home / "config.json"
        self.overrides = overrides or {}
        self.fixed_permissions: Json = self.overrides.get("permissions", {})
        self.problem = ""
        """Why the file as it is now cannot be used, while earlier settings stay in force."""
        self._checker = Checker(SCHEMA, "setting")
        try:
            private_folder(self.home)
            self.secrets = Secrets(self.home)
            if not self.file.exists():
                with locked(self.home / "config.lock"):
                    if not self.file.exists():
                        write_atomically(self.file, f"{pretty(first_settings())}\n".encode())
        except OSError as error:
            raise HubError(
                f"Cannot set up {error.filename}: {error.strerror}. "
                "Set MCPHUB_HOME, or --config, to a place that you can write to."
            ) from None
        if problems := self._checker.problems(self.overrides):
            raise HubError(problems)
        self._version = version_of(self.file)
        self.settings, self.rules = self._parse(self._text())
        self._roots = self._root_identities()

    def stored(self) -> Json:
        """The file's own content, as it is now."""
        return self._load(self._text())

    def reload(self) -> None:
        """Take up any change to the file, the secrets or the root folders."""
        self.secrets.refresh()
        version, roots = version_of(self.file), self._root_identities()
        if (version, roots) == (self._version, self._roots):
            return
        self._version, self._roots = version, roots
        try:
            text = self._text()
            if not text.strip():  # Editors empty a file before they write it.
                raise HubError(f"{self.file} is empty. Write {{}} in it to get the defaults.")
            self.settings, self.rules = self._parse(text)
        except HubError as error:
            self.problem = str(error)
            raise
        self.problem, self._roots = "", self._root_identities()

    def update(self, changes: Mapping[tuple[str, ...], Any]) -> None:
        """Set each key path in the file, or remove it for None, keeping all else that is there.

        Raises, with nothing written, if the result would not be valid.
        """
        with locked(self.home / "config.lock"):
            text = self._text()
            self._load(text)
            for keys, value in changes.items():
                text = jsonc.assign(text, keys, value)
            self._parse(text, overridden=False)
            write_atomically(self.file, text.encode())
        self.reload()

    def is_overridden(self, keys: Sequence[str]) -> bool:
        """Whether this run's options hide what the file says at this key path."""
        level: Any = self.overrides
        for key in keys:
            if not isinstance(level, dict) or key not in level:
                return False
            level = level[key]
        return True

    def _root_identities(self) -> list[object]:
        versions = (version_of(native(root.alias or root.path)) for root in self.rules.roots)
        return [version and version[0] for version in versions]

    def _text(self) -> str:
        try:
            return jsonc.text_of(self.file.read_bytes())
        except OSError as error:
            raise HubError(f"{self.file} cannot be read: {error.strerror}.") from None
        except UnicodeError:
            raise HubError(f"{self.file} is not Unicode text. Save it as UTF-8.") from None

    def _load(self, text: str) -> Json:
        try:
            stored = jsonc.loads(text)
        except (ValueError, RecursionError) as error:
            raise HubError(f"{self.file} is not valid JSON: {error}. Mend it there.") from None
        if not isinstance(stored, dict):
            raise HubError(f"{self.file} must hold one JSON object, in braces.")
        return stored

    def _parse(self, text: str, *, overridden: bool = True) -> tuple[Settings, Rules]:
        stored = self._load(text)
        if problems := self._checker.problems(stored):
            raise HubError(f"{self.file}: {problems}")
        try:
            merged = _merge(stored, self.overrides) if overridden else stored
            settings = msgspec.convert(merged, Settings, strict=False)
            return settings, sandbox_rules(settings, self.home, self.file)
        except (OSError, ValueError) as error:
            raise HubError(f"{self.file}: {error}.") from None


def _merge(base: Any, over: Any) -> Any:
    if isinstance(base, dict) and isinstance(over, dict):
        return base | {key: _merge(base.get(key), value) for key, value in over.items()}
    return over
