"""JSON in and out, with integers of any size and file names that are not Unicode."""

import os
from typing import Any

import msgspec

Json = dict[str, Any]

# JSON cannot carry the bytes of a file name that is not UTF-8. Each travels as one
# private-use character, and becomes the byte again when the path is passed back.
_CARRIED = {0xDC00 + byte: 0x10FE00 + byte for byte in range(0x80, 0x100)}
_RESTORED = {carried: surrogate for surrogate, carried in _CARRIED.items()}
_SENDABLE = dict.fromkeys(range(0xD800, 0xE000), 0xFFFD) | _CARRIED

_encode = msgspec.json.Encoder(decimal_format="number").encode
decode = msgspec.json.Decoder().decode
"""Parse JSON. Raises ValueError, or RecursionError for absurd nesting."""


def encode(value: object) -> bytes:
    """Compact JSON on one line."""
    try:
        return _encode(value)
    except UnicodeEncodeError:
        return _encode(_sendable(value))


def pretty(value: object) -> str:
    """Indented JSON, for people."""
    return msgspec.json.format(encode(value), indent=2).decode()


def portable(path: str) -> str:
    """A path from the operating system, as text that can be sent."""
    if path.isascii():
        return path
    return os.fsencode(path).decode("utf-8", "surrogateescape").translate(_CARRIED)


def native(path: str) -> str:
    """A path from a message, as the operating system needs it. The inverse of `portable`."""
    if path.isascii():
        return path
    return os.fsdecode(path.translate(_RESTORED).encode("utf-8", "surrogateescape"))


def _sendable(value: object) -> object:
    if isinstance(value, str):
        return value.translate(_SENDABLE)
    if isinstance(value, dict):
        return {_sendable(key): _sendable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_sendable(item) for item in value]
    return value
