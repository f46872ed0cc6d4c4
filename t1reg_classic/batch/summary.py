"""The rows of a run, and the tables and the page that are written from them."""

import json
import sqlite3
from collections.abc import Iterable, Iterator
from pathlib import Path

from ..io.formats.tables import write_csv
from ..io.results.staging import staged_files
from ..report.index import write_index
from .correcting import Row

SUMMARY, SEGMENTS, INDEX = "summary.csv", "segments.csv", "index.html"
SUMMARY_COLUMNS = (
    *("result", "study", "series_number", "status", "verdict", "score", "reason", "suspect_frames"),
    *("contrast", "paired_with", "measured", "measuring_problem", "measuring_notes"),
    *("fitted_pct", "r_squared", "misalignment_mm", "folded_pct"),
    *("method", "scheme", "times_from", "width", "height", "slices", "frames", "notes"),
)
SEGMENT_COLUMNS = (
    *("study", "result", "slice", "level", "segment", "region", "pixels", "valid_share"),
    *("t1_mean_ms", "t1_median_ms", "t1_spatial_sd_ms", "t1_fit_sd_ms", "verdict"),
    *("post_result", "t1_post_median_ms", "haematocrit", "haematocrit_from"),
    *("ecv_mean_pct", "ecv_median_pct", "ecv_spatial_sd_pct", "ecv_fit_sd_pct", "ecv_verdict"),
)
_TABLES = """
CREATE TABLE rows (study, exam, result, score, row, UNIQUE (study, result));
CREATE TABLE changes (result PRIMARY KEY, cells);
CREATE TABLE segments (study, row);
CREATE INDEX rows_by_exam ON rows (study, exam, result);
"""
_ROWS = "SELECT row, coalesce(cells, '{}') FROM rows LEFT JOIN changes USING (result) ORDER BY "
_WORST_FIRST = "score >= 0, json_extract(cells, '$.measuring_problem') ISNULL, score, study, result"


class Summary:
    """It keeps the rows in a temporary database, so that memory does not grow with them."""

    def __init__(self, scratch: sqlite3.Connection) -> None:
        self._db = scratch
        scratch.executescript(_TABLES)

    def add(self, study: int, row: Row, in_manifest: bool) -> None:
        exam = "" if in_manifest else row.get("_exam", "")
        score = {"failed": -1, "skipped": 101}.get(row["status"], row.get("score"))
        values = (study, exam, row["result"], score, json.dumps(row))
        self._db.execute("REPLACE INTO rows VALUES (?, ?, ?, ?, ?)", values)

    def clear(self) -> None:
        self._db.execute("DELETE FROM rows")

    def examinations(self, most: int) -> Iterator[tuple[int, list[Row]]]:
        """Each examination's study, and up to `most` of its rows."""
        groups = "SELECT study, exam FROM rows GROUP BY study, exam"
        rows = "SELECT row FROM rows WHERE study = ? AND exam = ? ORDER BY result LIMIT ?"
        for key in self._db.execute(groups):
            yield key[0], [json.loads(row) for (row,) in self._db.execute(rows, (*key, most))]

    def extend(self, study: int, changes: dict[str, Row], segments: Iterable[Row]) -> None:
        cells = [(name, json.dumps(row)) for name, row in changes.items()]
        self._db.executemany("REPLACE INTO changes VALUES (?, ?)", cells)
        rows = [(study, json.dumps(row)) for row in segments]
        self._db.executemany("INSERT INTO segments VALUES (?, ?)", rows)

    def rows(self, order: str = "study, exam, result") -> Iterator[Row]:
        for row, cells in self._db.execute(_ROWS + order):
            yield json.loads(row) | json.loads(cells)

    def write(self, out: Path) -> None:
        segments = self._db.execute("SELECT row FROM segments ORDER BY study, rowid")
        with staged_files(out, [SUMMARY, SEGMENTS, INDEX], overwrite=True) as work:
            write_csv(work / SUMMARY, SUMMARY_COLUMNS, self.rows())
            write_csv(work / SEGMENTS, SEGMENT_COLUMNS, (json.loads(row) for (row,) in segments))
            write_index(work / INDEX, self.rows(_WORST_FIRST))
