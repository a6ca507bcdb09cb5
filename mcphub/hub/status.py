"""The hub's state in words, for the start-up summary, `mcphub doctor` and the console."""

from collections.abc import Iterable

from mcphub.config.addresses import is_loopback
from mcphub.hub.hub import Hub
from mcphub.linux.confinement import enforced
from mcphub.validation import did_you_mean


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
    return found + misspelt(hub)


def misspelt(hub: Hub) -> list[str]:
    """The names in the settings that mean nothing here, and so switch or guard nothing."""
    settings = hub.config.settings
    if not hub.running or hub.only is not None or any(s.state == "starting" for s in hub.sources):
        return []
    tools, sources = list(hub.catalog.entries), [source.name for source in hub.sources]
    places: list[tuple[str, Iterable[str], list[str]]] = [
        ("tools", settings.tools, [*tools, *sources, *settings.mcp_servers]),
        ("plugins", settings.plugins, sources),
        *((f"clients.{name}.tools", each.tools, tools) for name, each in settings.clients.items()),
    ]
    return [
        f"The setting {place} names {name}, which is not here."
        + (did_you_mean(name, known) or " Check its spelling.")
        for place, names, known in places
        for name in names
        if name not in known and not set(name) & set("*?[") and not hub.relay.may_offer(name)
    ]
