"""When a file was created, which Linux tells only through `statx`."""

import ctypes
import os
import struct

from mcphub.linux import ENABLED
from mcphub.linux.syscalls import libc

_HAS_STATX = ENABLED and hasattr(libc, "statx")
_WORKING_FOLDER, _NO_FOLLOW, _BIRTH_TIME = -100, 0x100, 0x800
_STATX = struct.Struct("=I76xqI164x")  # The fields that were filled in, and stx_btime.


def birth_time(path: str) -> float | None:
    """Seconds since 1970, or None where it is not recorded. A link is not followed."""
    if not _HAS_STATX:
        try:
            born = getattr(os.lstat(path), "st_birthtime", 0.0)
        except OSError:
            return None
        return born if born > 0 else None
    answer = ctypes.create_string_buffer(_STATX.size)
    if libc.statx(_WORKING_FOLDER, os.fsencode(path), _NO_FOLLOW, _BIRTH_TIME, answer) < 0:
        return None
    filled, seconds, nanoseconds = _STATX.unpack(answer)
    # Some file systems claim to know, and answer 0.
    return seconds + nanoseconds / 1e9 if filled & _BIRTH_TIME and seconds > 0 else None
