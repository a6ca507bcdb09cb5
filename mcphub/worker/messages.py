"""What the hub, the launcher and a worker say to each other.

The hub and a worker exchange lines of JSON on a socket of their own. The hub's first line is a
`Setup`; then it sends each `Request` as an array, and `{"cancel": id}` and `{"answer": ...}`.
The worker's first line is a `Ready`; then it sends `Report`s.
"""

import struct

import msgspec

from mcphub.codec import Json
from mcphub.files.changeset import Proposal
from mcphub.files.sandbox import Rules
from mcphub.permissions import Permission
from mcphub.tools import ToolSpec

LAUNCHER_EVENT = struct.Struct("=cii")
"""From the launcher: b"+" and a new process's id (0 if none), or b"-", an id and its exit code."""


class Setup(msgspec.Struct, frozen=True):
    """All that a worker depends on. When it would differ, the worker is replaced."""

    name: str
    target: str
    """`module` or `module:attribute`."""
    import_path: tuple[str, ...]
    settings: Json
    allowed: frozenset[Permission]
    rules: Rules
    hub_home: str
    temp: str = ""


class Ready(msgspec.Struct):
    tools: list[ToolSpec] = []
    problem: str = ""


class ModelRequest(msgspec.Struct):
    prompt: str
    schema: Json
    system: str


class Report(msgspec.Struct):
    """News of the call `id`: its result, its progress, or a question for the model."""

    id: int
    result: Json | None = None
    proposal: Proposal | None = None
    crash: str = ""
    progress: tuple[float, float | None, str | None] | None = None
    model: ModelRequest | None = None
    question: int = 0
