"""Reading and changing the settings. No stored secret leaves through here."""

import os
from collections.abc import Mapping
from typing import Annotated, Any

import msgspec

from mcphub.chat import providers
from mcphub.codec import Json, decode, encode
from mcphub.config.roots import resolve_root
from mcphub.config.settings import DEFAULT_CLIENT, RootSetting, Settings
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
            "POST settings/model": self._set_model,
            "POST clients/add": self._add_client,
            "POST clients/token": self._new_token,
            "POST clients/remove": self._remove_client,
        }

    async def _read(self) -> Json:
        config, clients = self._config, self._hub.clients.by_name
        settings = _shown(config.settings)
        settings["permissions"] = {each: each in config.settings.allowed for each in Permission}
        settings["clients"] = {name: client.setting for name, client in clients.items()}
        return {
            "settings": settings,
            "defaults": _shown(Settings()),
            "overrides": {key: config.overrides.get(key) for key in _EDITABLE},
            "file": str(config.file),
            "log": str(self._hub.logs.path),
            "roots": [
                {"path": root.path, "exists": bool(root.inode)} for root in config.rules.roots
            ],
            "withToken": list(config.secrets.tokens),
            "model": self._model(),
        }

    def _model(self) -> Json:
        config = self._config
        known = providers.known(config)
        model = {
            "llm": config.settings.llm,
            "hasKey": config.secrets.key("llm") is not None,
            "providers": {
                name: {"model": each.model, "baseUrl": each.base_url}
                for name, each in known.items()
            },
        }
        try:
            endpoint = providers.resolve(config)
        except HubError as error:
            return {**model, "problem": str(error)}
        return {**model, "name": endpoint.model, "keyFrom": endpoint.key and endpoint.key_source}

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
        self._save({edit.keys: edit.value for edit in edits})

    def _save(self, changes: Mapping[tuple[str, ...], Any]) -> None:
        self._config.update(changes)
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

    async def _set_model(self, llm: dict[str, str | None], key: str | None = None) -> None:
        """`llm` has the changed settings. `key` replaces the stored key, and "" forgets it.

        A key is for one service, so it is forgotten when the provider or its address changes.
        """
        config = self._config
        before = config.settings.llm
        config.update({("llm", name): value for name, value in llm.items()})
        after = config.settings.llm
        if key is not None or (before.provider, before.base_url) != (
            after.provider,
            after.base_url,
        ):
            config.secrets.set_key("llm", (key or "").strip() or None)
        self._hub.refresh()

    async def _add_client(self, name: str) -> Json:
        if name in self._hub.clients.by_name:
            raise HubError(f"There is a client {name} already. Choose another name.")
        self._save({("clients", name): {}})
        return await self._new_token(name)

    async def _new_token(self, name: str) -> Json:
        """The only time that a token is shown."""
        self._hub.clients.get(name)
        token = self._config.secrets.issue_token(name, replace=True)
        self._hub.refresh()
        return {"token": token}

    async def _remove_client(self, name: str) -> None:
        if name == DEFAULT_CLIENT:
            raise HubError("The default client cannot be removed. Give it a new token instead.")
        self._config.secrets.revoke_token(name)
        self._save({("clients", name): None})


def _shown(settings: Settings) -> Json:
    whole = decode(encode(settings))
    return {key: whole[key] for key in _EDITABLE}
