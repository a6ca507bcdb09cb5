"""From the settings to the sandbox's rules."""

import os
import sys
from pathlib import Path

from mcphub.codec import native, portable
from mcphub.config.settings import (
    DEFAULT_ROOT,
    HIDDEN_PATHS,
    PROTECTED_PATHS,
    RootSetting,
    Settings,
)
from mcphub.errors import HubError
from mcphub.files.sandbox import Root, Rules, is_within
from mcphub.installation import code_paths, import_path, ripgrep


def absolute(path: str, base: Path) -> str:
    """A path from the settings: `~` is the user's folder, and a relative one starts at `base`."""
    return os.path.abspath(base / os.path.expanduser(native(path)))


def resolve_root(setting: RootSetting, home: Path, base: Path) -> Root:
    """Raises if this cannot be a root. A folder that is missing for now can."""
    given = absolute(setting.path, base)
    real = os.path.realpath(given)
    if is_within(str(home), real) or is_within(real, str(home)):
        raise HubError(
            f"The root {given} overlaps the hub's home, {home}. The kernel cannot hide part of a "
            "root, so plugins could read your tokens and keys. Choose narrower folders in "
            "sandboxRoots or --root, or set MCPHUB_HOME to a folder elsewhere."
        )
    if setting.path == DEFAULT_ROOT:
        os.makedirs(real, exist_ok=True)
    if os.path.isfile(real):
        raise HubError(f"The root {given} is a file. Put its folder in sandboxRoots instead.")
    inode = os.stat(real).st_ino if os.path.isdir(real) else 0
    return Root(portable(real), setting.read_only, portable(given) if given != real else "", inode)


def sandbox_rules(settings: Settings, home: Path, file: Path) -> Rules:
    roots = tuple(resolve_root(each, home, file.parent) for each in settings.roots)
    private = _spellings(file)
    if settings.tls:
        private += _spellings(Path(absolute(settings.tls.key, file.parent)))
    entries = import_path()
    code = [*code_paths(entries), ripgrep(), os.path.realpath(sys.executable)]
    code += [f"{entry}/{name}" for entry in entries for name in ("*.py", "*/__init__.py")]
    code += [f"{entry}/*.{name}" for entry in entries for name in ("so", "pyc", "*-info")]
    for prefix in {os.path.realpath(sys.prefix), os.path.realpath(sys.base_prefix)}:
        code += [f"{prefix}/{name}" for name in ("bin", "lib", "pyvenv.cfg")]

    def patterns(configured: tuple[str, ...], fixed: list[str]) -> tuple[str, ...]:
        # Each pattern slows every path check, so keep only those that can match in a root.
        reachable = [
            portable(path)
            for path in sorted(set(fixed))
            if any(_overlap(path.partition("/*")[0], native(root.path)) for root in roots)
        ]
        return (*map(_anchored, configured), *reachable)

    return Rules(
        roots,
        patterns(HIDDEN_PATHS + settings.hidden_paths, private),
        patterns(PROTECTED_PATHS + settings.protected_paths, code),
        portable(os.path.expanduser("~")),
    )


def _spellings(file: Path) -> list[str]:
    """Where a file is, and where a tool could put another once it had moved a link on the way."""
    return [
        os.path.normpath(os.path.join(os.path.realpath(start), file.relative_to(start)))
        for start in (file, *file.parents)
    ]


def _overlap(one: str, other: str) -> bool:
    return is_within(one, other) or is_within(other, one)


def _anchored(pattern: str) -> str:
    """Patterns are matched against resolved paths, so resolve an absolute one too."""
    if pattern.startswith("!"):
        return "!" + _anchored(pattern[1:])
    expanded = os.path.expanduser(native(pattern))
    return portable(os.path.realpath(expanded)) if expanded.startswith("/") else pattern
