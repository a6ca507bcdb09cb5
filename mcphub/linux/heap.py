"""The GNU C library keeps freed memory unless it is asked to return it."""

from mcphub.linux import ENABLED
from mcphub.linux.syscalls import libc

_IS_GNU = ENABLED and hasattr(libc, "malloc_trim")
_TRIM_THRESHOLD, _MMAP_THRESHOLD, _ARENA_MAX = -1, -3, -8


def keep_heap_compact() -> None:
    """Have one heap for all threads, and keep large buffers out of it.

    By default, each burst of large replies spreads the heap, and what is allocated meanwhile then
    holds its pages. This is for the whole process, so a program that embeds the hub is left alone.
    """
    if _IS_GNU:
        libc.mallopt(_ARENA_MAX, 1)
        libc.mallopt(_MMAP_THRESHOLD, 512 * 1024)
        libc.mallopt(_TRIM_THRESHOLD, 4 * 1024 * 1024)


def trim_heap() -> None:
    if _IS_GNU:
        libc.malloc_trim(0)
