"""From what is stored of a slice to the verdict of any region of it."""

from collections.abc import Mapping
from enum import StrEnum

import numpy as np
from numpy.typing import NDArray

from ...maps import Maps
from ...verdict import SegmentQuality, SliceQuality, Verdict
from .layout import Array, Spacing, in_mm

PASS_PCT = 5.0  # the standard error from which a T1 needs review; at twice that it fails
_COVERAGE = 2.0  # standard errors to an uncertainty
_UNFITTED_SHARE = 0.3  # needs review: the pixels that fail are seldom like the rest
_UNEVEN_SHARE = 0.25  # of the spread that is not noise
_UNSEEN_PCT = 1.0  # the error of a map that shows none, such as the bias of magnitudes
_GRAIN = 4.0  # for a verdict that was stored without one; usual of interpolated images
_MOST_PIXELS = 500


class Cause(StrEnum):
    """Why a T1 is uncertain. The values are stored in results, so they never change."""

    NOISE = "noise"
    UNFITTED = "unfitted"
    MISFIT = "misfit"
    SEQUENCE = "sequence"
    MOTION = "motion"
    HIDDEN_MOTION = "hidden_motion"
    FOLDING = "folding"
    FRAME = "frame"
    UNEVEN = "uneven"
    THIN_WALL = "thin_wall"
    CONTOURS = "contours"
    NUMBERING = "numbering"


_WORDS = {
    Cause.NOISE: "The images are too noisy",
    Cause.UNFITTED: "Many pixels have no T1",
    Cause.MISFIT: "The frames disagree, as with through-plane motion or an artefact",
    Cause.SEQUENCE: "The signal strays from a recovery curve, as at a fast heart rate",
    Cause.MOTION: "The frames are not aligned",
    Cause.HIDDEN_MOTION: "The heart moved, and less than a millimetre left would change T1",
    Cause.FOLDING: "The correction folds the image over itself",
    Cause.FRAME: "T1 depends on a suspect frame",
    Cause.UNEVEN: "T1 varies so much that its median depends on where the borders lie",
    Cause.THIN_WALL: "The wall is too thin for the pixels",
    Cause.CONTOURS: "The contours are in doubt",
    Cause.NUMBERING: "The insertion points may be swapped",
}
Errors = Mapping[Cause, float]


def judge(
    quality: SliceQuality, maps: Maps, slice_index: int, pixels: NDArray[np.bool_]
) -> SegmentQuality:
    """Whether the median T1 of these (X, Y) pixels can be trusted to 5%."""
    t1_ms, errors = region_errors(quality, maps, slice_index, pixels)
    judged = rated(t1_ms, errors)
    if quality.noise_grain is None and quality.score < judged.score:
        # Stored before regions had verdicts, so its slice's is all that is known of the frames.
        return SegmentQuality(
            quality.verdict, judged.uncertainty_ms, quality.reasons, quality.score
        )
    return judged


def region_errors(
    quality: SliceQuality, maps: Maps, slice_index: int, pixels: NDArray[np.bool_]
) -> tuple[float | None, Errors]:
    """A region's median T1, and its standard errors in percent."""
    i, j = np.divmod(np.flatnonzero(pixels), pixels.shape[1])
    t1_ms, errors = pixel_errors(maps, (i, j, slice_index), quality.noise_grain or _GRAIN)
    if t1_ms is not None and quality.sites:
        every = slice(None, None, -(-i.size // _MOST_PIXELS))
        shares = _site_shares(
            quality, np.column_stack([i[every], j[every]]), maps.geometry.spacing_mm
        )
        variances = dict.fromkeys(Cause, 0.0)
        for site, share in zip(quality.sites, shares.tolist(), strict=True):
            for cause, error in site.errors_pct.items() if share else ():
                variances[Cause(cause)] += share * error**2
        for cause, variance in variances.items():
            errors.setdefault(cause, variance**0.5)
    return t1_ms, errors


def pixel_errors(
    maps: Maps, at: tuple[Array, Array, int], grain: float, count: float | None = None
) -> tuple[float | None, dict[Cause, float]]:
    """The median T1 of some pixels, and the errors that the maps show for `count` of them."""
    t1_ms, sd_ms = maps.t1_ms[at], maps.t1_sd_ms[at]
    if not (fitted := np.isfinite(t1_ms)).any():
        return None, {Cause.UNFITTED: np.inf}
    samples = max((count or fitted.sum()) / grain, 1)
    low_ms, median_ms, high_ms = _quantiles(t1_ms[fitted], 0.16, 0.5, 0.84)
    sd_pct = 100 * _quantiles(sd_ms[fitted] / t1_ms[fitted], 0.5)[0]
    uneven_pct = np.sqrt(max((50 * (high_ms - low_ms) / median_ms) ** 2 - sd_pct**2, 0))
    return float(median_ms), {
        Cause.NOISE: float(sd_pct / np.sqrt(samples)),
        Cause.UNEVEN: 0.0 if count else float(_UNEVEN_SHARE * uneven_pct),
        Cause.UNFITTED: float(PASS_PCT * (1 - fitted.mean()) / _UNFITTED_SHARE),
    }


def rated(t1_ms: float | None, errors: Errors) -> SegmentQuality:
    if t1_ms is None:
        return SegmentQuality(Verdict.FAIL, None, ("No pixel has a T1.",), 0.0)
    verdict, score = graded(total_pct(errors) / PASS_PCT)
    reasons = tuple(f"{words(cause)}." for cause in culprits(errors))
    return SegmentQuality(verdict, round(uncertainty_pct(errors) * t1_ms / 100, 1), reasons, score)


def graded(severity: float) -> tuple[Verdict, float]:
    """The verdict and the score of a severity, which is 1 for review and 2 for fail."""
    return list(Verdict)[int(min(severity, 2))], round(100 * 0.5**severity, 1)


def total_pct(errors: Errors) -> float:
    return float(np.linalg.norm(list(errors.values())))


def uncertainty_pct(errors: Errors) -> float:
    return _COVERAGE * float(np.hypot(total_pct(errors), _UNSEEN_PCT))


def culprits(errors: Errors) -> list[Cause]:
    """Unless the errors pass: the gravest cause, and those with a quarter of the variance."""
    if (total := total_pct(errors)) < PASS_PCT:
        return []
    first, *others = sorted(errors, key=lambda cause: -errors[cause])
    return [first, *(cause for cause in others if errors[cause] > total / 2)]


def words(cause: Cause) -> str:
    return _WORDS[cause]


def _quantiles(values: Array, *shares: float) -> Array:
    """NumPy's own take several times as long on a segment's few pixels."""
    return np.interp(np.multiply(shares, values.size - 1), np.arange(values.size), np.sort(values))


def _site_shares(quality: SliceQuality, pixels: Array, spacing_mm: Spacing) -> Array:
    """The share of the pixels that each site speaks for. Far from all, none does."""
    centres = in_mm([site.at for site in quality.sites], spacing_mm)
    reach_mm = [site.reach_mm for site in quality.sites]
    distances = np.abs(in_mm(pixels, spacing_mm)[:, None] - centres) / reach_mm
    nearest = distances.argmin(axis=1)[distances.min(axis=1) < 2]
    return np.bincount(nearest, minlength=centres.size) / len(pixels)
