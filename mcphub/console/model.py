"""The model's provider and key. The key goes in, and never comes out."""

from mcphub.chat import providers
from mcphub.codec import Json
from mcphub.config.store import Config
from mcphub.console.routes import Routes
from mcphub.errors import HubError
from mcphub.hub.hub import Hub
from mcphub.manage.credentials import without_secrets
from mcphub.sources.servers.placeholders import PLACEHOLDER


def described(config: Config) -> Json:
    known, llm = providers.known(config), config.settings.llm
    model = {
        "llm": {"provider": llm.provider, "model": llm.model, "baseUrl": _address(llm.base_url)},
        "hasKey": config.secrets.key("llm") is not None,
        "providers": {
            name: {"model": each.model, "baseUrl": _address(each.base_url)}
            for name, each in known.items()
        },
    }
    try:
        endpoint = providers.resolve(config)
    except HubError as error:
        return {**model, "problem": str(error)}
    return {**model, "name": endpoint.model, "keyFrom": endpoint.key and endpoint.key_source}


def _address(url: str | None) -> str | None:
    """An address can hold a password or a key."""
    return url and without_secrets({"url": url})[0]["url"]


class ModelEditor:
    def __init__(self, hub: Hub) -> None:
        self._hub = hub
        self.routes: Routes = {"POST settings/model": self._set}

    async def _set(self, llm: dict[str, str | None], key: str | None = None) -> None:
        """`llm` has the changed settings. `key` replaces the stored key, and "" forgets it.

        A key is for one service, so it is forgotten when the provider or its address changes.
        """
        if PLACEHOLDER.search(llm.get("baseUrl") or ""):
            raise HubError("${…} stands for a secret that is not shown. Type the whole base URL.")
        config = self._hub.config
        before = config.settings.llm
        config.update({("llm", name): value for name, value in llm.items()})
        after = config.settings.llm
        moved = (before.provider, before.base_url) != (after.provider, after.base_url)
        if key is not None or moved:
            config.secrets.set_key("llm", (key or "").strip() or None)
        self._hub.refresh()
