"""Testing a plugin against a real hub, in its own confined process, from plain test functions."""

import asyncio
import os
import tempfile
from collections.abc import Coroutine, Iterable
from contextlib import ExitStack
from pathlib import Path
from threading import Thread
from typing import Any, Self, TypeVar

from mcphub.codec import Json
from mcphub.content import texts, to_object
from mcphub.errors import HubError, ToolError
from mcphub.server import Server

__all__ = ["Harness"]
_T = TypeVar("_T")


class Harness:
    """A hub with a home of its own, for a `with` block. Any thread may call it.

    `plugins` are installed plugins or importable modules. Without `roots`, an empty folder is
    the root. `settings` has the shape of config.json. A plugin that fails to load raises.
    """

    root: Path
    """The first root."""
    server: Server

    def __init__(
        self,
        *plugins: str,
        roots: Iterable[str | os.PathLike[str] | Json] = (),
        settings: Json | None = None,
    ) -> None:
        self._plugins = plugins
        self._roots = [root if isinstance(root, dict) else os.fspath(root) for root in roots]
        self._settings = settings or {}

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="mcphub-test-")))
            (scratch / "files").mkdir()
            settings = {"sandboxRoots": self._roots or [str(scratch / "files")], **self._settings}
            self.server = Server(self._plugins, settings=settings, home=scratch / "home")
            self.root = Path(self.server.config.rules.roots[0].path)
            self._loop = asyncio.new_event_loop()
            stack.callback(self._loop.close)
            thread = Thread(target=self._loop.run_forever, daemon=True)
            thread.start()
            stack.callback(thread.join)
            stack.callback(self._loop.call_soon_threadsafe, self._loop.stop)
            self.run(self.server.__aenter__())
            stack.callback(lambda: self.run(self.server.__aexit__()))
            self.run(self._loaded())
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def run(self, work: Coroutine[Any, Any, _T]) -> _T:
        """Run a coroutine on the hub's event loop."""
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()

    def tools(self) -> list[Json]:
        """The tools, as `tools/list` gives them."""
        return self.run(self.server.tools())

    def result(self, tool: str, arguments: Json | None = None) -> Json:
        """A call's MCP result, whether it succeeded or not."""
        return self.run(self.server.call(tool, arguments))

    def call(self, tool: str, /, **arguments: Any) -> Json:
        """A call's result as one object, where plain text is `text`. Raises `ToolError`."""
        result = self.result(tool, arguments)
        if result.get("isError"):
            raise ToolError("\n".join(texts(result)))
        return to_object(result)

    async def _loaded(self) -> None:
        for source in self.server.hub.sources:
            await source.settled()
            if source.problem:
                raise HubError("\n".join([f"{source.name} {source.problem}", *source.output]))
