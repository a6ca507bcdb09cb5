"""Third-party servers. `mcphub.manage` does the work, as it does for the commands."""

import asyncio
from collections.abc import AsyncGenerator

from mcphub.codec import Json
from mcphub.console.routes import Routes
from mcphub.errors import HubError
from mcphub.hub.hub import Hub
from mcphub.manage import servers, typed
from mcphub.manage.offers import Offer, catalogue
from mcphub.sources.servers.pins import Pins


class Servers:
    def __init__(self, hub: Hub) -> None:
        self._hub, self._config = hub, hub.config
        self.routes: Routes = {
            "GET servers": self._installed,
            "GET servers/search": self._search,
            "POST servers/install": self._install,
            "POST servers/add": self._add,
            "POST servers/remove": self._remove,
            "POST servers/enable": self._enable,
            "POST servers/keys": self._set_keys,
            "POST servers/accept": self._accept,
            "POST servers/login": self._log_in,
        }

    async def _installed(self) -> list[Json]:
        docs = {servers.target(offer.entry): offer.docs for offer in catalogue()}
        names = self._config.settings.mcp_servers
        described = [servers.describe(self._config, name, self._hub.sources) for name in names]
        return [{**each, "docs": docs.get(each["target"])} for each in described]

    async def _search(self, query: str = "", offline: bool = False) -> Json:
        offers, problem = await servers.search(query, offline=offline)
        listed = [
            {"offer": each, "name": servers.short_name(each), "target": servers.target(each.entry)}
            for each in offers
        ]
        return {"offers": listed, "problem": problem}

    async def _install(self, offer: Offer, name: str, values: dict[str, str]) -> None:
        """The page sends the offer back, so what runs is what was shown, whatever is listed now."""
        servers.add_offer(self._config, offer, values, name)
        self._hub.refresh()

    async def _add(self, name: str, target: str, pairs: list[str]) -> None:
        """`target` is a URL, for which `pairs` are headers, or a command line.

        A name without a value becomes a key, which the server then waits for.
        """
        offer = Offer(name, "", typed.entry_of([target]))
        typed.put_pairs(offer, "headers" if "url" in offer.entry else "env", pairs)
        servers.add(self._config, name, offer.entry)
        self._hub.refresh()

    async def _remove(self, name: str) -> None:
        servers.remove(self._config, name)
        self._hub.refresh()

    async def _enable(self, name: str, enabled: bool) -> None:
        servers.known(self._config, name)
        self._config.update({("mcpServers", name, "disabled"): None if enabled else True})
        self._hub.refresh()

    async def _set_keys(self, name: str, values: dict[str, str]) -> None:
        for key, value in values.items():
            servers.set_key(self._config, name, key, value)
        self._hub.refresh()

    async def _accept(self, name: str, fingerprint: str) -> None:
        if not Pins(self._config.home, name).accept([fingerprint]):
            raise HubError("The definition has changed again. Read the new difference first.")
        self._hub.refresh()

    async def _log_in(self, name: str) -> AsyncGenerator[Json, None]:
        """Yields the address for the person to visit, and ends once they have approved there."""
        addresses: asyncio.Queue[str] = asyncio.Queue()
        working = asyncio.create_task(servers.log_in(self._config, name, addresses.put))
        working.add_done_callback(lambda _: addresses.put_nowait(""))
        try:
            while address := await addresses.get():
                yield {"visit": address}
            await working
        finally:
            working.cancel()
        self._hub.refresh()
