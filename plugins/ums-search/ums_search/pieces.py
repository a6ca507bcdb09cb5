"""A text file of any size and encoding, as pieces of UTF-8 whose lines all end with LF."""

import codecs
from collections.abc import Iterator
from contextlib import suppress
from typing import BinaryIO

from mcphub import ToolError
from mcphub.files import Encoding, Text

HEAD = 1 << 16
_BLOCK = 1 << 20
_LONGEST_LINE = 64 << 20


class LineTooLong(Exception):
    pass


def pieces(file: BinaryIO, head: bytes, encoding: str | None) -> Iterator[bytes]:
    """`head` is the result of reading `HEAD` bytes. Lines are numbered as ums-readfile does."""
    declared = Encoding.declared(head, encoding)
    decoder = declared and codecs.getincrementaldecoder(declared.codec)("replace")
    block, newline = head[len(declared.mark) :] if declared else head, b""
    unended = bytearray()
    last = len(head) < HEAD
    while True:
        if decoder:
            block = decoder.decode(block, last).encode(errors="replace")
        newline = newline or (b"\r" if b"\n" not in block and b"\r" in block[:-1] else b"\n")
        cut = len(block) if last else block.rfind(newline) + 1
        if (cut or last) and (piece := bytes(unended) + block[:cut]):
            unended.clear()
            if b"\r" in piece:
                piece = piece.replace(b"\r\n", b"\n").replace(newline, b"\n")
            if not declared and not piece.isascii():
                with suppress(ToolError):  # In any other encoding, ASCII can still be found.
                    piece = Text.decode(piece, "").text.encode()
            yield piece if piece.endswith(b"\n") else piece + b"\n"
        if last:
            return
        unended += block[cut:]
        if len(unended) > _LONGEST_LINE:
            raise LineTooLong
        block = file.read(_BLOCK)
        last = not block
