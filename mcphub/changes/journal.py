"""The journal: every change, and what it takes to reverse it. It is SQLite, shared by hubs.

A change is `open` from before its first step touches the disk until its last is durable. While
it is open its hub holds a lock on a file under `hubs/`; an open change whose file is not locked
belongs to a hub that died, and is rolled back.

Use an instance from one thread at a time.
"""

import fcntl
import os
import sqlite3
import time
from collections.abc import Container, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec

from mcphub.changes.steps import SMALL, Content, Node, Step, Version, read_range
from mcphub.config.storage import locked, private_folder
from mcphub.errors import HubError
from mcphub.permissions import Permission

FORMAT = 1
_SCHEMA = f"""
BEGIN;
CREATE TABLE change (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    time REAL NOT NULL,
    open_by TEXT,                    -- the hub that is making it; null once committed
    size INTEGER NOT NULL DEFAULT 0, -- bytes kept for it
    undone_by INTEGER,
    reached INTEGER,                 -- while it is rolled back: the last step that happened
    about BLOB NOT NULL              -- an About, as MessagePack
);
CREATE INDEX open_change ON change (open_by) WHERE open_by IS NOT NULL;
CREATE TABLE step (
    id INTEGER PRIMARY KEY,          -- the change's id times 2^32, plus the step's place in it
    facts BLOB NOT NULL,             -- a _Facts, as MessagePack
    old BLOB,                        -- small contents; an old file not here is files/<id>
    new BLOB
);
PRAGMA user_version = {FORMAT};
COMMIT;
"""
_STEPS = 2**32
_IN_CHANGE = f"id BETWEEN ?1 * {_STEPS} AND (?1 + 1) * {_STEPS} - 1"
_CHANGES = "SELECT id, time, size, undone_by, about FROM change"


class About(msgspec.Struct):
    """Who made a change, and with what right."""

    client: str
    tool: str
    tools: set[str] = set()
    """The tools whose work it is, or reverses. Undoing it takes the right to call them all."""
    permissions: set[Permission] = set()
    title: str = ""
    undoes: int | None = None
    reverts: bool = False
    """Whether it takes work back: true for an undo, false again for a redo."""
    remnant: bool = False
    """Whether it is just the steps that a roll-back had to leave, kept for their old files."""
    atomic: bool = False
    """Whether it is one step and no more. Recovery keeps that if it happened."""


class Change(msgspec.Struct):
    number: int
    time: float
    size: int
    undone_by: int | None
    about: About


class _Facts(msgspec.Struct, array_like=True):
    root: bytes
    path: bytes
    before: Node | None
    after: Node | None
    source: bytes
    source_root: bytes
    staging: bytes
    temporary: str


_pack = msgspec.msgpack.Encoder().encode
_unpack_facts = msgspec.msgpack.Decoder(_Facts).decode
_unpack_about = msgspec.msgpack.Decoder(About).decode


class Journal:
    def __init__(self, home: Path) -> None:
        self.folder = home / "journal"
        self.name = os.urandom(8).hex()
        """This hub's, among those that share the journal."""
        self._alive: int | None = None
        self._durable = True
        path = self.folder / "journal.db"
        try:
            private_folder(self.folder)
            self.files = str(private_folder(self.folder / "files").resolve())
            self.device = os.stat(self.files).st_dev
            self._hubs = private_folder(self.folder / "hubs")
            self._lock = os.open(self.folder / "lock", os.O_RDWR | os.O_CREAT, 0o600)
            with locked(self.folder / "setup.lock"):
                if not path.exists():  # Closing the file would drop this process's locks on it.
                    path.touch(0o600)
                self._db = sqlite3.connect(
                    path, timeout=30, isolation_level=None, check_same_thread=False
                )
                found = self._db.execute("PRAGMA user_version").fetchone()[0]
                if found == 0:
                    self._db.executescript(
                        f"PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL; {_SCHEMA}"
                    )
                self._db.executescript(
                    "PRAGMA synchronous = FULL; PRAGMA journal_size_limit = 16777216; "
                    "PRAGMA wal_autocheckpoint = 4000"
                )
        except (OSError, sqlite3.Error) as error:
            raise HubError(
                f"The journal {path} cannot be opened: {error}. If it is damaged, "
                "move its folder away; earlier changes then cannot be undone."
            ) from None
        if found > FORMAT:
            self.close()
            raise HubError(f"The journal {path} was written by a newer mcphub. Upgrade this one.")

    def close(self) -> None:
        self._db.close()
        os.close(self._lock)
        if self._alive is not None:
            (self._hubs / self.name).unlink(missing_ok=True)
            os.close(self._alive)

    @contextmanager
    def exclusive(self) -> Iterator[None]:
        """Keep every other hub from changing files or the journal."""
        fcntl.flock(self._lock, fcntl.LOCK_EX)
        try:
            yield
        finally:
            fcntl.flock(self._lock, fcntl.LOCK_UN)

    @contextmanager
    def transaction(self, *, durable: bool = True) -> Iterator[None]:
        """All that is written inside stays, or none of it.

        Unless it is `durable`, a power cut may lose it until the next one that is.
        """
        if durable != self._durable:
            self._db.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
            self._durable = durable
        self._db.execute("BEGIN IMMEDIATE")
        try:
            yield
            self._db.execute("COMMIT")
        finally:
            if self._db.in_transaction:
                self._db.execute("ROLLBACK")

    def begin(self, about: About) -> int:
        if self._alive is None:
            self._alive = os.open(self._hubs / self.name, os.O_RDWR | os.O_CREAT, 0o600)
            fcntl.flock(self._alive, fcntl.LOCK_EX)
        insert = "INSERT INTO change (time, open_by, about) VALUES (?, ?, ?)"
        return self._db.execute(insert, (time.time(), self.name, _pack(about))).lastrowid or 0

    def describe(self, change: int, about: About) -> None:
        self._db.execute("UPDATE change SET about = ? WHERE id = ?", (_pack(about), change))

    def next_step(self, change: int) -> int:
        last = self._db.execute(f"SELECT max(id) FROM step WHERE {_IN_CHANGE}", (change,))
        return int(last.fetchone()[0] or change * _STEPS) + 1

    def add(self, versions: Iterable[Version]) -> None:
        rows = ((step.number, _facts(step), old, new) for step, old, new in versions)
        self._db.executemany("INSERT INTO step VALUES (?, ?, ?, ?)", rows)

    def commit(self, change: int, about: About, size: int) -> None:
        with self.transaction(durable=not about.atomic):
            self._db.execute(
                "UPDATE change SET open_by = NULL, time = ?, size = ?, about = ? WHERE id = ?",
                (time.time(), size, _pack(about), change),
            )
            if about.undoes:
                update = "UPDATE change SET undone_by = ? WHERE id = ?"
                self._db.execute(update, (change, about.undoes))

    def commit_remnant(self, change: int) -> None:
        about = self.about(change)
        about.undoes, about.reverts, about.remnant, about.atomic = None, False, True, False
        self.commit(change, about, sum(s.before.size for s in self.steps(change) if s.before))

    def about(self, change: int) -> About:
        return _change(self._db.execute(f"{_CHANGES} WHERE id = ?", (change,)).fetchone()).about

    def reached(self, change: int) -> int | None:
        query = "SELECT reached FROM change WHERE id = ?"
        number: int | None = self._db.execute(query, (change,)).fetchone()[0]
        return number

    def set_reached(self, change: int, number: int) -> None:
        with self.transaction():
            self._db.execute("UPDATE change SET reached = ? WHERE id = ?", (number, change))

    def drop_steps(self, change: int, but: Container[int], first: int = 0, last: int = 0) -> None:
        """Forget a change's steps, or those from `first` to `last`, with their old files."""
        with self.transaction():
            self._drop_steps(first or change * _STEPS, last or (change + 1) * _STEPS - 1, but)

    def drop(self, changes: list[int]) -> None:
        with self.transaction():
            for change in changes:
                self._drop_steps(change * _STEPS, (change + 1) * _STEPS - 1, ())
                self._db.execute("DELETE FROM change WHERE id = ?", (change,))

    def _drop_steps(self, first: int, last: int, but: Container[int]) -> None:
        """The files go first: that makes room for the rest, and a crash leaves none behind."""
        rows = self._db.execute("SELECT id FROM step WHERE id BETWEEN ? AND ?", (first, last))
        dropped = [row for row in rows if row[0] not in but]
        for (number,) in dropped:
            with suppress(FileNotFoundError):
                os.unlink(f"{self.files}/{number}")
        self._db.executemany("DELETE FROM step WHERE id = ?", dropped)

    def orphans(self) -> list[int]:
        """The open changes whose hubs have died, newest first."""
        query = "SELECT id, open_by FROM change WHERE open_by IS NOT NULL AND open_by != ?"
        rows = self._db.execute(query, (self.name,)).fetchall()
        return sorted((change for change, hub in rows if not self._lives(hub)), reverse=True)

    def _lives(self, hub: str) -> bool:
        try:
            with (self._hubs / hub).open("rb") as file:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        except FileNotFoundError:
            return False
        (self._hubs / hub).unlink(missing_ok=True)
        return False

    def change(self, number: int) -> Change | None:
        row = self._db.execute(f"{_CHANGES} WHERE id = ? AND open_by IS NULL", (number,)).fetchone()
        return _change(row) if row else None

    def changes(self, before: int | None = None) -> Iterator[Change]:
        """The committed changes, newest first."""
        query = f"{_CHANGES} WHERE id < ? AND open_by IS NULL ORDER BY id DESC LIMIT 64"
        while rows := self._db.execute(query, (before or _STEPS,)).fetchall():
            yield from map(_change, rows)
            before = rows[-1][0]

    def count(self) -> int:
        return int(
            self._db.execute("SELECT count(*) FROM change WHERE open_by IS NULL").fetchone()[0]
        )

    def count_steps(self, change: int) -> int:
        query = f"SELECT count(*) FROM step WHERE {_IN_CHANGE}"
        return int(self._db.execute(query, (change,)).fetchone()[0])

    def steps(self, change: int, most: int = -1) -> list[Step]:
        query = f"SELECT id, facts FROM step WHERE {_IN_CHANGE} ORDER BY id LIMIT ?2"
        return [_step(number, facts) for number, facts in self._db.execute(query, (change, most))]

    def note_rollback(self) -> None:
        """A roll-back leaves no rows, so other hubs learn of it by the lock file's time."""
        with suppress(OSError):
            os.utime(self._lock, (time.time(),) * 2)

    def touched_since(self, moment: float, path: str) -> bool:
        """Whether a hub may have changed `path` at or after `moment`, or is changing it."""
        if os.fstat(self._lock).st_mtime >= moment:
            return True
        query = "SELECT id, time, open_by FROM change ORDER BY id DESC LIMIT 256"
        return any(
            path in (step.path, step.source)
            for change, made, open_by in self._db.execute(query).fetchall()
            if made >= moment or open_by
            for step in self.steps(change)
        )

    def version(self, step: Step) -> Version:
        """A step with those of its contents that are small."""
        row = self._db.execute("SELECT old, new FROM step WHERE id = ?", (step.number,)).fetchone()
        old, new = row or (None, None)
        if old is None and step.before and step.before.is_file:
            with suppress(FileNotFoundError), open(self.kept_file(step), "rb") as file:
                old = file.read(SMALL) if os.fstat(file.fileno()).st_size <= SMALL else None
        return Version(step, old, new)

    def kept_file(self, step: Step) -> str:
        """Where a step's old file is, unless the database holds it."""
        return f"{self.files}/{step.number}"

    def has_old(self, step: Step) -> bool:
        return self._old(step.number) is not None or os.path.exists(self.kept_file(step))

    def old_content(self, step: Step) -> Content:
        number, path = step.number, self.kept_file(step)

        def chunks() -> Iterator[bytes]:
            if (old := self._old(number)) is not None:
                yield old
                return
            with open(path, "rb", buffering=0) as file:
                yield from read_range(file.fileno(), 0, os.fstat(file.fileno()).st_size)

        return chunks

    def _old(self, number: int) -> bytes | None:
        row = self._db.execute("SELECT old FROM step WHERE id = ?", (number,)).fetchone()
        return bytes(row[0]) if row and row[0] is not None else None

    def checkpoint(self) -> None:
        """Empty the write-ahead log into the database, which a later commit would wait for."""
        self._db.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchall()

    def prune(self, seconds: float, most_bytes: int) -> None:
        """Drop the changes older than `seconds`, and the oldest beyond `most_bytes` in all.

        The latest is never dropped for its size, which only an undo can take past the limit.
        """
        query = """
            SELECT id FROM (
                SELECT id, time, size, sum(size) OVER (ORDER BY id DESC) AS total
                FROM change WHERE open_by IS NULL
            ) WHERE time < ? OR (total > ? AND total > size)"""
        old = [row[0] for row in self._db.execute(query, (time.time() - seconds, most_bytes))]
        if old:
            self.drop(old)
            self._db.executescript("PRAGMA incremental_vacuum")
        for hub in os.listdir(self._hubs):
            self._lives(hub)


def _change(row: tuple[int, float, int, int | None, bytes]) -> Change:
    return Change(*row[:4], _unpack_about(row[4]))


def _facts(step: Step) -> bytes:
    paths = (step.root, step.path, step.source, step.source_root, step.staging)
    root, path, source, source_root, staging = map(os.fsencode, paths)
    return _pack(
        _Facts(root, path, step.before, step.after, source, source_root, staging, step.temporary)
    )


def _step(number: int, packed: bytes) -> Step:
    facts = _unpack_facts(packed)
    paths = (facts.root, facts.path, facts.source, facts.source_root, facts.staging)
    root, path, source, source_root, staging = map(os.fsdecode, paths)
    return Step(
        root, path, facts.before, facts.after, source, source_root, staging, facts.temporary, number
    )
