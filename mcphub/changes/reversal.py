"""Planning an undo: the inverse steps, checked against what the disk holds now."""

import os
import stat

from mcphub.changes.disk import Disk
from mcphub.changes.steps import Conflict, Node, Step, measure
from mcphub.files.changeset import stamp
from mcphub.files.sandbox import Sandbox, ancestors


def check_allowed(sandbox: Sandbox, steps: list[Step]) -> None:
    """Raise unless the sandbox, as it is now, lets every path in `steps` be changed."""
    for step in steps:
        for path in filter(None, (step.path, step.source)):
            sandbox.check_writable(path)


def prepare(disk: Disk, run: list[Step], sandbox: Sandbox | None) -> None:
    """Complete one round of inverse steps. Raises `Conflict` if that would lose later work."""
    made: set[str] = set()
    vacated: set[str] = set()
    for step in run:
        status = disk.status(step.root, step.path)
        if step.source:
            _prepare_move(disk, step, status, sandbox)
        else:
            _prepare_put(disk, step, status, vacated)
        if step.after:
            step.staging = next(up for up in ancestors(step.path) if up not in made)
            try:
                disk.folder(step.root, step.staging)
            except OSError:
                raise Conflict(step.staging, "is gone") from None
            if step.after.is_dir:
                made.add(step.path)
        if step.source or not step.after:
            vacated.add(step.source or step.path)


def _prepare_move(
    disk: Disk, step: Step, status: os.stat_result | None, sandbox: Sandbox | None
) -> None:
    if status is not None:
        raise Conflict(step.path, "has been created")
    moved = disk.status(step.source_root, step.source)
    if moved is None:
        raise Conflict(step.source, "has been moved or deleted")
    if not step.after or not _is_unchanged(moved, step.after):
        raise Conflict(step.source)
    step.found = stamp(moved)
    if sandbox and step.after.is_dir:
        for inner, _ in disk.tree(step.source_root, step.source, moved):
            sandbox.check_writable(inner)
            sandbox.check_writable(step.path + inner[len(step.source) :])


def _is_unchanged(status: os.stat_result, node: Node) -> bool:
    if node.is_dir:
        return stat.S_ISDIR(status.st_mode)
    return bool(node.times and (status.st_size, status.st_mtime_ns) == (node.size, node.times[1]))


def _prepare_put(disk: Disk, step: Step, status: os.stat_result | None, vacated: set[str]) -> None:
    if not disk.holds(step.root, step.path, status, step.before):
        if status is None:
            raise Conflict(step.path, "has been moved or deleted")
        raise Conflict(step.path, "has changed" if step.before else "has been created")
    if status is not None:
        if stat.S_ISDIR(status.st_mode):
            for name in disk.names(step.root, step.path):
                if f"{step.path}/{name}" not in vacated:
                    raise Conflict(f"{step.path}/{name}", "has been created")
        step.before, step.found = disk.node(step.root, step.path, status), stamp(status)
    if step.after and step.content:
        step.after.size, step.after.digest = measure(step.content())
