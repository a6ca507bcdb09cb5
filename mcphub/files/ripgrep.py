"""Running ripgrep for a call."""

import os
import re
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from typing import IO, TYPE_CHECKING

from mcphub.errors import ToolError
from mcphub.installation import ripgrep

if TYPE_CHECKING:
    from mcphub.context import Context

_BLOCK = 1 << 18
_LONGEST_ARGUMENT = 100_000


def run_ripgrep(
    ctx: "Context",
    arguments: Sequence[str | bytes],
    stdin: IO[bytes] | None = None,
    *,
    end: bytes = b"\n",
    folder: str = "/",
    log: IO[bytes] | None = None,
) -> Iterator[bytes]:
    """Yield ripgrep's output as it comes, in blocks of whole records that each close with `end`.

    To stay in the sandbox, search `-` and give a file from `ctx.files.open`, or a pipe, as
    `stdin`: ripgrep knows nothing of roots and hidden paths. Pass patterns after `-e`. A bad one
    raises `ToolError`. The process ends when the call is cancelled or the iterator is closed.
    `log` receives its debug log, with the files that it could not read.
    """
    import subprocess

    encoded = [each.encode() if isinstance(each, str) else each for each in arguments]
    if b"\0" in b"".join(encoded) or max(map(len, encoded)) > _LONGEST_ARGUMENT:
        raise ToolError(f"A pattern has at most {_LONGEST_ARGUMENT:,} bytes, and no NUL.")
    with (
        nullcontext(log) if log else tempfile.TemporaryFile(dir=ctx.temp) as errors,
        subprocess.Popen(
            [ripgrep(), "--no-config", "--debug" if log else "--no-messages", *encoded],
            stdin=stdin or subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=errors,
            cwd=folder,
            env={},
        ) as process,
    ):
        assert process.stdout
        ctx.on_cancel(process.kill)
        try:
            unended: list[bytes] = []
            while block := os.read(process.stdout.fileno(), _BLOCK):
                if cut := block.rfind(end) + 1:
                    yield b"".join([*unended, block[:cut]])
                    unended.clear()
                unended.append(block[cut:])
            process.wait()
        finally:
            process.kill()
        ctx.check()
        errors.seek(0)
        if process.returncode not in (0, 1):
            _explain(process.returncode, errors.read(_BLOCK).decode(errors="replace"))


def _explain(status: int, message: str) -> None:
    """Status 2 may mean only that some file could not be read, which is no failure."""
    first = re.search(
        r"^rg: (?!DEBUG\|)(?:regex parse error:$(?s:.*?)^error: )?(.*)", message, re.M
    )
    if first and not first[1].startswith("./"):
        raise ToolError(
            f"The pattern is not a valid regex: {first[1].rstrip('.')}. The syntax is "
            "ripgrep's: no look-around or backreferences, and \\ before a literal ( [ { * + ?"
        )
    if status != 2:
        raise ToolError(f"The search ended early (ripgrep's status was {status}). Try again.")
