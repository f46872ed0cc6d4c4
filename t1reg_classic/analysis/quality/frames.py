"""Frames that in-plane correction cannot save: from another plane or cardiac phase, or corrupt."""

from functools import reduce
from typing import NamedTuple

import numpy as np

from ...errors import InputError
from ...motion import Motion
from ...series import Series
from .curves import FittedSlice, SiteCurves
from .layout import PATCH_STEP_MM, Array, Layout, sample

# Ours, from a logistic regression on simulated faults: the weights of a frame's size and of its
# misfit, beside that of its unlikeness. Lower limits name more sound frames. Pairs are with
# a heart and without.
_SIZE_WEIGHT, _MISFIT_WEIGHT = 0.7, 0.25
_LIMITS = (1.85, 1.65)
_USUAL_SWELL = (0.02, 0.04)  # between a steady heart's beats, and in the worst of many patches
_MOST_SUSPECTS = 3
SURE = 2.0
# Ours: how many times the misfit must fall without a frame. Sound series stay under a half of it.
_OFF_CURVE = 8

_SIZE = "shows the anatomy at another size, as a mistriggered beat or another plane does"
_UNLIKE = "does not match the others: it may lie in another plane or cardiac phase, or be corrupt"
_CURVE = (
    "lies off the recovery curve: its time or its scaling may be wrong, or its preparation "
    "pulse failed"
)


class Odd(NamedTuple):
    """A frame that stands out. It is suspect where `excess` is positive, and surely from `SURE`."""

    frame: int
    excess: float
    cause: str


def odd_frames(
    patches: Array, swell: Array, curves: SiteCurves | None, kept: Array, has_heart: bool
) -> list[Odd]:
    """The frame that stands out most, then any that is clearly suspect without it.

    Args:
        patches: From `patches_of`, and `swell` from `swell_of`, for the `kept` frames.
    """
    blank = (patches > 0).mean(axis=(0, 1)) < 0.05
    if 0 < blank.sum() <= _MOST_SUSPECTS:
        return [Odd(frame, SURE, "is blank") for frame in kept[blank].tolist()]
    found: list[Odd] = []
    usual_swell = _USUAL_SWELL[0 if has_heart else 1]
    misfit = np.zeros(kept.size)
    if curves and has_heart:  # other organs have misfits of their own, as where blood flows in
        squares = curves.own_misfit[:, kept] ** 2
        misfit = _MISFIT_WEIGHT * np.log1p(_worst(squares, 4) / (np.median(squares) + 1e-4))
    while kept.size >= 4 and len(found) < _MOST_SUSPECTS:
        unlike = np.log(_worst(_unlike(patches), 3) + 1e-6)
        unlike -= np.median(unlike)
        size = _SIZE_WEIGHT * swell / (usual_swell + np.median(swell))
        oddness = unlike + size + misfit
        worst = int(oddness.argmax())
        excess = float(oddness[worst]) - _LIMITS[0 if has_heart else 1]
        if found and excess < 0.5:
            break
        found.append(
            Odd(int(kept[worst]), excess, _SIZE if size[worst] > unlike[worst] else _UNLIKE)
        )
        if excess < 0:
            break
        patches, swell, kept = (np.delete(x, worst, -1) for x in (patches, swell, kept))
        misfit = np.zeros(kept.size)  # the fit saw that frame, so it no longer counts
    return found


def off_curve(fitted: FittedSlice, points: Array, kept: Array) -> list[Odd]:
    """A frame with a wrong time or gain looks sound, but the fit is far better without it."""

    def misfit(*frames: int) -> float:
        try:
            maps = fitted.at(points, frames)
        except InputError:
            return np.inf
        return max(float(np.median(1 - np.nan_to_num(maps.r_squared))), 1e-4)

    # With fewer frames, leaving any one out gives a near-perfect fit.
    if kept.size < 6 or (whole := misfit()) < 0.005:
        return []
    without = np.array([misfit(frame) for frame in kept.tolist()])
    excess = SURE * float(np.log2(max(whole / without.min(), 1) / _OFF_CURVE))
    blamed = kept[without <= 2 * without.min()].tolist()
    return [Odd(frame, excess, _CURVE) for frame in blamed[:_MOST_SUSPECTS] if excess > 0]


def patches_of(series: Series, index: int, layout: Layout, scale: float) -> Array:
    """The blurred magnitudes, (sites, points, frames)."""
    frames, corner = _smoothed(series, index, layout.patches, 0.4 * PATCH_STEP_MM * scale)
    return sample(frames, layout.patches - corner, series.geometry.spacing_mm)


def swell_of(motion: Motion, index: int, layout: Layout, kept: Array) -> Array:
    """The share by which each frame's cavity, or else its worst patches, differ in size.

    Registration hides a heart of another size by scaling it.
    """
    # u = a z + b conj(z): the real part of a scales evenly, and b shears.
    moves = moves_mm(motion, index, layout.outlines)[..., kept]
    z = layout.outlines - layout.outlines.mean(axis=1, keepdims=True)
    strain = np.linalg.pinv(np.stack([z, z.conj()], -1)) @ moves
    strain -= np.median(strain.real, axis=2, keepdims=True)
    swell, shear = np.abs(strain[:, 0].real), np.abs(strain[:, 1])
    # Where organs slide, one direction stretches alone.
    return swell[0] if layout.has_heart else _worst(np.maximum(swell - shear, 0), 2)


def moves_mm(motion: Motion, index: int, points: Array) -> Array:
    """Each frame's displacement at the points, complex, along a new last axis."""
    moves = sample(motion.displacement_mm[:, :, index], points, motion.geometry.spacing_mm)
    return moves[..., 0] + 1j * moves[..., 1]


def _smoothed(series: Series, index: int, points: Array, sigma_mm: float) -> tuple[Array, complex]:
    """The blurred magnitudes around the points, and the point at which that part starts."""
    spacing_mm, last = np.array(series.geometry.spacing_mm), np.array(series.geometry.shape[:2]) - 1
    at = np.stack([points.real, points.imag], -1).reshape(-1, 2)
    low = np.clip((at.min(axis=0) - 2 * sigma_mm) // spacing_mm - 1, 0, last).astype(int)
    high = np.clip((at.max(axis=0) + 2 * sigma_mm) // spacing_mm + 2, 0, last).astype(int) + 1
    part = np.abs(series.frames[low[0] : high[0], low[1] : high[1], index])
    for axis, mm in enumerate(spacing_mm):
        part = _blurred(part, axis, sigma_mm / mm)
    return part, complex(*(low * spacing_mm))


def _blurred(images: Array, axis: int, sigma: float) -> Array:
    """A Gaussian along one axis. Importing SciPy's would take longer than the whole verdict."""
    offsets = np.arange(-round(2 * sigma), round(2 * sigma) + 1)
    weights = np.exp(-0.5 * (offsets / sigma) ** 2)
    rows, size = np.moveaxis(images, axis, 0), images.shape[axis]
    padded = np.pad(rows, ((offsets[-1],) * 2, (0, 0), (0, 0)), "edge")
    shares = (weights / weights.sum()).tolist()
    blurred = reduce(np.add, (share * padded[k : k + size] for k, share in enumerate(shares)))
    return np.moveaxis(blurred, 0, axis)


def _unlike(patches: Array) -> Array:
    """(sites, frames): what the other frames cannot explain of each, against the usual frame.

    A patch holds few tissues, so a sound frame is a linear mix of the others there, whatever the
    sequence. Each regression's residual is scaled by the noise that its weights let in.
    """
    patches = np.where(np.isfinite(patches).all(axis=2, keepdims=True), patches, 0).astype(float)
    patches /= patches.mean() + 1e-30
    products = patches.mT @ patches / patches.shape[1]
    precision = np.linalg.inv(products + 1e-7 * np.eye(patches.shape[2]))
    unexplained = np.einsum("wii->wi", precision) / (precision**2).sum(axis=2)
    contrast = patches.var(axis=1).mean(axis=1, keepdims=True)
    return unexplained / (np.median(unexplained, axis=1, keepdims=True) + 0.003 * contrast)


def _worst(figures: Array, count: int) -> Array:
    """Each frame's mean over its highest sites."""
    return np.sort(figures, axis=0)[-count:].mean(axis=0)
