"""The standard error, as a percentage of T1, that each cause adds at each site.

All constants are ours. benchmarks/quality_rates.py shows how well they hold.
"""

import numpy as np

from ...contours import Heart
from ...errors import InputError
from ...motion import Motion
from .curves import FittedSlice, SiteCurves
from .frames import SURE, Odd, moves_mm
from .judging import PASS_PCT, Cause
from .layout import WALL_SITES, Array, Layout, in_mm, row_medians

# A site's own misfit holds its noise too, which is counted apart, and it lies mostly in the bright
# late frames, which say least of T1.
_OWN_MISFIT = 0.4
# Look-Locker trains that disagree have not recovered, which lowers T1 by more than the misfit
# shows. Elsewhere a shared misfit is mostly the same in every scan of that protocol.
_SHARED_MISFIT, _UNRECOVERED = 0.3, 1.2
# A shift that follows the inversion time looks like another T1, so no image shows it. Registration
# leaves up to the first value of it once the motion reaches the second: a little after any motion,
# and more where the breathing itself followed the inversions.
_LEFT_BY_ANY_MM, _LEFT_IN_STEP_MM = (0.2, 4.0), (0.7, 2.5)
_EARLY_MS = 600  # the frames before about this time differ most from the rest
# Frames this far from the others blur a wall whatever its T1, and need review. Further
# apart they fail, but T1 is seldom off by more than a quarter.
_APART_MM = 1.5
_MEASURED_SHARE = 0.7  # the rest of a small measured shift is the measurement's own error
# A wall this many pixels thick is as mixed with its neighbours as if it were drawn this share of a
# pixel off; the mixing grows with the square as it thins.
_THIN_PIXELS, _THIN_SHARE = 3.0, 0.15
_CONTOUR_SHARE = 0.3  # of the doubt: one contour errs at a time, and the margins take up the rest
_ALIKE_PCT = 5.0  # segments this alike may as well be swapped
_UNKNOWN_PCT = 1.5 * PASS_PCT
_FOLDED_SHARE = 0.02  # needs review


def misfit_errors(fitted: FittedSlice, curves: SiteCurves) -> dict[Cause, Array]:
    shared = _UNRECOVERED if fitted.series.scheme.facts.look_locker else _SHARED_MISFIT
    return {
        Cause.MISFIT: _OWN_MISFIT * curves.error_pct(curves.own_misfit),
        Cause.SEQUENCE: shared * curves.error_pct(curves.shared_misfit),
    }


def hidden_motion(
    fitted: FittedSlice, curves: SiteCurves, moves: Array, kept: Array, scale: float
) -> Array:
    """What registration cannot see. `moves` is each site's motion in the kept frames."""
    early = np.exp(-fitted.times_ms[kept] / _EARLY_MS)
    early = (early - early.mean()) / (np.ptp(early) + 1e-9)
    range_mm = np.abs(moves[:, :, None] - moves[:, None]).max(axis=(1, 2))
    in_step_mm = np.abs(moves.mean(axis=0) @ early) / (early @ early + 1e-9)
    left_mm = np.hypot(
        *(
            most_mm * np.minimum(moved_mm / full_mm, scale)
            for moved_mm, (most_mm, full_mm) in (
                (range_mm, _LEFT_BY_ANY_MM),
                (in_step_mm, _LEFT_IN_STEP_MM),
            )
        )
    )
    return np.abs(curves.per_mm[:, kept] @ early) * left_mm


def site_moves(motion: Motion, index: int, layout: Layout, kept: Array) -> tuple[Array, Array]:
    """(sites, kept frames): the mean displacement, complex, and its part across the wall."""
    every = np.s_[:, 1::5]
    weights = layout.weights[every] + 1e-9
    weights /= weights.sum(axis=1, keepdims=True)
    moves = moves_mm(motion, index, layout.points[every])[..., kept]
    across = (moves * layout.normals[every].conj()[..., None]).real
    return (weights[:, None] @ moves)[:, 0], (weights[:, None] @ across)[:, 0]


def apart_mm(moves: Array) -> Array:
    """How far each site's worst frame lies from its usual one."""
    usual = np.median(moves.real, axis=1) + 1j * np.median(moves.imag, axis=1)
    return np.abs(moves - usual[:, None]).max(axis=1)


def wall_errors(fitted: FittedSlice, layout: Layout, heart: Heart) -> dict[Cause, Array]:
    """What follows from the wall's contours: each is the T1 map's slope there, times a distance."""
    spacing_mm = fitted.maps.geometry.spacing_mm
    pixel_mm, t1_ms = max(spacing_mm), fitted.t1_ms(layout.points)
    step_mm = max(0.7 * pixel_mm, heart.contour_doubt_mm)
    shifted = [fitted.t1_ms(layout.points + mm * layout.normals) for mm in (step_mm, -step_mm)]
    per_mm = 100 * np.abs(np.array(shifted) / t1_ms - 1).mean(axis=0) / step_mm
    mixed_mm = (
        _THIN_SHARE
        * pixel_mm
        * (_THIN_PIXELS * pixel_mm / np.maximum(layout.wall_mm, pixel_mm / 2)) ** 2
    )

    # Swapping the insertion points mirrors the segments about the middle of the septum.
    centre, anterior, inferior = in_mm(
        [heart.centre, heart.rv_anterior, heart.rv_inferior], spacing_mm
    )
    septum = np.angle((inferior - centre) * (anterior - centre).conjugate()) / (2 * np.pi)
    turns = (np.arange(WALL_SITES) + 0.5) / WALL_SITES
    mirrored_ms = np.append(np.interp(septum - turns, turns, t1_ms[:-1], period=1), t1_ms[-1])
    return {
        Cause.THIN_WALL: per_mm * np.append(mixed_mm, 0),
        Cause.CONTOURS: per_mm * _CONTOUR_SHARE * heart.contour_doubt_mm,
        Cause.NUMBERING: heart.swap_chance
        * (100 * np.abs(mirrored_ms / t1_ms - 1) - _ALIKE_PCT).clip(0),
    }


def frame_errors(fitted: FittedSlice, layout: Layout, odd: list[Odd]) -> tuple[Array, float | None]:
    """How far T1 moves without the suspect frames, as far as they are surely faulty.

    Also the most that it moves anywhere, if it can be measured without them.
    """
    suspects = tuple(frame.frame for frame in odd if frame.excess > 0)
    if not suspects:
        return np.zeros(len(layout.points)), None
    sureness = min(max(frame.excess for frame in odd) / SURE, 1)
    now_ms = row_medians(fitted.maps.t1_ms[*fitted.pixels(layout.points), fitted.index])
    try:
        without_ms = row_medians(fitted.at(layout.points, suspects).t1_ms[..., 0])
    except InputError:  # T1 rests on them, so nothing can show that it is right
        return np.full(len(layout.points), sureness * _UNKNOWN_PCT), None
    shifts_pct = np.nan_to_num(100 * np.abs(now_ms / without_ms - 1), nan=_UNKNOWN_PCT)
    return sureness * shifts_pct, float(shifts_pct.max())


def folding_errors(folded_share: Array) -> Array:
    return PASS_PCT * folded_share / _FOLDED_SHARE


def remaining_motion(
    apart: Array, across_mm: Array, curves: SiteCurves | None, kept: Array
) -> Array:
    """What measured motion does to T1. `apart` is from `apart_mm`, at a human's scale."""
    shifted = 0 if curves is None else (curves.per_mm[:, kept] * across_mm).sum(axis=1)
    return np.hypot(_MEASURED_SHARE * shifted, PASS_PCT * np.minimum((apart / _APART_MM) ** 2, 2.5))
