"""What a cohort knows of each series."""

from dataclasses import dataclass, field, replace
from typing import Literal

from ..io.results import Result
from ..report.wording import verdicts, worst_slice
from .store import Stored


@dataclass(frozen=True)
class SeriesRow:
    """A series, or a study of which none came.

    Attributes:
        cells: Its other cells of summary.csv.
        origins: Which of its study's paths in the manifest hold it.
        key: A digest of the files and options that it was made from.
    """

    result: str
    study: str
    status: Literal["done", "failed", "skipped"] = "failed"
    reason: str = ""
    series_number: int | None = None
    verdict: str | None = None
    score: float | None = None
    scheme: str = ""
    cells: dict[str, str | int | float | None] = field(default_factory=dict)
    examination: str = ""
    origins: tuple[int, ...] = ()
    acquired_s: float | None = None
    long_t1_ms: float | None = None
    has_report: bool = False
    has_grid: bool = False
    fingerprint: str = ""
    key: str = ""


SERIES = Stored("series", SeriesRow)


def finished(row: SeriesRow, result: Result) -> SeriesRow:
    """The row with what its result says."""
    record = result.record
    series, quality = record["series"], record["quality"]
    reasons = [
        f"{title}. " * (series["shape"][2] > 1) + " ".join(lines)
        for verdict, title, lines in verdicts(record)
        if verdict != "pass"
    ]
    suspects = {frame for part in quality["slices"] for frame in part["suspect_frames"]}
    cells = {
        "suspect_frames": " ".join(map(str, sorted(suspects))),
        **quality["slices"][worst_slice(record)]["figures"],
        "method": record["motion"]["method"] or "none",
        "times_from": series["times_from"],
        **dict(zip(("width", "height", "slices", "frames"), series["shape"], strict=True)),
        "notes": " ".join(record["notes"]),
    }
    return replace(
        row,
        status="done",
        reason=" ".join(reasons),
        verdict=quality["verdict"],
        score=quality["score"],
        scheme=series["scheme"],
        cells=cells,
        long_t1_ms=record["long_t1_ms"],
        has_report=record["settings"]["report"],
        fingerprint=record["fingerprint"],
    )
