"""The verdict of a series, and whether a refit would help."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from ...contours import Heart
from ...errors import InputError
from ...fit_options import FitOptions
from ...fitting import fit
from ...heart.finding import find_hearts
from ...maps import Maps
from ...motion import Motion
from ...registration import register
from ...series import Series
from ...verdict import Quality, SliceQuality, Verdict
from .examining import Scan
from .slices import Judged, judge_slice

_LEAST_GAIN = 5  # in score, for a refit to be worth offering


def assess(
    corrected: Series,
    motion: Motion | None = None,
    maps: Maps | None = None,
    hearts: Sequence[Heart | None] | None = None,
    *,
    mask: ArrayLike | None = None,
    options: FitOptions | None = None,
    remeasure: bool = False,
    known: Mapping[int, SliceQuality] | None = None,
    try_refit: bool = True,
) -> Quality:
    """Judge each slice's myocardium, or its tissue where it has no heart. No frame is dropped.

    Args:
        corrected: The frames that were fitted.
        motion: What corrected them; None or zero if they were not registered.
        maps: Their fit; None if there is none.
        hearts: Each slice's contours, or None where it has none. By default they are found.
        mask: (X, Y, slices), nonzero in what to judge where a slice has no heart.
        options: Those of the fit. Frames that it left out are not judged.
        remeasure: Register the frames once more, by the default method, to see what motion is
            left. It is worth the time after any other method, and always done after none.
        known: Verdicts, by slice, to take as they are.
        try_refit: Whether to see if leaving out the suspect frames helps.
    """
    shape = corrected.geometry.shape
    inside = None if mask is None else np.atleast_3d(np.nan_to_num(mask)) != 0
    grids = [part.geometry.shape for part in (motion, maps) if part is not None]
    for grid in grids if inside is None else [*grids, inside.shape]:
        if grid != shape:
            raise InputError(f"a grid of {grid} does not fit frames of {shape}")
    hearts = find_hearts(corrected) if hearts is None else hearts
    if len(hearts) != shape[2]:
        raise InputError(f"{shape[2]} slice(s) need as many hearts, not {len(hearts)}")
    if motion is not None and not motion.displacement_mm.any():
        motion = None
    remaining = None
    if remeasure or motion is None:
        with suppress(InputError):  # too small or too short to register
            remaining = register(corrected)
    jacobian = motion.jacobian() if motion else None
    scan = Scan(corrected, maps, options or FitOptions(), motion, remaining, jacobian)

    def judged(scan: Scan, known: Mapping[int, SliceQuality]) -> list[Judged]:
        return [
            (known[index], np.full(1, np.nan))
            if index in known
            else judge_slice(scan, index, heart, inside)
            for index, heart in enumerate(hearts)
        ]

    now = judged(scan, known or {})
    quality = Quality(tuple(part for part, _ in now), ())
    suspects = [part.suspect_frames for part in quality.slices if part.verdict != Verdict.PASS]
    if try_refit and maps and any(suspects):
        refit = replace(scan.options, exclude=sum(suspects, scan.options.exclude))
        with suppress(InputError):  # the scheme needs those frames
            then = judged(replace(scan, maps=fit(corrected, refit), options=refit), {})
            if effect := _refit_effect(now, then):
                return Quality(quality.slices, refit.exclude, effect)
    return quality


def _refit_effect(now: list[Judged], then: list[Judged]) -> str:
    """How a refit changes T1; empty unless it helps the worst slice and harms none."""
    before, after = (
        min((part for part, _ in both), key=lambda part: part.score) for both in (now, then)
    )
    harmed = any(
        new.score < old.score and new.verdict != old.verdict
        for (old, _), (new, _) in zip(now, then, strict=True)
    )
    if harmed or after.score < before.score + _LEAST_GAIN:
        return ""
    changes_ms = np.concatenate([new - old for (_, old), (_, new) in zip(now, then, strict=True)])
    effect = f"The verdict becomes {after.verdict}, with a score of {after.score:.0f}"
    if not (changes_ms := changes_ms[np.isfinite(changes_ms)]).size:
        return f"{effect}."
    low, high = f"{changes_ms.min():+.0f}", f"{changes_ms.max():+.0f}"
    return f"{effect}, and T1 changes by {low if low == high else f'{low} to {high}'} ms."
