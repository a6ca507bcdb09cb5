"""Every tool of every source, and whether it can be called."""

from collections import defaultdict
from collections.abc import Iterable
from fnmatch import fnmatchcase
from functools import cached_property

from mcphub.codec import Json
from mcphub.config.settings import Mode
from mcphub.config.store import Config
from mcphub.hub.clients import Client
from mcphub.hub.ranking import Words, words_of
from mcphub.permissions import CHANGING, FILES, OUTSIDE, Permission, how_to_grant
from mcphub.protocol.headers import Mirrored, mirrored_arguments
from mcphub.sources.source import Source
from mcphub.tools import ToolSpec
from mcphub.validation import Checker

_STRICTNESS = ("on", "ask", "off")


class Entry:
    def __init__(self, spec: ToolSpec, source: Source, config: Config) -> None:
        settings = config.settings
        self.name = spec.name
        self.spec = spec
        self.source = source
        self.finds_others = source.kind == "hub" and spec.category == "discovery"
        """Whether it only leads to other tools, whose own switches then decide."""
        key, self.mode = _mode(self.name, source, {} if self.finds_others else settings.tools)
        allowed = settings.allowed
        self.takes_paths = bool(spec.permissions & FILES)
        """To any other tool, an argument such as `source` may be a person's text."""
        self.changes_files = bool(spec.permissions & CHANGING)
        self.acts_outside = bool(spec.permissions & OUTSIDE & allowed)
        """Whether running it can have effects beyond the changes that it proposes."""
        self.unavailable = ""
        """Why it is not listed and cannot be called."""
        if self.mode == "off":
            self.unavailable = f'{self.name} is off. Set tools.{key} to "on" in config.json.'
        elif reason := source.withheld.get(self.name):
            self.unavailable = reason
        elif missing := spec.needs - allowed:
            self.unavailable = f"{self.name} {how_to_grant(missing, config.fixed_permissions)}."
        elif Permission.MODEL in spec.needs and not settings.llm.provider:
            self.unavailable = f"{self.name} needs a model. Set llm.provider in config.json."

    @property
    def schema(self) -> Json:
        schema: Json = self.spec.schema or self.spec.definition["inputSchema"]
        return schema

    @cached_property
    def checker(self) -> Checker:
        return Checker(self.schema, "argument")

    @cached_property
    def mirrored(self) -> Mirrored:
        return mirrored_arguments(self.spec.definition["inputSchema"])

    @cached_property
    def words(self) -> Words:
        return words_of(self.spec.definition, self.source.name)


def _mode(name: str, source: Source, modes: dict[str, Mode]) -> tuple[str, Mode]:
    """The key that decides and its value.

    That is the name itself, or else the stricter of its source's name and the longest pattern,
    or else `*`. A name that is both a tool's and its plugin's means the tool alone.
    """
    if name in modes:
        return name, modes[name]
    patterns = [key for key in modes if key != "*" and fnmatchcase(name, key)]
    keys = [max(patterns, key=len)] if patterns else []
    if source.name in modes and not (
        source.kind == "plugin" and any(tool.name == source.name for tool in source.tools)
    ):
        keys.append(source.name)
    key = max(keys, key=lambda key: _STRICTNESS.index(modes[key]), default="*")
    return (key, modes[key]) if key in modes else (name, "on")


class Catalog:
    """A snapshot. The hub makes a new one whenever a source or the settings change."""

    def __init__(self, sources: Iterable[Source], config: Config) -> None:
        claims: dict[str, list[Entry]] = defaultdict(list)
        for source in sources:
            for spec in source.tools:
                claims[spec.name].append(Entry(spec, source, config))
        self.conflicts: list[str] = []
        self.entries = {name: self._settle(name, claims[name]) for name in sorted(claims)}

    def _settle(self, name: str, rivals: list[Entry]) -> Entry:
        """A name stays with the hub, or the plugin named so. No other can take one over."""
        if len(rivals) == 1:
            return rivals[0]
        who = " and ".join(entry.source.name for entry in rivals)
        conflict = f"{who} each offer a tool named {name}."
        owners = [e for e in rivals if e.source.kind == "hub" or e.source.name == name]
        plugins = [entry for entry in rivals if entry.source.kind == "plugin"]
        if owners or len(plugins) == 1:
            winner = (owners or plugins)[0]
            self.conflicts.append(f"{conflict} Only that of {winner.source.name} is served.")
            return winner
        rivals[0].unavailable = f"{conflict} Remove all but one of them, or use --only."
        self.conflicts.append(rivals[0].unavailable)
        return rivals[0]

    def usable(self, client: Client) -> list[Entry]:
        return [
            entry
            for entry in self.entries.values()
            if not (entry.unavailable or entry.finds_others) and client.may_use(entry.name)
        ]

    def listing(self, client: Client) -> list[Json]:
        """The tools as `tools/list` shows them to this client."""
        if client.setting.discovery == "search":
            return [e.spec.definition for e in reversed(self.entries.values()) if e.finds_others]
        return [entry.spec.definition for entry in self.usable(client)]
