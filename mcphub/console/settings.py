"""Reading and changing the settings. No stored secret leaves through here."""

import os
from typing import Annotated, Any

import msgspec

from mcphub.codec import Json, decode, encode
from mcphub.config.roots import resolve_root
from mcphub.config.settings import HIDDEN_PATHS, PROTECTED_PATHS, RootSetting, Settings
from mcphub.console import model
from mcphub.console.routes import Routes
from mcphub.errors import HubError
from mcphub.hub.hub import Hub
from mcphub.permissions import Permission

_EDITABLE = (
    *("host", "serverPort", "sandboxRoots", "hiddenPaths", "protectedPaths", "permissions"),
    *("tools", "clients", "logging", "limits", "journal"),
)
"""Not `mcpServers` or `plugins`, which can hold keys."""


class Edit(msgspec.Struct, forbid_unknown_fields=True):
    keys: Annotated[tuple[str, ...], msgspec.Meta(min_length=1)]
    value: Any
    """None removes the key."""
    was: list[Any] | None = None
    """A list is replaced whole, so the edit holds only if the list is still this."""


class SettingsEditor:
    def __init__(self, hub: Hub) -> None:
        self._hub, self._config = hub, hub.config
        self.routes: Routes = {
            "GET settings": self._read,
            "POST settings": self._edit,
            "GET settings/root": self._check_root,
        }

    async def _read(self) -> Json:
        config, clients = self._config, self._hub.clients.by_name
        settings = _shown(config.settings)
        settings["permissions"] = {each: each in config.settings.allowed for each in Permission}
        settings["clients"] = {name: client.setting for name, client in clients.items()}
        return {
            "settings": settings,
            "builtInPaths": {"hiddenPaths": HIDDEN_PATHS, "protectedPaths": PROTECTED_PATHS},
            "overrides": {key: config.overrides.get(key) for key in _EDITABLE},
            "file": str(config.file),
            "log": str(self._hub.logs.path),
            "roots": [
                {"path": root.path, "exists": bool(root.inode)} for root in config.rules.roots
            ],
            "withToken": list(config.secrets.tokens),
            "model": model.described(config),
        }

    async def _edit(self, edits: list[Edit]) -> None:
        self._hub.refresh()
        current = _shown(self._config.settings)
        for edit in edits:
            name = ".".join(edit.keys)
            if edit.keys[0] not in _EDITABLE:
                raise HubError(f"The console does not edit {name}. Change it in config.json.")
            if self._config.is_overridden(edit.keys):
                raise HubError(f"An option sets {name} for this run. Start the hub without it.")
            if edit.was is not None and edit.was != current.get(name):
                raise HubError(f"{name} was edited elsewhere just now. Look again, then retry.")
        self._config.update({edit.keys: edit.value for edit in edits})
        self._hub.refresh()

    async def _check_root(self, path: str) -> Json:
        config = self._config
        if not os.path.isabs(os.path.expanduser(path)):
            return {"problem": "Give the whole path, starting with / or ~."}
        try:
            root = resolve_root(RootSetting(path), config.home, config.file.parent)
        except (HubError, OSError, ValueError) as error:
            return {"problem": str(error)}
        if not root.inode:
            return {"problem": f"There is no folder {root.path}."}
        if any(root.path == each.path for each in config.rules.roots):
            return {"problem": f"{root.path} is a root already."}
        return {"path": root.path}


def _shown(settings: Settings) -> Json:
    whole = decode(encode(settings))
    return {key: whole[key] for key in _EDITABLE}
