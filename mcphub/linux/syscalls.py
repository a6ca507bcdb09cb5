"""System calls that Python lacks, each with what stands in for it on other systems."""

import ctypes
import errno
import os
import signal
import sys
from contextlib import suppress

from mcphub.linux import ENABLED

libc = ctypes.CDLL(None, use_errno=True)
PASS_THROUGH = getattr(os, "O_PATH", os.O_RDONLY) if ENABLED else os.O_RDONLY
"""Opens a folder to reach what is in it. On Linux, that takes no right to list it."""

_NO_REPLACE, _EXCHANGE = 1, 2
_UNSUPPORTED = (errno.EINVAL, errno.ENOSYS, errno.ENOTSUP)
_SET_PARENT_DEATH_SIGNAL, _SET_NAME = 1, 15
_HAS_RENAMEAT2 = ENABLED and hasattr(libc, "renameat2")


def checked(result: int) -> int:
    """The result of a C call, or the OSError that it stands for."""
    if result < 0:
        code = ctypes.get_errno()
        raise OSError(code, os.strerror(code))
    return result


def prctl(option: int, *arguments: int) -> int:
    padded = [ctypes.c_ulong(each) for each in (*arguments, 0, 0, 0, 0)[:4]]
    return checked(libc.prctl(option, *padded))


def _renameat2(folder: int, name: str, to_folder: int, to_name: str, flags: int) -> bool:
    """False where the system or the file system cannot do it."""
    if not _HAS_RENAMEAT2:
        return False
    result = libc.renameat2(folder, os.fsencode(name), to_folder, os.fsencode(to_name), flags)
    if result < 0 and ctypes.get_errno() in _UNSUPPORTED:
        return False
    checked(result)
    return True


def rename_new(folder: int, name: str, to_folder: int, to_name: str) -> None:
    """Rename, or raise FileExistsError if the new name is taken."""
    if _renameat2(folder, name, to_folder, to_name, _NO_REPLACE):
        return
    try:
        os.lstat(to_name, dir_fd=to_folder)
    except FileNotFoundError:
        os.rename(name, to_name, src_dir_fd=folder, dst_dir_fd=to_folder)
    else:
        raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST))


def exchange(folder: int, name: str, other_folder: int, other_name: str) -> bool:
    """Swap two names in one step. False, with nothing done, where that is not possible."""
    return _renameat2(folder, name, other_folder, other_name, _EXCHANGE)


def sync_file_system(descriptor: int) -> None:
    """Make everything on this descriptor's file system durable."""
    if ENABLED:
        checked(libc.syncfs(descriptor))
    else:
        os.sync()


def get_xattrs(descriptor: int) -> dict[str, bytes]:
    if sys.platform == "linux" and ENABLED:
        try:
            return {name: os.getxattr(descriptor, name) for name in os.listxattr(descriptor)}
        except OSError as error:
            if error.errno != errno.ENOTSUP:
                raise
    return {}


def set_xattrs(descriptor: int, xattrs: dict[str, bytes]) -> None:
    """Set those that this user and this file system can."""
    if sys.platform == "linux" and ENABLED:
        for name, value in xattrs.items():
            try:
                os.setxattr(descriptor, name, value)
            except OSError as error:
                if error.errno not in (errno.ENOTSUP, errno.EPERM, errno.EACCES):
                    raise


def remove_acl(descriptor: int) -> None:
    """Remove the access control list, if there is one and this user can."""
    if sys.platform == "linux" and ENABLED:
        with suppress(OSError):
            os.removexattr(descriptor, "system.posix_acl_access")


def die_with_parent() -> None:
    """Have the kernel kill this process when the thread that forked it ends."""
    if ENABLED:
        prctl(_SET_PARENT_DEATH_SIGNAL, signal.SIGKILL)


def name_process(name: str) -> None:
    """Set the name that `ps` and `top` show."""
    if ENABLED:
        libc.prctl(_SET_NAME, name.encode(), 0, 0, 0)
