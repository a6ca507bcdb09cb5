"""Writing a zip archive to a stream. The same files always give the same bytes."""

import os
import re
import time
from typing import IO, cast
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

from mcphub import Context
from mcphub.files import Entry

_BLOCK = 256 * 1024
_EARLIEST, _LATEST = (1980, 1, 1, 0, 0, 0), (2107, 12, 31, 23, 59, 58)
_DOS_FOLDER = 0x10
_COMPRESSED = (
    *(".zip", ".gz", ".tgz", ".bz2", ".xz", ".zst", ".7z", ".rar", ".docx", ".xlsx", ".pptx"),
    *(".jpg", ".jpeg", ".png", ".gif", ".webp", ".heic", ".mp3", ".m4a", ".mp4", ".mov", ".mkv"),
)


class _Stream:
    """Hides `seek` and `tell`, so that zipfile counts offsets from the archive's own start."""

    def __init__(self, file: IO[bytes]) -> None:
        self.write = file.write
        self.flush = file.flush


def write_zip(ctx: Context, members: list[tuple[str, Entry]], file: IO[bytes]) -> int:
    """Write files and folders under the given names, and return the archive's size."""
    start, done = file.tell(), 0
    total = sum(entry.status.st_size for _, entry in members if entry.is_file)
    with ZipFile(cast(IO[bytes], _Stream(file)), "w") as archive:
        for name, entry in members:
            ctx.check()
            if entry.is_dir:
                archive.mkdir(_header(name, entry))
                continue
            with (
                ctx.files.open(entry.path) as source,
                archive.open(_header(name, entry), "w") as to,
            ):
                left = entry.status.st_size  # A log may grow for as long as it is read.
                while block := source.read(min(left, _BLOCK)):
                    to.write(block)
                    left, done = left - len(block), done + len(block)
                    ctx.progress(done, total, name)
    return file.tell() - start


def _header(name: str, entry: Entry) -> ZipInfo:
    modified = min(max(time.localtime(entry.status.st_mtime)[:6], _EARLIEST), _LATEST)
    # Names in a zip are UTF-8, so any other byte is spelled out, as in a URL.
    name = os.fsencode(name).decode("utf-8", "surrogateescape")
    name = re.sub("[\udc80-\udcff]", lambda byte: f"%{ord(byte[0]) & 0xFF:X}", name)
    header = ZipInfo(name + "/" * entry.is_dir, modified)
    header.external_attr = entry.status.st_mode << 16 | _DOS_FOLDER * entry.is_dir
    header.CRC = 0
    if entry.is_file:
        header.file_size = entry.status.st_size
        header.compress_type = ZIP_DEFLATED
        if name.lower().endswith(_COMPRESSED):
            # Level 0 copies. Streaming readers reject "stored" when the size follows the data.
            header._compresslevel = 0  # type: ignore[attr-defined,unused-ignore]
    return header
