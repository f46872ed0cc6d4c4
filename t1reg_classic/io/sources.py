"""OUT/sources.csv, the key from results to their inputs, whose paths may identify patients."""

from collections.abc import Mapping
from pathlib import Path

from ..errors import InputError
from ..series import Source
from .formats.tables import Row, read_table, write_csv
from .results.staging import locked, replacing

KEY = "sources.csv"
_COLUMNS = ("result", "source", "files")


def record_sources(out: Path, sources: Mapping[str, Source]) -> None:
    """Set the rows of these results. Other rows stay, as do columns that the user added.

    It rewrites the table, so call it with many results at once.
    """
    files = {name: source.files for name, source in sources.items()}
    record_rows(out, {name: (own[0] if own else None, len(own)) for name, own in files.items()})


def record_rows(out: Path, sources: Mapping[str, tuple[Path | None, int] | None]) -> None:
    """The same, from each result's first file and its number of files. None removes a row."""
    if not sources:
        return
    path = out / KEY
    with locked(path):
        rows: dict[str, dict[str, object]] = {row["result"]: dict(row.cells) for row in _rows(out)}
        for name, source in sources.items():
            if source is None:
                rows.pop(name, None)
            else:
                cells = name, source[0] and source[0].absolute(), source[1]
                rows.setdefault(name, {}).update(zip(_COLUMNS, cells, strict=True))
        columns = dict.fromkeys([*_COLUMNS, *(column for row in rows.values() for column in row)])
        with replacing(path) as file:
            write_csv(file, list(columns), rows.values())


def read_sources(out: Path) -> dict[str, Path]:
    """Each result's first source file."""
    return {row["result"]: Path(row["source"]) for row in _rows(out) if row["source"]}


def _rows(out: Path) -> list[Row]:
    try:
        return list(read_table(out / KEY, _COLUMNS)) if (out / KEY).exists() else []
    except InputError as error:
        raise InputError(f"{error}; or move the file away, or choose another `out=`") from error
