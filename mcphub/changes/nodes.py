"""Making a file, folder or link with the mode, owner, xattrs and times that a node gives."""

import os
import stat
from collections.abc import Iterable
from contextlib import suppress

from msgspec.structs import replace

from mcphub.changes.steps import Node
from mcphub.files.reading import open_folder
from mcphub.linux.syscalls import remove_acl, set_xattrs

_CREATE = os.O_WRONLY | os.O_CREAT | os.O_EXCL | os.O_NOFOLLOW | os.O_CLOEXEC


def create(folder: int, name: str, node: Node, content: Iterable[bytes], *, sync: bool) -> None:
    """Make `node` under a name that is free. A folder stays open to its owner, to be filled."""
    if node.is_file:
        descriptor = os.open(name, _CREATE, 0o666 if node.fresh else 0o600, dir_fd=folder)
        try:
            for chunk in content:
                while chunk:
                    chunk = chunk[os.write(descriptor, chunk) :]
            describe(descriptor, node)
            if sync:
                os.fsync(descriptor)
        finally:
            os.close(descriptor)
    elif node.is_dir:
        os.mkdir(name, 0o777 if node.fresh else 0o700, dir_fd=folder)
        with open_folder(name, folder) as descriptor:
            describe(descriptor, replace(node, mode=node.mode | stat.S_IRWXU))
            if sync:
                os.fsync(descriptor)
    else:
        os.symlink(node.digest, os.fsencode(name), dir_fd=folder)
        with suppress(PermissionError):
            if node.times:
                os.utime(name, ns=node.times, dir_fd=folder, follow_symlinks=False)
            if node.owner:
                os.chown(name, *node.owner, dir_fd=folder, follow_symlinks=False)


def describe(descriptor: int, node: Node) -> None:
    """Give an open file or folder the owner, xattrs, mode and times of `node`."""
    if node.owner and node.owner != os.fstat(descriptor)[stat.ST_UID : stat.ST_GID + 1]:
        # Only root can give a file away. Anyone may be able to keep its group.
        for owner in ((-1, node.owner[1]), (node.owner[0], -1)):
            with suppress(PermissionError):
                os.fchown(descriptor, *owner)
    if not node.fresh:
        remove_acl(descriptor)  # One inherited from the folder would let more people in.
    if node.xattrs:
        set_xattrs(descriptor, {os.fsdecode(name): data for name, data in node.xattrs.items()})
    with suppress(PermissionError):  # FAT and its like have no modes.
        if node.times:
            os.utime(descriptor, ns=node.times)
        if not node.fresh:
            os.fchmod(descriptor, stat.S_IMODE(node.mode))
