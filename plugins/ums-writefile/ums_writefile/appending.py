"""Learning a file's encoding and line ends, without holding the file in memory."""

from typing import BinaryIO

from mcphub import Context
from mcphub.files import Encoding, Text

_BLOCK = 64 * 1024


def sample_of(ctx: Context, path: str, addition: str, encoding: str | None) -> Text:
    """Enough of the file to tell how `addition` must be saved to match it."""
    with ctx.files.open(path) as file:
        head = block = file.read(_BLOCK)
        declared = Encoding.declared(head, encoding)
        if not declared and not addition.isascii():
            # ASCII is the same in UTF-8 and Latin-1, so only the first other letter tells.
            while block and block.isascii():
                ctx.check()
                block = file.read(_BLOCK)
        data = head if block is head else head + block
        sample = Text.decode(_to_a_character_end(data, file, declared), path, encoding)
    if sample.text.endswith("\r") and len(head) == _BLOCK:  # It may be half of a CRLF.
        return Text(sample.text[:-1], sample.encoding, path)
    return sample


def _to_a_character_end(data: bytes, file: BinaryIO, declared: Encoding | None) -> bytes:
    # Reading on before cutting back keeps a block's last byte, which may be the only evidence.
    data += file.read(4)
    return (declared or Encoding("utf-8")).whole_characters(data) if file.read(1) else data
