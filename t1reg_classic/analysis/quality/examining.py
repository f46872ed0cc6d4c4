"""What one slice's frames, motion and contours show at each of its sites."""

from dataclasses import dataclass

import numpy as np

from ...contours import Heart
from ...fit_options import FitOptions
from ...maps import Maps
from ...motion import Motion
from ...scale import subject_scale
from ...series import Series
from . import errors, frames
from .curves import FittedSlice, SiteCurves, noise_of
from .frames import Odd
from .judging import PASS_PCT, Cause
from .layout import Array, Layout, nearest

# Where more of the misfit is noise, no single frame explains most of it, so none is tried.
_NOISE_SHARE = 0.4


@dataclass(frozen=True, eq=False)
class Scan:
    """A corrected series, with all that is known of it.

    Attributes:
        motion: What corrected it; None if nothing did.
        remaining: The motion that it still has, if that was measured.
        jacobian: Of `motion`.
    """

    series: Series
    maps: Maps | None
    options: FitOptions
    motion: Motion | None
    remaining: Motion | None
    jacobian: Array | None

    @property
    def kept(self) -> Array:
        return np.setdiff1d(np.arange(self.series.n_frames), self.options.exclude)

    @property
    def scale(self) -> float:
        return subject_scale(self.series.geometry.shape, self.series.geometry.spacing_mm)


@dataclass(frozen=True, eq=False)
class Findings:
    """What was found in one slice.

    Attributes:
        errors: A value for each site. Without a fit, they only weigh against `PASS_PCT`.
        shift_pct: The most that a site's T1 changes without the suspect frames, if it can do so.
    """

    errors: dict[Cause, Array]
    odd: list[Odd]
    figures: dict[str, float]
    noise_grain: float = 1.0
    shift_pct: float | None = None


def examine(scan: Scan, index: int, layout: Layout, heart: Heart | None) -> Findings:
    series, kept, scale = scan.series, scan.kept, scan.scale
    found: dict[Cause, Array] = {}
    figures: dict[str, float] = {}
    fitted = FittedSlice(series, scan.maps, index, scan.options) if scan.maps else None
    curves = SiteCurves.of(fitted, layout) if fitted else None
    swell = np.zeros(kept.size)

    if scan.motion and scan.jacobian is not None:
        swell = frames.swell_of(scan.motion, index, layout, kept)
        i, j = nearest(layout.points, series.geometry.shape, series.geometry.spacing_mm)
        folded = (scan.jacobian[i[:, ::3], j[:, ::3], index][..., kept].min(axis=2) <= 0).mean(
            axis=1
        )
        found[Cause.FOLDING] = errors.folding_errors(folded)
        figures |= {"folded_pct": 100 * folded.mean(), "shrinkage_pct": 100 * swell.max()}
        if fitted and curves and heart:
            moves = errors.site_moves(scan.motion, index, layout, kept)[0]
            found[Cause.HIDDEN_MOTION] = errors.hidden_motion(fitted, curves, moves, kept, scale)
    if scan.remaining:
        moves, across = errors.site_moves(scan.remaining, index, layout, kept)
        apart_mm = errors.apart_mm(moves)
        figures["misalignment_mm"] = np.percentile(apart_mm, 90)
        found[Cause.MOTION] = errors.remaining_motion(apart_mm / scale, across, curves, kept)

    patches = frames.patches_of(series, index, layout, scale)[..., kept]
    odd = frames.odd_frames(patches, swell, curves, kept, layout.has_heart)
    if not (fitted and curves):
        return Findings(found, odd, figures)
    noise_share, noise_pixels = noise_of(fitted, layout, curves)
    if noise_share < _NOISE_SHARE and not any(frame.excess > 1 for frame in odd):
        every = -(-len(layout.points) // 16)
        odd = frames.off_curve(fitted, layout.points[::every, 4::12], kept) or odd
    found |= errors.misfit_errors(fitted, curves)
    found[Cause.FRAME], shift_pct = errors.frame_errors(fitted, layout, odd)
    if heart:
        found |= errors.wall_errors(fitted, layout, heart)
        figures["wall_mm"] = layout.wall_mm.min()
    # A site with no T1 has no errors either; its pixels count as unfitted.
    found = {cause: np.nan_to_num(x).clip(max=25 * PASS_PCT) for cause, x in found.items()}
    return Findings(
        found, odd, figures, max(noise_share * noise_pixels, 0.01), shift_pct if heart else None
    )
