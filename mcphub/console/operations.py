"""The saved operations. The page runs one like any tool, through `run_operation`."""

from mcphub.codec import Json
from mcphub.console.routes import Routes
from mcphub.errors import HubError
from mcphub.hub.hub import Hub
from mcphub.hub.operations.saved import SavedOperations


class Operations:
    def __init__(self, hub: Hub) -> None:
        self._saved = SavedOperations(hub.config.home)
        self.routes: Routes = {"GET operations": self._list}

    async def _list(self) -> list[Json]:
        return [self._describe(name) for name in self._saved.names()]

    def _describe(self, name: str) -> Json:
        try:
            operation = self._saved.get(name)
        except HubError as error:
            return {"name": name, "problem": str(error)}
        return {
            "name": name,
            "description": operation.description,
            "schema": operation.schema,
            "tools": [step["tool"] for step in operation.steps],
        }
