"""The hub's clients: their tokens, and how each AI application is set up."""

import shlex

from mcphub.codec import Json
from mcphub.config.settings import DEFAULT_CLIENT
from mcphub.console.routes import Routes
from mcphub.errors import HubError
from mcphub.hub.hub import Hub
from mcphub.manage import connect
from mcphub.manage.apps import APPS


class Clients:
    def __init__(self, hub: Hub, url: str) -> None:
        self._hub, self._config, self._url = hub, hub.config, url
        self.routes: Routes = {
            "GET connect": self._connect,
            "POST clients/add": self._add,
            "POST clients/token": self._new_token,
            "POST clients/remove": self._remove,
        }

    async def _connect(self) -> list[Json]:
        config = self._config
        return [
            {
                "title": app.title,
                "overHttp": app.url_key and f"mcphub connect {name} --url {shlex.quote(self._url)}",
                "command": f"mcphub connect {name}",
                "file": str(app.file()),
                "snippet": connect.snippet(
                    name, connect.stdio_entry(config, name, connect.client_for(config, name))
                ),
            }
            for name, app in APPS.items()
        ]

    async def _add(self, name: str) -> Json:
        if name in self._hub.clients.by_name:
            raise HubError(f"There is a client {name} already. Choose another name.")
        self._config.update({("clients", name): {}})
        self._hub.refresh()
        return await self._new_token(name)

    async def _new_token(self, name: str) -> Json:
        """The only time that a token is shown."""
        self._hub.clients.get(name)
        token = self._config.secrets.issue_token(name, replace=True)
        self._hub.refresh()
        return {"token": token}

    async def _remove(self, name: str) -> None:
        if name == DEFAULT_CLIENT:
            raise HubError("The default client cannot be removed. Give it a new token instead.")
        self._config.secrets.revoke_token(name)
        self._config.update({("clients", name): None})
        self._hub.refresh()
