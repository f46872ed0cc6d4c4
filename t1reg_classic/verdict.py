"""The verdict: whether a T1 can be trusted to 5%, for a segment, a slice and a series."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum

from .contours import Point


class Verdict(StrEnum):
    """From best to worst."""

    PASS = "pass"
    REVIEW = "review"
    FAIL = "fail"

    @classmethod
    def worst(cls, verdicts: Iterable[str]) -> Verdict:
        """The verdict of whatever is built from these parts, such as an ECV or a patient."""
        return max(map(cls, verdicts), key=list(cls).index, default=cls.PASS)


@dataclass(frozen=True)
class SegmentQuality:
    """The verdict of one region's median T1.

    Attributes:
        uncertainty_ms: Half the width of its 95% interval; None where the region has no T1.
        reasons: Sentences, the gravest first; none for a pass.
        score: From 100 down to 0; review starts at 50 and fail at 25.
        name: The region's, such as "mid anterior". Empty for a region that was given as pixels.
        segment: The AHA number, for an AHA segment.
    """

    verdict: Verdict
    uncertainty_ms: float | None
    reasons: tuple[str, ...] = ()
    score: float = 100.0
    name: str = ""
    segment: int | None = None


@dataclass(frozen=True)
class Site:
    """What the frames and the contours show at one place. A region takes its nearest sites'.

    Attributes:
        at: A voxel position (i, j).
        reach_mm: About how far it speaks for.
        errors_pct: By cause, the standard error that it adds to T1 there.
    """

    at: Point
    reach_mm: float
    errors_pct: dict[str, float]


@dataclass(frozen=True)
class SliceQuality:
    """One slice's verdict, which is its worst segment's. `dataclasses.asdict` gives plain JSON.

    Attributes:
        score: From 100 down to 0; review starts at 50 and fail at 25.
        reasons: Sentences that say where the trouble is, the gravest first. A pass has none but
            those that name a suspect frame.
        suspect_frames: Frames that in-plane correction cannot save, counted from 0.
        figures: What was measured, in the myocardium, or else in the mask or all tissue.
        segments: The AHA segments; none where there is no heart or no fit.
        noise_grain: How many pixels' worth of the SD map's variance make one independent sample.
    """

    verdict: Verdict
    score: float
    reasons: tuple[str, ...]
    suspect_frames: tuple[int, ...]
    figures: dict[str, float]
    segments: tuple[SegmentQuality, ...] = ()
    sites: tuple[Site, ...] = ()
    noise_grain: float | None = None


@dataclass(frozen=True)
class Quality:
    """The verdicts of a series.

    Attributes:
        refit_exclude: The frames that a refit should leave out, those left out already included.
            Empty unless that refit was tried, and helped.
        refit_effect: A sentence on how that refit changes T1 and its uncertainty.
    """

    slices: tuple[SliceQuality, ...]
    refit_exclude: tuple[int, ...]
    refit_effect: str = ""

    @property
    def worst(self) -> SliceQuality:
        return min(self.slices, key=lambda part: part.score)
