"""File code that plugins share. These names are public; the modules behind them are not."""

from mcphub.files.changeset import ChangeSet
from mcphub.files.dates import Period, parse_date
from mcphub.files.diff import unified_diff
from mcphub.files.globs import Glob, as_typed, expand, is_glob
from mcphub.files.lines import LineBatch, LineTooLong, utf8_lines
from mcphub.files.reading import Entry, Files
from mcphub.files.ripgrep import run_ripgrep
from mcphub.files.search import Pattern
from mcphub.files.text import Encoding, Text, as_utf8, binary_type, detect_encoding
from mcphub.files.tree import Tree, in_order

__all__ = [
    "ChangeSet",
    "Encoding",
    "Entry",
    "Files",
    "Glob",
    "LineBatch",
    "LineTooLong",
    "Pattern",
    "Period",
    "Text",
    "Tree",
    "as_typed",
    "as_utf8",
    "binary_type",
    "detect_encoding",
    "expand",
    "in_order",
    "is_glob",
    "parse_date",
    "run_ripgrep",
    "unified_diff",
    "utf8_lines",
]
