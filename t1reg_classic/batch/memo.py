"""OUT/batch.sqlite: what earlier runs worked out, under digests of all that it depended on.

It is only a cache. Without it a run reads every series again, but still reuses the results.
"""

import hashlib
import json
import os
import sqlite3
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from .. import __version__

MEMO = "batch.sqlite"


def digest(*facts: object) -> str:
    """Files among the facts count by their `stamp`."""

    def plain(value: Any) -> Any:
        return stamp([value]) if isinstance(value, Path) else np.asarray(value).tolist()

    return hashlib.sha256(json.dumps([__version__, facts], default=plain).encode()).hexdigest()[:32]


def stamp(files: Iterable[Path]) -> str:
    """Changes when a file does. The status time shows even an edit that kept size and date."""
    total = hashlib.sha256()
    for file in files:
        total.update(os.fsencode(file) + b"\0")
        with suppress(OSError):
            status = file.stat()
            total.update(f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}".encode())
    return total.hexdigest()[:32]


class Memo:
    """A table of JSON values, each stored whole at once. One run at a time may have it open."""

    def __init__(self, path: Path) -> None:
        try:
            self._open(path)
        except sqlite3.OperationalError:
            raise
        except sqlite3.DatabaseError:  # damaged, as by a power cut
            self.close()
            path.unlink()
            self._open(path)

    def _open(self, path: Path) -> None:
        self._db = sqlite3.connect(path, isolation_level=None)
        self._db.execute("PRAGMA synchronous = OFF")
        if self._db.execute("PRAGMA quick_check").fetchone() != ("ok",):
            raise sqlite3.DatabaseError
        self._db.execute("CREATE TABLE IF NOT EXISTS memo (kind, key, value, UNIQUE (kind, key))")

    def get(self, kind: str, key: str) -> Any:
        query = "SELECT value FROM memo WHERE kind = ? AND key = ?"
        row = self._db.execute(query, (kind, key)).fetchone()
        return row and json.loads(row[0])

    def put(self, kind: str, key: str, value: object) -> None:
        self._db.execute("REPLACE INTO memo VALUES (?, ?, ?)", (kind, key, json.dumps(value)))

    def forget(self, kind: str) -> None:
        self._db.execute("DELETE FROM memo WHERE kind = ?", (kind,))

    def close(self) -> None:
        self._db.close()
