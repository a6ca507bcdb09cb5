"""File code that plugins share. These names are public; the modules behind them are not."""

from mcphub.files.changeset import ChangeSet
from mcphub.files.diff import unified_diff
from mcphub.files.reading import Entry, Files
from mcphub.files.text import Encoding, Text, binary_type, detect_encoding

__all__ = [
    "ChangeSet",
    "Encoding",
    "Entry",
    "Files",
    "Text",
    "binary_type",
    "detect_encoding",
    "unified_diff",
]
