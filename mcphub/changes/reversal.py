"""Planning an undo: the inverse steps, checked against what the disk holds now."""

import os
import stat

from msgspec.structs import replace

from mcphub.changes.disk import Disk
from mcphub.changes.journal import Journal
from mcphub.changes.steps import Conflict, Node, Step, measure, rounds
from mcphub.files.changeset import stamp
from mcphub.files.sandbox import Sandbox, ancestors


def inverse(journal: Journal, step: Step) -> Step:
    """The step that takes a recorded one back, not yet checked against the disk."""
    if step.source:
        return Step(step.source_root, step.source, None, step.after, step.path, step.root)
    back = Step(step.root, step.path, step.after, step.before, temporary=step.temporary)
    back.number = step.number
    if step.before and step.before.is_file:
        back.content = journal.old_content(step)
    return back


def confine(sandbox: Sandbox, steps: list[Step]) -> None:
    """Raise unless today's sandbox lets every path be changed, and reach them from its roots."""
    for step in steps:
        sandbox.check_writable(step.path, is_link=bool(step.after and step.after.kind == "link"))
        step.root = sandbox.top(step.path)
        if step.source:
            sandbox.check_writable(step.source)
            step.source_root = sandbox.top(step.source)


def foresee(disk: Disk, steps: list[Step], sandbox: Sandbox | None) -> None:
    """Like `prepare`, for all the steps that can be judged before any is carried out."""
    touched: set[str] = set()
    holders: set[str] = set()
    for run in rounds(steps):
        judged: list[Step] = []
        for step in run:
            paths = {step.path, step.source or step.path}
            above = {up for path in paths for up in ancestors(path)}
            if holders.isdisjoint(paths) and touched.isdisjoint(paths | above):
                judged.append(step)
            else:
                touched |= paths
                holders |= above
        prepare(disk, judged, sandbox)
        for path in filter(None, (path for step in judged for path in (step.path, step.source))):
            touched.add(path)
            holders.update(ancestors(path))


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
            except (FileNotFoundError, NotADirectoryError):
                raise Conflict(step.staging, "has been moved or deleted") from None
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
    if not step.after or not is_unchanged(moved, step.after):
        raise Conflict(step.source)
    step.found = stamp(moved)
    if sandbox and step.after.is_dir:
        for inner, found in disk.tree(step.source_root, step.source, moved):
            sandbox.check_writable(inner)
            is_link = stat.S_ISLNK(found.st_mode)
            sandbox.check_writable(step.path + inner[len(step.source) :], is_link=is_link)


def is_unchanged(status: os.stat_result | None, node: Node | None) -> bool:
    """Whether an entry looks like `node` from outside. Any folder does, whatever it holds."""
    if status is None or node is None:
        return status is None and node is None
    if node.is_dir:
        return stat.S_ISDIR(status.st_mode)
    return bool(node.times and (status.st_size, status.st_mtime_ns) == (node.size, node.times[1]))


def take_over(disk: Disk, step: Step, status: os.stat_result) -> None:
    """Make what is there now the `before` of an inverse step. A later chmod is work too."""
    then, now = step.before, disk.node(step.root, step.path, status)
    if then and step.after:
        later = ("mode", "owner", "xattrs")
        changed = {
            key: getattr(now, key) for key in later if getattr(now, key) != getattr(then, key)
        }
        step.after = replace(step.after, **changed)
    step.before = now
    step.saw(status)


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
        take_over(disk, step, status)
    if step.after and step.content:
        step.after.size, step.after.digest = measure(step.content())
