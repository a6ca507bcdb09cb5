"""File code that plugins share. These names are public; the modules behind them are not."""

from mcphub.files.changeset import ChangeSet
from mcphub.files.dates import Period, parse_date
from mcphub.files.diff import unified_diff
from mcphub.files.globs import Glob, expand, is_glob
from mcphub.files.reading import Entry, Files
from mcphub.files.ripgrep import run_ripgrep
from mcphub.files.text import Encoding, Text, binary_type, detect_encoding

__all__ = [
    "ChangeSet",
    "Encoding",
    "Entry",
    "Files",
    "Glob",
    "Period",
    "Text",
    "binary_type",
    "detect_encoding",
    "expand",
    "is_glob",
    "parse_date",
    "run_ripgrep",
    "unified_diff",
]
