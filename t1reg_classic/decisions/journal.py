"""The table `decisions` of OUT/cohort.sqlite, to which entries are only ever added.

An entry has the name of its result's folder and a digest of its map, and no path. So it outlives
that folder, and moves with OUT.
"""

import getpass
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import msgspec

from ..errors import InputError
from ..io.results.database import DATABASE, transaction
from .kinds import Decision, Undo

VERSION = 1

_SCHEMA = (
    """CREATE TABLE IF NOT EXISTS decisions (
        id INTEGER PRIMARY KEY, action INTEGER NOT NULL, result TEXT NOT NULL, map TEXT NOT NULL,
        reader TEXT NOT NULL, time TEXT NOT NULL, version INTEGER NOT NULL, decision TEXT NOT NULL
    )""",
    "CREATE INDEX IF NOT EXISTS decisions_by_result ON decisions (result)",
    "CREATE INDEX IF NOT EXISTS decisions_by_map ON decisions (map)",
    *(
        f"""CREATE TRIGGER IF NOT EXISTS decisions_no_{change} BEFORE {change} ON decisions
        BEGIN SELECT RAISE(ABORT, 'decisions are only ever added'); END"""
        for change in ("update", "delete")
    ),
)
_decode = msgspec.json.Decoder(Decision | Undo).decode


@dataclass(frozen=True)
class Entry:
    """A decision as it is stored.

    Attributes:
        action: Shared by the entries that were made in one step, and that are undone in one.
        map: The digest of the automatic map that the reader saw.
        time: In ISO 8601, UTC.
    """

    id: int
    action: int
    result: str
    map: str
    reader: str
    time: str
    decision: Decision | Undo


def history(out: Path | str) -> list[Entry]:
    """Every entry of a folder of results, oldest first."""
    with reading(Path(out)) as connection:
        return _read(connection, "TRUE") if connection else []


def history_of(connection: sqlite3.Connection, folder: Path, digest: str) -> list[Entry]:
    """A result's entries, with those that its map got before its folder was renamed."""
    entries = _read(connection, "result = ? OR map = ?", folder.name, digest)
    return [
        e for e in entries if e.result == folder.name or not (folder.parent / e.result).exists()
    ]


def last_id(out: Path | str) -> int:
    """A number that grows with every decision in `out`."""
    with reading(Path(out)) as connection:
        return _last_id(connection) if connection else 0


@contextmanager
def reading(out: Path) -> Iterator[sqlite3.Connection | None]:
    """None where nothing has been decided. It creates nothing."""
    if not (out / DATABASE).is_file():
        yield None
        return
    with transaction(out) as connection:
        query = "SELECT 1 FROM sqlite_master WHERE name = 'decisions'"
        yield connection if connection.execute(query).fetchall() else None


@contextmanager
def writing(out: Path) -> Iterator[sqlite3.Connection]:
    """Be the only writer, so that what the block reads still holds when it appends."""
    with transaction(out) as connection:
        if not connection.in_transaction:
            connection.execute("BEGIN IMMEDIATE")
        for statement in _SCHEMA:
            connection.execute(statement)
        yield connection


def append(
    connection: sqlite3.Connection,
    decisions: Iterable[tuple[str, str, Decision | Undo]],
    reader: str,
) -> list[Entry]:
    """Add (result, map, decision) triples as one action."""
    action, time = _last_id(connection) + 1, datetime.now(UTC).isoformat(timespec="seconds")
    connection.executemany(
        "INSERT INTO decisions VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)",
        [
            (action, result, digest, reader, time, VERSION, msgspec.json.encode(decision).decode())
            for result, digest, decision in decisions
        ],
    )
    return _read(connection, "id >= ?", action)


def reader_name(reader: str | None) -> str:
    """The name given, or else the user's login name."""
    try:
        return (reader or "").strip() or getpass.getuser()
    except OSError, KeyError, ImportError:  # a container may run as a user with no name
        return "unknown"


def _read(connection: sqlite3.Connection, condition: str, *values: object) -> list[Entry]:
    columns = "id, action, result, map, reader, time, version, decision"
    query = f"SELECT {columns} FROM decisions WHERE {condition} ORDER BY id"
    return [_entry(*row) for row in connection.execute(query, values).fetchall()]


def _last_id(connection: sqlite3.Connection) -> int:
    return int(connection.execute("SELECT coalesce(max(id), 0) FROM decisions").fetchone()[0])


def _entry(
    number: int,
    action: int,
    result: str,
    digest: str,
    reader: str,
    time: str,
    version: int,
    text: str,
) -> Entry:
    if version > VERSION:
        raise InputError(
            f"{DATABASE} holds decisions in format {version}, but this t1moco reads up to "
            f"{VERSION}; upgrade t1reg-classic"
        )
    try:
        return Entry(number, action, result, digest, reader, time, _decode(text))
    except msgspec.DecodeError as error:
        raise InputError(f"{DATABASE}: decision {number} is damaged; restore a copy") from error
