"""OUT/cohort.sqlite, the one database of a folder of results."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

DATABASE = "cohort.sqlite"


@contextmanager
def transaction(out: Path) -> Iterator[sqlite3.Connection]:
    """What the block writes is stored whole or not at all. Other writers wait for it."""
    with closing(sqlite3.connect(out / DATABASE, timeout=60)) as connection, connection:
        yield connection
