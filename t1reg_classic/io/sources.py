"""OUT/sources.csv, the key from results to their inputs, whose paths may identify patients."""

from collections.abc import Mapping
from pathlib import Path

from ..errors import InputError
from ..series import Source
from .formats.tables import read_table, write_csv
from .results.staging import locked, staged

KEY = "sources.csv"
_COLUMNS = ("result", "source", "files")


def record_sources(out: Path, sources: Mapping[str, Source]) -> None:
    """Set the rows of these results. Other rows stay, as do columns that the user added.

    It rewrites the table, so call it with many results at once.
    """
    files = {name: source.files for name, source in sources.items()}
    record_rows(out, {name: (own[0] if own else None, len(own)) for name, own in files.items()})


def record_rows(out: Path, sources: Mapping[str, tuple[Path | None, int]]) -> None:
    """The same, from each result's first file and its number of files."""
    if not sources:
        return
    path = out / KEY
    with locked(path):
        try:
            old = read_table(path, _COLUMNS) if path.exists() else []
        except InputError as error:
            raise InputError(f"{error}; or move the file away, or choose another -o") from error
        rows: dict[str, dict[str, object]] = {row["result"]: dict(row.cells) for row in old}
        for name, (first, count) in sources.items():
            new = zip(_COLUMNS, (name, first and first.absolute(), count), strict=True)
            rows.setdefault(name, {}).update(new)
        columns = dict.fromkeys([*_COLUMNS, *(column for row in rows.values() for column in row)])
        with staged(path) as file:
            write_csv(file, list(columns), rows.values())
