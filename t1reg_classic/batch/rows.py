"""What a cohort keeps: its series, its examinations, and what was measured in them."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from ..analysis.contrast import Contrast
from ..analysis.ecv import SyntheticHaematocrit
from ..contours import Level, Point
from ..errors import as_flags
from ..io.results import RECORD, Result
from .store import Stored

Cells = dict[str, Any]
"""A row of a CSV table, by column."""


@dataclass(frozen=True)
class SeriesRow:
    """A series, or a study of which none came.

    Attributes:
        reason: Why it has no result, or else why that did not pass.
        refusal: Why the last run could not use the result that is there, which was kept.
        cells: Its other cells of summary.csv.
        digest, fingerprint, record_stamp: Of the result's map, its making and its result.json.
        found_as: The name that the search gave it, which another series may have taken.
        content, place: Digests of its files' bytes, and of their path as seen from OUT.
        job: A digest of the options with which the result was last made or reused.
        input: As `place`, for the tree or the manifest in which it was last met.
    """

    result: str
    status: Literal["done", "failed", "skipped"] = "failed"
    reason: str = ""
    refusal: str = ""
    series_number: int | None = None
    verdict: str | None = None
    score: float | None = None
    n_slices: int = 0
    has_report: bool = False
    cells: Cells = field(default_factory=dict)
    digest: str = ""
    fingerprint: str = ""
    record_stamp: str = ""
    found_as: str = ""
    content: str = ""
    place: str = ""
    job: str = ""
    input: str = ""

    def failed(self, reason: str) -> SeriesRow:
        """Without a result, but known again by its source."""
        origin = {name: getattr(self, name) for name in ("found_as", "content", "place", "input")}
        return SeriesRow(self.result, reason=reason, series_number=self.series_number, **origin)

    def finished(self, result: Result) -> SeriesRow:
        """With what its result says."""
        meta = result.meta
        worst, numbers = meta.quality.worst, meta.acquisition.numbers
        suspects = {frame for part in meta.quality.slices for frame in part.suspect_frames}
        cells = {
            "suspect_frames": " ".join(map(str, sorted(suspects))),
            **worst.figures,
            "method": meta.motion.method or "none",
            "scheme": str(meta.series.scheme),
            "efficiency_factor": meta.fit.efficiency_factor,
            "times_from": as_flags(meta.series.times_from),
            **dict(zip(("width", "height", "slices", "frames"), meta.series.shape, strict=True)),
            "notes": as_flags(" ".join(meta.notes)),
        }
        return replace(
            self,
            status="done",
            reason=reasons_of(result),
            series_number=numbers[0] if numbers else self.series_number,
            verdict=str(worst.verdict),
            score=worst.score,
            n_slices=meta.series.shape[2],
            has_report="report.html" in meta.files,
            cells=cells,
            digest=meta.map_digest,
            fingerprint=meta.fingerprint,
            record_stamp=record_stamp(result.folder / RECORD),
        )


@dataclass(frozen=True)
class Member:
    """A row as the search of its study found it.

    Attributes:
        visit: Shared by those of the study that are one examination by all the evidence.
        origins: Which of the study's paths in the manifest hold it.
        examination: As in `Acquisition`.
        is_series: False for a row that stands for a study with none, or for a damaged file.
    """

    result: str
    content: str
    visit: str
    origins: tuple[int, ...] = ()
    number: int | None = None
    examination: str = ""
    is_dicom: bool = False
    is_series: bool = False


@dataclass(frozen=True)
class Drawn:
    """What a manifest gave for one slice, on the result's own grid. Each part is optional.

    Attributes:
        labels: The (X, Y) mask, as compressed 32-bit integers.
        posts: The results among which its post-contrast partner is to be found.
    """

    result: str
    slice_index: int
    labels: bytes | None = None
    points: tuple[Point, Point] | None = None
    level: Level | None = None
    posts: tuple[str, ...] = ()


@dataclass(frozen=True)
class Examination:
    """One visit of one patient, with all that is needed to measure it without its sources.

    Attributes:
        label: The user's, if a manifest gave one.
        is_listed: Whether a manifest put it together, which a tree then leaves as it is.
        outline: Labels and margins, as fields of `Outline`.
        problems: By result, the faults in the manifest that leave it unmeasured.
        plan_stamp: A digest of the manifest's rows and masks behind `drawn`.
        inherited: The rows that release 0.1.0 measured with masks, which it did not keep.
    """

    key: str
    results: tuple[str, ...]
    label: str = ""
    is_listed: bool = False
    haematocrit: float | None = None
    synthetic: SyntheticHaematocrit | None = None
    outline: dict[str, Any] = field(default_factory=dict)
    drawn: tuple[Drawn, ...] = ()
    problems: dict[str, str] = field(default_factory=dict)
    plan_stamp: str = ""
    inherited: tuple[Cells, ...] = ()

    @property
    def study(self) -> str:
        return self.label or self.key


@dataclass(frozen=True)
class SliceRow:
    """What became of one slice.

    Attributes:
        partner: The result and slice of the other contrast.
        why_not: Why it is not in patients.csv; empty if it is.
        contours: "automatic", "mask" or "reader"; empty where it has none.
        state: As in `decisions.Standing`.
    """

    result: str
    index: int
    contrast: Contrast
    level: Level | None
    partner: tuple[str, int] | None
    why_not: str
    contours: str
    has_ecv: bool
    state: str


@dataclass(frozen=True)
class Findings:
    """What an examination adds to the tables, but for its rows of segments.csv.

    Attributes:
        stamp: A digest of all that it was measured from; empty if that should be tried again.
        series: By result, its cells of summary.csv.
        exclusions: For each thing left out, its kind, who decided and the reason.
        n_segments: The AHA segments of the slices that are used.
        files: Those written, relative to OUT.
    """

    stamp: str = ""
    slices: tuple[SliceRow, ...] = ()
    series: dict[str, Cells] = field(default_factory=dict)
    patient: Cells = field(default_factory=dict)
    exclusions: tuple[tuple[str, str, str], ...] = ()
    n_segments: int = 0
    files: tuple[str, ...] = ()


SERIES = Stored("series", SeriesRow)
EXAMINATIONS = Stored("examinations", Examination)
FINDINGS = Stored("findings", Findings)
SEGMENT_ROWS = Stored("segments", list[Cells])


def record_stamp(file: Path) -> str:
    status = file.stat()
    return f"{status.st_size} {status.st_mtime_ns}"


def reasons_of(result: Result) -> str:
    slices = result.meta.quality.slices
    return " ".join(
        f"Slice {index}: {part.verdict.upper()}. " * (len(slices) > 1) + " ".join(part.reasons)
        for index, part in enumerate(slices)
        if part.verdict != "pass"
    )
