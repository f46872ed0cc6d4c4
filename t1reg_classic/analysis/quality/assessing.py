"""Which slices to distrust, and why."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ...contours import Heart
from ...errors import InputError
from ...fitting import FitOptions, fit
from ...maps import Maps, Status
from ...motion import Motion
from ...series import Series
from ...verdict import Quality, SliceQuality, Verdict
from .evidence import Binned, frame_features, misalignment_mm, shrinkage_pct, tissue_level
from .refit import can_spare

WEIGHTS_FILE = Path(__file__).with_name("quality_weights.json")
_LOG_ODDS_TO_FAIL = 4.0
_MOST_SUSPECTS = 3
_SHRUNK = "had to be enlarged in one place to match the others, as a mistriggered beat is"
_Array = NDArray[Any]


class _Finding(NamedTuple):
    """A check's outcome. Its severity is 1 at the limit for review, and 2 at that for fail."""

    severity: float
    reason: str
    frame: int | None = None


def assess(
    corrected: Series,
    motion: Motion | None = None,
    maps: Maps | None = None,
    hearts: Sequence[Heart | None] | None = None,
    *,
    mask: ArrayLike | None = None,
    options: FitOptions | None = None,
) -> Quality:
    """Judge each slice by its frames, its fit and its motion. No frame is dropped.

    Args:
        corrected: The frames that were fitted.
        motion: What corrected them; None or zero if they were not registered.
        maps: Their fit; None if there is none.
        hearts: Each slice's contours, or None where it has none.
        mask: (X, Y, slices), nonzero in the heart. A slice that it misses is judged whole.
        options: Those of the fit. Frames that it left out are not judged.
    """
    options = options or FitOptions()
    inside = None if mask is None else np.atleast_3d(np.nan_to_num(mask)) != 0
    grids = [part.geometry.shape for part in (motion, maps) if part is not None]
    for shape in grids if inside is None else [*grids, inside.shape]:
        if shape != corrected.geometry.shape:
            raise InputError(f"a grid of {shape} does not fit frames of {corrected.geometry.shape}")
    if motion is not None and not motion.displacement_mm.any():
        motion = None
    jacobian = None if motion is None else motion.jacobian()
    slices = tuple(
        _assess_slice(corrected, index, motion, jacobian, maps, inside, options)
        for index in range(corrected.n_slices)
    )
    suspects = tuple(frame for part in slices for frame in part.suspect_frames)
    refit = replace(options, exclude=options.exclude + suspects)
    return Quality(slices, refit.exclude if suspects and can_spare(corrected, refit) else ())


def _assess_slice(
    series: Series,
    index: int,
    motion: Motion | None,
    jacobian: _Array | None,
    maps: Maps | None,
    mask: _Array | None,
    options: FitOptions,
) -> SliceQuality:
    kept = np.setdiff1d(np.arange(series.n_frames), options.exclude)
    brightest = np.fmax.reduce(np.abs(series.frames[:, :, index].T[kept]), axis=0).T
    if not (brightest > 0).any():
        return SliceQuality(Verdict.FAIL, 0.0, ("The slice is empty.",), (), {})
    if mask is not None and not mask[:, :, index].any():
        mask = None
    region = brightest >= 0.4 * tissue_level(brightest) if mask is None else mask[:, :, index]
    place = "tissue" if mask is None else "mask"
    binned = Binned.of_slice(series, index, kept, motion, maps, mask)
    findings, figures = list(_odd_frames(binned, kept, motion is not None)), {}

    def limit(
        name: str, value: float, steps: tuple[float, ...], reason: str, frame: int | None = None
    ) -> None:
        """`steps` are the values that are ideal, that need review and that fail."""
        figures[name] = round(float(value), 4)
        ideal, review, fail = steps
        severity = min((value - ideal) / (review - ideal), 1) + max(
            (value - review) / (fail - review), 0
        )
        findings.append(_Finding(float(severity), reason.format(value, place), frame))

    if maps is not None:
        status = maps.status[:, :, index][region]
        # Without a mask, the rim that motion takes out of view is no fault of the fit.
        if mask is None and (status != Status.MISSING_SAMPLE).mean() > 0.5:
            status = status[status != Status.MISSING_SAMPLE]
        fitted = status == Status.OK
        limit("fitted_pct", 100 * fitted.mean(), (100, 75, 45), "Only {:.0f}% of the {} has a T1.")
        if fitted.any():
            r_squared = float(np.nanmedian(maps.r_squared[:, :, index][region]))
            reason = "The fit is poor: the median R squared in the {1} is {0:.2f}."
            limit("r_squared", r_squared, (1, 0.85, 0.6), reason)
            # A curve can fit well and still say little, if the times do not span the recovery.
            t1_ms, sd_ms = (image[:, :, index][region] for image in (maps.t1_ms, maps.t1_sd_ms))
            sd_pct = 100 * np.nanmedian(sd_ms / t1_ms)
            reason = "T1 is imprecise: its SD is typically {:.0f}% of its value in the {}."
            limit("t1_sd_pct", sd_pct, (0, 30, 60), reason)
        if not any(finding.severity >= 1 and finding.frame is not None for finding in findings):
            findings += _off_curve(series, index, region, kept, options)
    if (shift_mm := misalignment_mm(binned)) is not None:
        advice = " Correct the motion with `t1moco register`." * (motion is None)
        reason = "Edges differ between frames as if they lay {:.1f} mm apart." + advice
        limit("misalignment_mm", shift_mm, (0, 2, 4), reason)
    if jacobian is not None:
        folded = (jacobian[:, :, index].T[kept].min(axis=0).T <= 0)[region]
        reason = "The correction folds {:.1f}% of the {} over itself."
        limit("folded_pct", 100 * folded.mean(), (0, 0.1, 2), reason)
        shrunk = shrinkage_pct(binned)
        frame = int(kept[shrunk.argmax()])
        limit("shrinkage_pct", shrunk.max(), (0, 20, 35), f"Frame {frame} {_SHRUNK}.", frame)

    severity = max([0, *(finding.severity for finding in findings)])
    flagged = sorted((f for f in findings if f.severity >= 1), key=lambda f: -f.severity)
    return SliceQuality(
        verdict=list(Verdict)[min(int(severity), 2)],
        score=round(100 * 0.5**severity, 1),
        reasons=tuple(_sentences(flagged)),
        suspect_frames=tuple(sorted({f.frame for f in flagged if f.frame is not None})),
        figures=figures,
    )


def _sentences(findings: list[_Finding]) -> Iterator[str]:
    """Each cause once, with all the frames that share it."""
    by_cause: dict[str, list[_Finding]] = {}
    for finding in {finding.reason: finding for finding in findings}.values():
        cause = finding.reason.removeprefix(f"Frame {finding.frame} ")
        by_cause.setdefault(cause, []).append(finding)
    for first, *others in by_cause.values():
        also = " and ".join(f"frame {other.frame}" for other in others)
        yield first.reason + f" The same holds for {also}." * bool(others)


def model_name(binned: Binned) -> str:
    """Which weights apply: the features depend on having a fit and a mask."""
    return ("no fit" if binned.misfit is None else "fit") + ", mask" * (binned.mask is not None)


@cache
def _weights() -> dict[str, dict[str, float]]:
    return json.loads(WEIGHTS_FILE.read_bytes())


def _odd_frames(binned: Binned, kept: _Array, registered: bool) -> Iterator[_Finding]:
    """The frame that stands out most, then any that still stands out clearly without it."""
    for rank in range(_MOST_SUSPECTS):
        if not (features := frame_features(binned)):
            return
        weights = _weights()[model_name(binned)]
        terms = {name: weights[name] * values for name, values in features.items()}
        odds = np.sum(list(terms.values()), axis=0) - weights["limit"]
        worst = int(odds.argmax())
        excess = float(odds[worst]) / _LOG_ODDS_TO_FAIL
        if rank and excess < 0.5:
            return
        if not registered:
            cause = "does not match the others: it has moved, or is corrupt"
        elif terms["shrink"][worst] > terms["unlike"][worst]:
            cause = _SHRUNK
        else:
            cause = (
                "does not match the others even after correction: it may lie in another plane "
                "or cardiac phase, or be corrupt"
            )
        severity = 1 + np.log2(1 + excess) if excess > 0 else 4**excess
        yield _Finding(float(severity), f"Frame {kept[worst]} {cause}.", int(kept[worst]))
        if excess < 0:
            return
        binned, kept = binned.without(worst), np.delete(kept, worst)


def _off_curve(
    series: Series, index: int, region: _Array, kept: _Array, options: FitOptions
) -> Iterator[_Finding]:
    """A frame with a wrong time or gain looks sound, but the fit is far better without it."""
    assert series.times_ms is not None
    pixels = series.frames[:, :, index][region]
    sample = pixels[:: -(-len(pixels) // 256), None]
    few = Series.from_array(sample, series.times_ms[index], 1, series.scheme, signed=series.signed)

    def misfit(*frames: int) -> float:
        with suppress(InputError):
            maps = fit(few, options, exclude=options.exclude + frames)
            return float(np.median(1 - np.nan_to_num(maps.r_squared)))
        return np.inf

    # With fewer frames, leaving any one out gives a near-perfect fit.
    if kept.size < 6 or not 0.005 < (whole := misfit()) < np.inf:
        return
    without = np.array([misfit(frame) for frame in kept.tolist()])
    gain = whole / max(without.min(), 1e-4)
    blamed = kept[without <= max(2 * without.min(), 1e-4)].tolist()
    reason = (
        f"Frame {' or '.join(map(str, blamed))} lies off the recovery curve: its time or its "
        "scaling may be wrong, or its preparation pulse failed."
    )
    yield _Finding(float(np.log(gain) / np.log(8)), reason, blamed[0] if len(blamed) == 1 else None)
