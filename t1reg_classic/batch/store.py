"""The cohort's tables in OUT/cohort.sqlite: typed rows by key, none of which holds a path."""

import hashlib
import json
import os
import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from ..errors import T1MocoError
from ..io.results.database import DATABASE, transaction


@dataclass(frozen=True)
class Stored[Value]:
    """One table. A field that is added to its rows needs a default, for the rows already there."""

    name: str
    kind: type[Value]

    def read(self, out: Path, keys: Iterable[str] | None = None) -> dict[str, Value]:
        """All rows, or those of `keys` that exist."""
        decode = msgspec.json.Decoder(self.kind).decode
        where = "" if keys is None else "WHERE key IN (SELECT value FROM json_each(?))"
        wanted = [] if keys is None else [json.dumps(list(keys))]
        with self._open(out) as database:
            rows = database.execute(f"SELECT * FROM {self.name} {where} ORDER BY key", wanted)
            texts = rows.fetchall()  # and decoded afterwards, so that no writer waits for that
        return {key: decode(row) for key, row in texts}

    def write(self, out: Path, rows: Mapping[str, Value | None]) -> None:
        """Set these rows, all or none. None removes one."""
        if not rows:
            return
        kept = [(key, msgspec.json.encode(row)) for key, row in rows.items() if row is not None]
        with self._open(out) as database:
            database.executemany(f"DELETE FROM {self.name} WHERE key = ?", zip(rows))
            database.executemany(f"INSERT INTO {self.name} VALUES (?, ?)", kept)

    @contextmanager
    def _open(self, out: Path) -> Iterator[sqlite3.Connection]:
        try:
            with transaction(out) as database:
                database.execute(f"CREATE TABLE IF NOT EXISTS {self.name} (key PRIMARY KEY, row)")
                yield database
        except sqlite3.DatabaseError as error:
            remedy = "make room there, then run again to resume"
            if not isinstance(error, sqlite3.OperationalError):
                remedy = "restore it, or move it away: that loses decisions, but no result"
            raise T1MocoError(f"{out / DATABASE}: {error}; {remedy}") from error


def digest(*facts: object) -> str:
    """Files among the facts count by their `stamp`."""

    def plain(value: Any) -> Any:
        return stamp([value]) if isinstance(value, Path) else np.asarray(value).tolist()

    return hashlib.sha256(msgspec.json.encode(facts, enc_hook=plain)).hexdigest()[:32]


def stamp(files: Iterable[Path]) -> str:
    """Changes when a file does. The status time shows even an edit that kept size and date."""
    total = hashlib.sha256()
    for file in files:
        total.update(os.fsencode(file) + b"\0")
        with suppress(OSError):
            status = file.stat()
            total.update(f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}".encode())
    return total.hexdigest()[:32]
