"""Finding plugins, without importing any of them."""

import os
from collections.abc import Iterable
from importlib.metadata import entry_points
from importlib.util import find_spec
from typing import NamedTuple

from mcphub.errors import HubError

_PORT_WITHOUT_A_CLAIM = 5100


class Plugin(NamedTuple):
    name: str
    target: str
    """`module` or `module:attribute`."""

    @property
    def folder(self) -> str | None:
        """The folder that its top-level module is imported from."""
        top = self.target.partition(":")[0].partition(".")[0]
        spec = find_spec(top) if top.isidentifier() else None
        places = spec and list(spec.submodule_search_locations or filter(None, [spec.origin]))
        return os.path.realpath(os.path.dirname(places[0])) if places else None

    @property
    def port(self) -> int:
        """The port on which it runs alone, which it claims in the group `mcphub.ports`."""
        for claim in entry_points(group="mcphub.ports"):
            if claim.value == self.target and claim.name.isdigit():
                return int(claim.name)
        return _PORT_WITHOUT_A_CLAIM


def installed() -> list[Plugin]:
    return sorted({Plugin(each.name, each.value) for each in entry_points(group="mcphub.plugins")})


def select(names: Iterable[str]) -> list[Plugin]:
    """The plugins of these names, each either installed or an importable module."""
    known = {plugin.name: plugin for plugin in installed()}
    chosen = [known.get(name) or Plugin(name, name) for name in dict.fromkeys(names)]
    for plugin in chosen:
        if plugin.name not in known and plugin.folder is None:
            raise HubError(
                f"There is no plugin '{plugin.name}'. Installed: {', '.join(known) or 'none'}."
            )
    return chosen
