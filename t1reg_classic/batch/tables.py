"""The cohort's tables, its page and its plot, all written from the database."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from ..io.formats.tables import write_csv
from ..io.results.staging import staged_files
from ..report.index import write_index
from . import patients
from .choosing import ELSEWHERE
from .rows import (
    EXAMINATIONS,
    FINDINGS,
    SEGMENT_ROWS,
    SERIES,
    Cells,
    Examination,
    Findings,
    SeriesRow,
)

PATIENTS, SUMMARY, SEGMENTS = "patients.csv", "summary.csv", "segments.csv"
EXCLUSIONS, INDEX, AGREEMENT = "exclusions.csv", "index.html", "scanner_agreement.png"
FILES = (SUMMARY, PATIENTS, SEGMENTS, EXCLUSIONS, AGREEMENT, INDEX)
SUMMARY_COLUMNS = (
    *("result", "study", "series_number", "status", "verdict", "score", "reason", "suspect_frames"),
    *("contrast", "paired_with", "measured", "measuring_problem", "measuring_notes"),
    *("fitted_pct", "r_squared", "misalignment_mm", "folded_pct"),
    *("method", "scheme", "times_from", "width", "height", "slices", "frames", "notes"),
    *("level", "used", "why_not", "review", "reader", "comment", "excluded_frames"),
    *("t1_uncertainty_pct", "efficiency_factor", "refusal"),
)
SEGMENT_COLUMNS = (
    *("study", "result", "slice", "level", "segment", "region", "pixels", "valid_share"),
    *("t1_mean_ms", "t1_median_ms", "t1_spatial_sd_ms", "t1_fit_sd_ms", "verdict"),
    *("post_result", "t1_post_median_ms", "haematocrit", "haematocrit_from"),
    *("ecv_mean_pct", "ecv_median_pct", "ecv_spatial_sd_pct", "ecv_fit_sd_pct", "ecv_verdict"),
    *("t1_uncertainty_ms", "ecv_uncertainty_pct", "scanner_t1_median_ms"),
    *("contrast", "contours", "used", "review"),
)
_EXCLUSION_COLUMNS = ("unit", "outcome", "decided_by", "reason", "count")
_NOTHING = Findings()
_PAGE = 200  # examinations read at a time, so that no reader holds the database for long


class QueueRow(NamedTuple):
    """A series as a reader's list shows it. `digest` is that of its automatic map."""

    result: str
    examination: str
    study: str
    status: str
    verdict: str | None
    score: float | None
    reason: str
    contrast: str
    level: str
    n_slices: int
    digest: str
    used: bool
    problem: str


class Contents(NamedTuple):
    """All that the database holds but the segments' rows, with the examinations in order."""

    series: dict[str, SeriesRow]
    examinations: list[Examination]
    findings: dict[str, Findings]

    @classmethod
    def read(cls, out: Path) -> Contents:
        examinations = sorted(EXAMINATIONS.read(out).values(), key=_natural_order)
        return cls(SERIES.read(out), examinations, FINDINGS.read(out))

    def summary(self) -> Iterator[Cells]:
        """The rows of summary.csv, with what the index page needs besides."""
        for examination in self.examinations:
            findings = self.findings.get(examination.key, _NOTHING)
            for row in self.rows_of(examination):
                own = findings.series.get(row.result, {}) if row.status == "done" else {}
                overlays = [
                    f for f in findings.files if f.startswith(f"{row.result}/") and "_overlay" in f
                ]
                yield {
                    **vars(row),
                    **row.cells,
                    **own,
                    "study": examination.study,
                    "examination": examination.key,
                    "bullseye": findings.patient.get("bullseye"),
                    "overlays": overlays,
                }

    def patients(self) -> Iterator[Cells]:
        """The rows of patients.csv."""
        for examination in self.examinations:
            findings = self.findings.get(examination.key, _NOTHING)
            causes = []
            for row in self.rows_of(examination):
                own = findings.series.get(row.result, {})
                causes.append(own.get("measuring_problem") if row.status == "done" else row.reason)
            causes += [
                f"{s.result}: {ELSEWHERE}" for s in findings.slices if s.why_not == ELSEWHERE
            ]
            if not _has_t1(findings.patient):
                causes += [one.why_not or "its verdict is fail" for one in findings.slices]
            reason = "; ".join(dict.fromkeys(cause.rstrip(".") for cause in causes if cause))
            yield findings.patient | {"study": examination.study, "reason": reason}

    def rows_of(self, examination: Examination) -> list[SeriesRow]:
        rows = [self.series[name] for name in examination.results if name in self.series]
        return sorted(rows, key=lambda row: row.status != "done")


def queue(out: Path | str) -> list[QueueRow]:
    """Every series of a cohort, with the failed ones and then the lowest scores first."""
    contents, rows = Contents.read(Path(out)), []
    for examination in contents.examinations:
        measured = contents.findings.get(examination.key, _NOTHING).series
        for row in contents.rows_of(examination):
            cell = (measured.get(row.result, {}) if row.status == "done" else {}).get
            rows.append(
                QueueRow(
                    row.result,
                    examination.key,
                    examination.study,
                    row.status,
                    cell("verdict", row.verdict),
                    cell("score", row.score),
                    cell("reason", row.reason),
                    cell("contrast", ""),
                    cell("level", ""),
                    row.n_slices,
                    row.digest,
                    cell("used") == "yes",
                    cell("measuring_problem", ""),
                )
            )
    return sorted(rows, key=lambda row: _rank(row.status, row.problem, row.score))


def write_tables(out: Path) -> Contents:
    """A table that the user has edited is kept under another name."""
    with staged_files(out, FILES, overwrite=True) as work:
        contents = Contents.read(out)  # under the lock, so that no older state comes last
        summary, rows = list(contents.summary()), list(contents.patients())
        write_csv(work / SUMMARY, SUMMARY_COLUMNS, summary)
        write_csv(work / PATIENTS, patients.COLUMNS, rows)
        write_csv(work / SEGMENTS, SEGMENT_COLUMNS, _segments(out, contents.examinations))
        write_csv(work / EXCLUSIONS, _EXCLUSION_COLUMNS, _flow(contents, rows))
        has_plot = _plot_agreement(work / AGREEMENT, rows)
        summary.sort(key=lambda r: _rank(r["status"], r.get("measuring_problem"), r["score"]))
        write_index(work / INDEX, summary, len(rows), has_plot)
    return contents


def _segments(out: Path, examinations: Sequence[Examination]) -> Iterator[Cells]:
    for start in range(0, len(examinations), _PAGE):
        page = {own.key: own.study for own in examinations[start : start + _PAGE]}
        rows = SEGMENT_ROWS.read(out, page)
        yield from (
            row | {"study": study} for key, study in page.items() for row in rows.get(key, ())
        )


def _flow(contents: Contents, rows: Sequence[Cells]) -> Iterator[Cells]:
    """For each unit, how many there were, how many were left out and why, and how many are left."""
    findings = [contents.findings.get(own.key, _NOTHING) for own in contents.examinations]
    left_out = Counter(item for own in findings for item in own.exclusions)
    for row, own in zip(rows, findings, strict=True):
        if not _has_t1(row):
            by = (
                "reader"
                if any(item[:2] == ("slice", "reader") for item in own.exclusions)
                else "automatic"
            )
            left_out["examination", by, row["reason"]] += 1
    left_out.update(
        ("series", "automatic", r.reason) for r in contents.series.values() if r.status == "failed"
    )
    totals = {
        "examination": len(rows),
        "series": sum(row.status != "skipped" for row in contents.series.values()),
        "slice": sum(len(own.slices) for own in findings),
        "segment": sum(own.n_segments for own in findings),
        "frame": sum(row.cells.get("frames", 0) for row in contents.series.values()),
    }
    for unit, total in totals.items():
        yield {"unit": unit, "outcome": "found", "count": total}
        for (kind, by, reason), count in left_out.most_common():
            if kind == unit:
                total -= count
                cells = unit, "excluded", by, reason or "no reason was given", count
                yield dict(zip(_EXCLUSION_COLUMNS, cells, strict=True))
        yield {"unit": unit, "outcome": "kept", "count": total}


def _plot_agreement(file: Path, rows: Sequence[Cells]) -> bool:
    """Native T1, or in a cohort that has none, that after contrast: their biases differ."""
    for name, title in (("native_t1", "Global native T1"), ("post_t1", "Global post-contrast T1")):
        columns = f"{name}_global_ms", f"scanner_{name}_global_ms"
        if pairs := [[row[c] for c in columns] for row in rows if all(c in row for c in columns)]:
            from ..export.agreement import bland_altman

            ours, theirs = zip(*pairs, strict=True)
            bland_altman(ours, theirs, title).savefig(file, dpi=200)
            return True
    return False


def _has_t1(patient: Mapping[str, object]) -> bool:
    return "native_t1_global_ms" in patient or "post_t1_global_ms" in patient


def _natural_order(examination: Examination) -> tuple[bool, str, str]:
    padded = re.sub(r"[0-9]+", lambda number: number[0].zfill(20), examination.label)
    return not examination.label, padded, examination.key


def _rank(status: str, problem: str | None, score: float | None) -> tuple[bool, bool, float]:
    return status != "failed", not problem, 101 if score is None else score
