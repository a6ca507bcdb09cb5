"""The options that several commands share, and running a command against a hub of its own."""

from __future__ import annotations

import functools
import gc
import os
import sys
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import click

from mcphub.permissions import Permission

if TYPE_CHECKING:
    from mcphub.codec import Json
    from mcphub.config.store import Config
    from mcphub.server import Server

_T = TypeVar("_T")
Command = Callable[..., Any]


class UserPath(click.Path):
    """Expands `~`, which no shell has done in `--root=~/notes` or in a client's `args`."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        return super().convert(os.path.expanduser(value), param, ctx)


config_option = click.option(
    "--config",
    "config_file",
    type=UserPath(exists=True, dir_okay=False),
    help="Use this settings file instead of the home's config.json.",
)
client_option = click.option(
    "--client", default="default", metavar="NAME", help="Act with this named client's rights."
)
_FLAG = click.Choice([each.value for each in Permission])
_HUB_OPTIONS = (
    click.option(
        "--root",
        multiple=True,
        type=UserPath(exists=True, file_okay=False),
        help="A folder that tools may use, instead of the configured ones. Repeatable.",
    ),
    click.option(
        "--allow",
        multiple=True,
        type=_FLAG,
        metavar="FLAG",
        help=f"Grant a permission: {', '.join(Permission)}.",
    ),
    click.option(
        "--deny", multiple=True, type=_FLAG, metavar="FLAG", help="Withhold a permission."
    ),
    click.option(
        "--only",
        multiple=True,
        metavar="PLUGIN",
        help="Run just this plugin or server. Repeatable.",
    ),
    config_option,
)


class Options(NamedTuple):
    """What the shared options ask for, for this run alone."""

    overrides: Json
    only: tuple[str, ...] = ()
    config_file: str | None = None

    def with_settings(self, **settings: Any) -> Options:
        given = {key: value for key, value in settings.items() if value is not None}
        return self._replace(overrides=self.overrides | given)

    def config(self) -> Config:
        from mcphub.config.store import Config

        return Config(file=self.config_file, overrides=self.overrides)

    def run(
        self,
        work: Callable[[Server], Awaitable[_T]],
        terminal: str | None = None,
        alone: bool = False,
    ) -> _T:
        """Start a hub, await `work` with it, and close it."""
        from mcphub.sources.prelaunch import LauncherProcess

        launcher = LauncherProcess()  # It loads on another core while this process does.
        gc.disable()  # Importing makes many objects and no garbage.
        with _hidden("rich"):  # structlog loads it wherever it is installed, and we use none of it.
            import structlog  # noqa: F401
        import uvloop

        from mcphub.linux.heap import keep_heap_compact
        from mcphub.server import Server

        keep_heap_compact()
        server = Server(
            self.only or None,
            settings=self.overrides,
            config_file=self.config_file,
            alone=alone,
            terminal=terminal,
            launcher=launcher,
        )
        gc.freeze()
        gc.set_threshold(20_000)
        gc.enable()

        async def run() -> _T:
            async with server:
                return await work(server)

        return uvloop.run(run())


@contextmanager
def _hidden(package: str) -> Iterator[None]:
    """Make a package that is not loaded yet look as if it were not installed."""
    sys.modules.setdefault(package, None)  # type: ignore[arg-type]
    try:
        yield
    finally:
        if not sys.modules.get(package):
            del sys.modules[package]


def hub_options(command: Command) -> Command:
    """Add the shared options to a command, which gets them as its first argument."""

    @functools.wraps(command)
    def wrapper(
        root: tuple[str, ...],
        allow: tuple[str, ...],
        deny: tuple[str, ...],
        only: tuple[str, ...],
        config_file: str | None,
        **rest: Any,
    ) -> Any:
        overrides: Json = {"permissions": dict.fromkeys(allow, True) | dict.fromkeys(deny, False)}
        if root:
            from mcphub.codec import portable

            overrides["sandboxRoots"] = [portable(os.path.abspath(each)) for each in root]
        return command(Options(overrides, only, config_file), **rest)

    for option in reversed(_HUB_OPTIONS):
        wrapper = option(wrapper)
    return wrapper
