"""The hub's state in words, for the start-up summary, `mcphub doctor` and the console."""

import ipaddress
from contextlib import suppress

from mcphub.hub.hub import Hub
from mcphub.linux.confinement import enforced


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"


def confinement() -> str:
    """What this kernel really holds plugins to."""
    parts = enforced()
    held = ", ".join(name for name, holds in parts.items() if holds)
    missing = ", ".join(name for name, holds in parts.items() if not holds)
    if not held:
        return "no kernel confinement; only the hub's own checks apply"
    return f"the kernel limits {held}" + (f"; it does not limit {missing}" if missing else "")


def unconfined(hub: Hub) -> list[str]:
    """The servers whose programs run here with all of the user's rights."""
    return [name for name, server in hub.servers.by_name.items() if server.unconfined]


def warnings(hub: Hub) -> list[str]:
    """All that the owner should know of, each with its way out."""
    config, settings = hub.config, hub.config.settings
    found = [config.problem] if config.problem else []
    for source in hub.sources:
        if source.problem or source.state == "starting":
            found.append(
                f"The {source.kind} {source.name} {source.problem or 'is still starting'}."
            )
    for name, server in hub.servers.by_name.items():
        if server.withheld:
            found.append(
                f"The server {name} has changed {', '.join(server.withheld)}, now held. "
                f"See the difference with: mcphub servers accept {name}"
            )
    if names := unconfined(hub):
        found.append(
            f"Running unconfined, with changes that cannot be undone: {', '.join(names)}. "
            'Add "confine" to a server\'s entry to limit it.'
        )
    found += hub.catalog.conflicts
    if hub.running and not hub.sources:
        found.append("No plugin is installed. Install some from the plugins/ folder.")
    found += [
        f"The root {root.path} does not exist. Create it, or remove it from sandboxRoots."
        for root in config.rules.roots
        if not root.inode
    ]
    if not all(enforced().values()):
        found.append("This system cannot confine plugins fully. Install only those that you trust.")
    if not is_loopback(settings.host) and not settings.tls:
        found.append(
            f"{settings.host} is open to the network without TLS. Set tls.cert and tls.key."
        )
    if hub.running and hub.only is None:
        found += [
            f"The setting tools.{name} names no tool here. Check its spelling."
            for name in settings.tools
            if name not in hub.catalog.entries and not set(name) & set("*?[")
        ]
    return found
