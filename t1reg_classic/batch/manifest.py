"""The manifest: a table of studies, with what was drawn on them, decided, and measured in blood."""

import os
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ..analysis.ecv import as_haematocrit
from ..errors import InputError
from ..heart.outline import Outline, outline_of
from ..io.formats.tables import Row, read_table

SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx")
_HAEMATOCRIT = ("haematocrit", "hematocrit", "hct")
_POINTS = [f"rv_{point}_{axis}" for point in ("anterior", "inferior") for axis in "ij"]
_DRAWN = ("mask", "level", "post_series", *_POINTS)
_DECIDED = ("decision", "exclude_segments", "exclude_frames", "comment")
_COLUMNS = (
    "path",
    "study",
    "series",
    "slice",
    "frame",
    "reason",
    *_DRAWN,
    *_DECIDED,
    *_HAEMATOCRIT,
)
_NO_VALUE = {"na", "n/a", "#n/a", "nan", "none", "null", "-", "."}
_DECISIONS = {
    "": "",
    "accept": "accept",
    "accepted": "accept",
    "reject": "reject",
    "rejected": "reject",
}


@dataclass(frozen=True)
class Entry:
    """What one row says of a series or a slice.

    Attributes:
        origin: Which of its study's paths the row names.
        series, post_series: The name or number of its series and of the partner, if any.
        is_drawn: Whether it has a mask, points, a level or a partner.
    """

    line: int
    origin: int
    outline: Outline
    series: str
    post_series: str
    is_drawn: bool
    decision: str
    reason: str
    segments: tuple[int, ...]
    frames: tuple[int, ...]
    comment: str


@dataclass(frozen=True)
class Plan:
    """A study of a manifest.

    Attributes:
        problems: Faults in its rows, which leave it unmeasured.
        draws, decides, has_haematocrit: Whether the manifest has any such column. If it has none,
            what an earlier manifest said still holds.
    """

    label: str
    line: int
    paths: tuple[Path, ...]
    entries: tuple[Entry, ...]
    haematocrit: float | None
    problems: tuple[str, ...]
    masks: tuple[Path, ...]
    draws: bool
    decides: bool
    has_haematocrit: bool


def read_manifest(path: Path, outline_fields: Mapping[str, Any]) -> tuple[list[Plan], list[str]]:
    """A plan for each study, and the columns that are not used.

    A study is the rows with one `study` or, without that, with one `path`.
    """
    rows = [_cleaned(row) for row in read_table(path, ["path"])]
    columns = dict.fromkeys(name for row in rows for name in row.cells if name)
    labels = {_path(row, "path"): row["study"] for row in rows if row["study"] and row["path"]}
    studies: dict[object, list[Row]] = defaultdict(list)
    for row in rows:
        place = _path(row, "path") if row["path"] else None
        if place and row["study"] not in {"", labels.get(place)}:
            raise row.error(f"its path also belongs to the study {labels[place]}; keep one")
        studies[labels.get(place, place) if place else row["study"] or row.line].append(row)
    says = [any(name in columns for name in own) for own in (_DRAWN, _DECIDED, _HAEMATOCRIT)]
    plans = [_plan(own, outline_fields, says) for own in studies.values()]
    return plans, [name for name in columns if name not in _COLUMNS]


def _plan(rows: Sequence[Row], outline_fields: Mapping[str, Any], says: Sequence[bool]) -> Plan:
    paths = list(dict.fromkeys(_path(row, "path") for row in rows if row["path"]))
    entries, haematocrits, problems = [], set(), []
    for row in rows:
        try:
            origin = paths.index(_path(row, "path"))
            haematocrits |= {_haematocrit(row, name) for name in _HAEMATOCRIT if row[name]}
            if len(haematocrits) > 1:
                raise row.error("the study has two haematocrits; keep one")
            if any(row[name] for name in (*_DRAWN, *_DECIDED)):
                entries.append(_entry(row, origin, outline_fields))
        except InputError as error:
            problems.append(str(error).replace(str(row.path), "the manifest", 1))
    return Plan(
        max(row["study"] for row in rows),
        rows[0].line,
        tuple(paths),
        tuple(entries),
        min(haematocrits, default=None),
        tuple(problems),
        tuple(_path(row, "mask") for row in rows if row["mask"]),
        *says,
    )


def _entry(row: Row, origin: int, outline_fields: Mapping[str, Any]) -> Entry:
    if (decision := _DECISIONS.get(row["decision"].lower())) is None:
        raise row.error(f"decision must be accept or reject, not {row['decision']!r}")
    mask = _path(row, "mask") if row["mask"] else None
    return Entry(
        row.line,
        origin,
        replace(outline_of(row, **outline_fields), mask=mask),
        row["series"],
        row["post_series"],
        any(row[name] for name in _DRAWN),
        decision,
        row["reason"],
        _numbers(row, "exclude_segments"),
        _numbers(row, "exclude_frames"),
        row["comment"],
    )


def _numbers(row: Row, column: str) -> tuple[int, ...]:
    words = re.findall(r"[^\s,;]+", row[column].removesuffix(".0"))
    if not all(re.fullmatch("[0-9]{1,3}", word) for word in words):
        raise row.error(f"{column} must be whole numbers with spaces between, not {row[column]!r}")
    return tuple(map(int, words))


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
