"""The GNU C library keeps freed memory unless it is asked to return it."""

from mcphub.linux import ENABLED
from mcphub.linux.syscalls import libc


def trim_heap() -> None:
    if ENABLED and hasattr(libc, "malloc_trim"):
        libc.malloc_trim(0)
