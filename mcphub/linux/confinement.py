"""Having the kernel hold a process to a policy, and finding out how much of that it can do."""

import ctypes
import os
import stat
import struct
from contextlib import suppress
from functools import cache

import msgspec

from mcphub.linux import ENABLED, seccomp
from mcphub.linux.syscalls import checked, libc

if ENABLED:
    import landlockpy
    from landlockpy import AccessFS, AccessNet, RestrictFlag, Scope

_CAPABILITIES_V3 = 0x20080522


class Policy(msgspec.Struct, frozen=True):
    """All that a process may do. Each path covers what lies inside it; missing ones are skipped."""

    read: tuple[str, ...] = ()
    browse: tuple[str, ...] = ()
    """Folders that may be listed, without reading their files."""
    write: tuple[str, ...] = ()
    execute: tuple[str, ...] = ()
    network: bool = False
    programs: bool = False
    """Whether it may run programs that it makes in memory."""


@cache
def _landlock_version() -> int:
    try:
        return landlockpy.abi_version() if ENABLED else 0
    except OSError:  # A container's own filter may refuse the question.
        return 0


def enforced() -> dict[str, bool]:
    """Each part of confinement, and whether this kernel enforces it."""
    version, filters = _landlock_version(), ENABLED and seccomp.available()
    return {
        "file reads": version >= 1,
        "file writes": version >= 3,  # Before that, any readable file could be truncated.
        "file modes and times": filters,
        "network": filters,
        "programs": version >= 1,
        "signals": version >= 6,
    }


def confine(policy: Policy) -> None:
    """Confine this process for good. A second call can only narrow the first.

    Call it before any thread starts: older kernels confine the calling thread alone.
    """
    if not ENABLED:
        return
    if _landlock_version():
        _restrict_paths(policy)
    if seccomp.available():
        seccomp.install(network=policy.network, programs=policy.programs)
    header = ctypes.create_string_buffer(struct.pack("Ii", _CAPABILITIES_V3, 0))
    checked(libc.capset(header, ctypes.create_string_buffer(24)))


def _restrict_paths(policy: Policy) -> None:
    read = AccessFS.READ_FILE | AccessFS.READ_DIR
    for_files = AccessFS.EXECUTE | AccessFS.READ_FILE | AccessFS.WRITE_FILE | AccessFS.TRUNCATE
    never = AccessFS.EXECUTE | AccessFS.MAKE_CHAR | AccessFS.MAKE_BLOCK | AccessFS.IOCTL_DEV
    grants = [
        (policy.read, read),
        (policy.browse, AccessFS.READ_DIR),
        (policy.write, landlockpy.fs_for_abi(_landlock_version()) & ~never),
        (policy.execute, read | AccessFS.EXECUTE),
    ]
    with landlockpy.Ruleset(
        handled_net=AccessNet.NONE if policy.network else None,
        scoped=Scope.SIGNAL | Scope.ABSTRACT_UNIX_SOCKET,
    ) as ruleset:
        for paths, access in grants:
            for path in paths:
                with suppress(FileNotFoundError, NotADirectoryError, PermissionError):
                    is_folder = stat.S_ISDIR(os.stat(path).st_mode)
                    ruleset.allow_path(path, access if is_folder else access & for_files)
        ruleset.restrict(RestrictFlag.TSYNC)
