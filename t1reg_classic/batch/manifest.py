"""The manifest: a table of studies, with what was drawn on them and measured in their blood."""

import logging
import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ..analysis.ecv import SyntheticHaematocrit, as_haematocrit
from ..errors import InputError
from ..heart.outline import Outline, outline_of
from ..io.formats.tables import Row, read_table

log = logging.getLogger(__name__)

SUFFIXES = (".csv", ".tsv", ".txt")
_HAEMATOCRIT = ("haematocrit", "hematocrit", "hct")
_POINTS = [f"rv_{point}_{axis}" for point in ("anterior", "inferior") for axis in "ij"]
_DRAWN = ("level", "slice", "frame", *_POINTS)
_COLUMNS = ("path", "study", "series", "post_series", "mask", *_DRAWN, *_HAEMATOCRIT)
_NO_VALUE = {"na", "n/a", "#n/a", "nan", "none", "null", "-", "."}


@dataclass(frozen=True)
class Drawing:
    """One row's outline.

    Attributes:
        origin: Which of its study's paths the row names.
        series, post_series: The name or number of the outline's series and of its partner, if any.
    """

    line: int
    origin: int
    outline: Outline
    series: str
    post_series: str


@dataclass(frozen=True)
class Plan:
    """A study of a manifest. `problems` are faults in its rows, which leave it unmeasured."""

    label: str
    line: int
    paths: tuple[Path, ...]
    drawings: tuple[Drawing, ...] = ()
    haematocrit: float | SyntheticHaematocrit | None = None
    problems: tuple[str, ...] = ()
    masks: tuple[Path, ...] = ()


def read_manifest(
    path: Path, outline_fields: Mapping[str, Any], synthetic: SyntheticHaematocrit | None
) -> list[Plan]:
    """A plan for each study: the rows with one `study` or, without that, with one `path`."""
    rows = [_cleaned(row) for row in read_table(path, ["path"])]
    if unused := [name for name in rows[0].cells if name and name not in _COLUMNS]:
        log.warning("%s: these columns are not used: %s", path, ", ".join(unused))
    labels = {_path(row, "path"): row["study"] for row in rows if row["study"]}
    studies: dict[str | Path, list[Row]] = defaultdict(list)
    for row in rows:
        place = _path(row, "path")
        if row["study"] not in {"", labels.get(place)}:
            raise row.error(f"its path also belongs to the study {labels[place]}; keep one")
        studies[labels.get(place, place)].append(row)
    return [_plan(own, outline_fields, synthetic) for own in studies.values()]


def _plan(
    rows: Sequence[Row], outline_fields: Mapping[str, Any], synthetic: SyntheticHaematocrit | None
) -> Plan:
    paths = list(dict.fromkeys(_path(row, "path") for row in rows))
    drawings, haematocrits, problems = [], set(), []
    for row in rows:
        try:
            haematocrits |= {_haematocrit(row, name) for name in _HAEMATOCRIT if row[name]}
            if len(haematocrits) > 1:
                raise row.error("the study has two haematocrits; keep one")
            if row["mask"] or any(row[name] for name in _DRAWN):
                outline = replace(outline_of(row, **outline_fields), mask=_path(row, "mask"))
                origin = paths.index(_path(row, "path"))
                drawings.append(
                    Drawing(row.line, origin, outline, row["series"], row["post_series"])
                )
        except InputError as error:
            log.warning("%s", error)
            problems.append(str(error).replace(str(row.path), "the manifest", 1))
    return Plan(
        max(row["study"] for row in rows),
        rows[0].line,
        tuple(paths),
        tuple(drawings),
        min(haematocrits, default=synthetic),
        tuple(problems),
        tuple(_path(row, "mask") for row in rows if row["mask"]),
    )


def _cleaned(row: Row) -> Row:
    """R, pandas and people have words for an empty cell."""
    cells = {
        name: "" if text.lower() in _NO_VALUE and name != "path" else text
        for name, text in row.cells.items()
    }
    return replace(row, cells=cells)


def _path(row: Row, column: str) -> Path:
    return Path(os.path.abspath(row.file(column)))  # noqa: PTH100, as links must keep their names


def _haematocrit(row: Row, column: str) -> float:
    try:
        return round(as_haematocrit(row[column]), 6)
    except InputError as error:
        raise row.error(str(error)) from error
