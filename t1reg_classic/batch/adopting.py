"""Rows for results that no run of this release has entered: of `register`, or of release 0.1.0."""

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ..contours import LEVELS
from ..errors import InputError
from ..io.formats.tables import Row, read_table
from ..io.results import RECORD, open_result
from .pools import Failure
from .rows import EXAMINATIONS, SERIES, Cells, Drawn, Examination, SeriesRow, record_stamp
from .store import digest

_GONE = "its result is no longer there; run the cohort again"


def adopt(out: Path | str) -> None:
    """Bring the rows up to date with the results in `out`. It reads only new and changed ones."""
    out = Path(out).absolute()
    rows, examinations = SERIES.read(out), EXAMINATIONS.read(out)
    changed: dict[str, SeriesRow] = {}
    if not rows:
        changed, examinations = _from_tables(out)
        EXAMINATIONS.write(out, examinations)
        rows = dict(changed)
    stamps = {}
    for name in sorted(os.listdir(out)):  # noqa: PTH208, which is slower
        with suppress(OSError):
            if not name.startswith("."):
                stamps[name] = record_stamp(out / name / RECORD)
    changed |= {
        n: row.failed(_GONE) for n, row in rows.items() if row.status == "done" and n not in stamps
    }
    homes = {name for own in examinations.values() for name in own.results}
    visits = defaultdict(list)
    for name, stamp in stamps.items():
        row, visit = rows.get(name, SeriesRow(name)), ""
        if row.record_stamp != stamp or name not in homes:
            try:
                result = open_result(out / name)
                changed[name], visit = row.finished(result), result.meta.acquisition.examination
            except InputError as error:
                changed[name] = row.failed(Failure.of(error, out).reason)
            if name not in homes:
                visits[visit or name].append(changed[name])
    new = {}
    for own in visits.values():
        # Numbers that repeat show patients to whom an anonymiser gave the same headers.
        numbers = [row.series_number for row in own if "-slice" not in row.result]
        for group in [own] if len(set(numbers)) == len(numbers) else [[row] for row in own]:
            key = f"study-{digest(group[0].result)[:10]}"
            new[key] = Examination(key, tuple(row.result for row in group))
    EXAMINATIONS.write(out, new)
    SERIES.write(out, changed)


def _from_tables(out: Path) -> tuple[dict[str, SeriesRow], dict[str, Examination]]:
    """Release 0.1.0 kept labels and measurements only in its tables, as does a lost database."""
    rows, groups, measured = {}, defaultdict(list), defaultdict(list)
    for row in _table(out / "summary.csv"):
        name, label = row["result"], row["study"].removeprefix("'")
        if not re.fullmatch(r"\w[\w.-]*", name):
            continue
        number = int(row["series_number"]) if row["series_number"].isdecimal() else None
        status = "skipped" if row["status"] == "skipped" else "failed"
        rows[name] = SeriesRow(name, status, row["reason"], series_number=number)  # type: ignore[arg-type]
        # It gave one digest to all image files of a folder, of however many patients.
        is_known = (
            not label.startswith("study-") or number or row["contrast"] or "used" in row.cells
        )
        groups[label if label and is_known else f"study-{digest(name)[:10]}"].append(name)
    for row in _table(out / "segments.csv"):
        measured[row["result"]].append({name: _value(text) for name, text in row.cells.items()})
    examinations = {}
    for label, names in groups.items():
        key = (
            label
            if label.startswith("study-") and label[6:].isalnum()
            else f"study-{digest(label)[:10]}"
        )
        examination = Examination(
            key, tuple(sorted(names)), "" if key == label else label, key != label
        )
        examinations[key] = _with_rows(examination, [r for name in names for r in measured[name]])
    return rows, examinations


def _with_rows(examination: Examination, rows: Sequence[Cells]) -> Examination:
    blood = [r.get("haematocrit") for r in rows if r.get("haematocrit_from") == "measured"]
    rows = [row for row in rows if row.get("contours", "mask") == "mask"]
    levels = {(r["result"], r.get("slice")): r["level"] for r in rows if r.get("level") in LEVELS}
    return replace(
        examination,
        is_listed=examination.is_listed or bool(rows),
        haematocrit=next((value for value in blood if isinstance(value, float)), None),
        drawn=tuple(
            Drawn(name, k, level=level) for (name, k), level in levels.items() if isinstance(k, int)
        ),
        inherited=tuple(rows),
    )


def _table(path: Path) -> Sequence[Row]:
    with suppress(InputError):  # it may be missing, or have no rows
        return read_table(path, ["result", "study", "verdict"])
    return []


def _value(text: str) -> object:
    with suppress(ValueError):
        return int(text) if text.isdecimal() else float(text)
    return text or None
