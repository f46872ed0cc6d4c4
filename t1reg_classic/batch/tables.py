"""The tables and the page that are written from a run's rows."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..io.formats.tables import write_csv
from ..io.results.staging import staged_files
from ..report.index import write_index
from .measuring import Findings
from .rows import SeriesRow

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


def write_tables(
    out: Path, rows: Sequence[SeriesRow], findings: Sequence[Findings]
) -> list[dict[str, Any]]:
    """Returns the rows of summary.csv."""
    changes = {name: cells for own in findings for name, cells in own.changes.items()}
    summary = [
        vars(row) | row.cells | {"_report": row.has_report} | changes.get(row.result, {})
        for row in rows
    ]
    with staged_files(out, [SUMMARY, SEGMENTS, INDEX], overwrite=True) as work:
        write_csv(work / SUMMARY, SUMMARY_COLUMNS, summary)
        write_csv(work / SEGMENTS, SEGMENT_COLUMNS, (r for own in findings for r in own.segments))
        write_index(work / INDEX, sorted(summary, key=_worst_first))
    return summary


def _worst_first(row: dict[str, Any]) -> tuple[bool, bool, float]:
    score = 101 if row["score"] is None else row["score"]
    return row["status"] != "failed", "measuring_problem" not in row, score
