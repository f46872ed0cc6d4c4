"""The mo-MIND optimiser: Gauss-Newton steps on a cubic B-spline grid, from coarse to fine."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _kernels
from ..geometry import Geometry
from ..motion import Motion
from .consistency import consistency_term
from .folding import unfold
from .grid import Array, Grid, gaussian_weights
from .penalty import Penalty, drop_weak_modes
from .problem import Problem, magnitudes
from .similarity import similarity_term


@dataclass(frozen=True)
class Level:
    """One stage of the search.

    Attributes:
        span_mm: Between control points.
        similarity: The weight of the mo-MIND term.
        consistency: The weight of the still-series term.
        reuse: For how many steps one linearisation of the mo-MIND term serves.
        restart_strain: Modes of motion weaker than this start the level from zero again.
    """

    pixel_mm: float
    span_mm: float
    steps: int
    penalty: Penalty
    similarity: float = 1.0
    consistency: float = 0.0
    reuse: int = 1
    restart_strain: float = 0.0


# All ours.
LEVELS = (
    Level(9.6, 64, 5, Penalty(0.4, 0)),
    Level(4.8, 32, 5, Penalty(0.4, 50)),
    Level(2.4, 24, 5, Penalty(0.4, 20)),
    Level(
        1.4,
        14,
        5,
        Penalty(2, 200, adaptivity=0.95, least_strain=0.0017),
        similarity=2.5,
        consistency=1,
        reuse=3,
        restart_strain=0.015,
    ),
)
# A mask may come from any frame, so the focus fades out around it. The rest still counts a little.
_FOCUS_BLUR_MM, _OUTSIDE_FOCUS = 10.0, 0.03


def register_slice(problem: Problem) -> Array:
    """The displacement of each frame to the frames' mean position."""
    shape = problem.frames.shape
    grids = [Grid.over(shape, problem.spacing_mm, lv.pixel_mm, lv.span_mm) for lv in LEVELS]
    order, gain = _standard_form(grids[1].shrink(problem.frames), problem.times_ms)
    focus = _focus(problem)
    control = grids[0].zero(len(order))
    for level, grid in zip(LEVELS, grids, strict=True):
        control = grid.adopt(control)
        if level.restart_strain:
            control = drop_weak_modes(control, grid, level.restart_strain)
        images = grid.shrink(problem.frames)
        weights = None if focus is None else grid.shrink(focus)
        # Coupling costs the square of the frames, so many are split into groups of mixed contrast.
        groups = -(-len(order) // _kernels.MOST_COUPLED_FRAMES) if level.consistency else 1
        for group in (slice(first, None, groups) for first in range(groups)):
            chosen = images[order[group]]
            chosen *= gain
            times = None if problem.times_ms is None else problem.times_ms[order[group]]
            control[:, group] = _descend(
                control[:, group], chosen, times, weights, level, grid, problem
            )
    return unfold(grids[-1].dense(control[:, np.argsort(order)], shape), problem.spacing_mm)


def align(
    moving: ArrayLike,
    fixed: ArrayLike,
    spacing_mm: tuple[float, float],
    mask: NDArray[np.bool_] | None = None,
) -> Array:
    """The (X, Y, 2) displacement u in mm for which moving(x + u(x)) matches fixed(x)."""
    pair = magnitudes(np.stack([np.transpose(moving), np.transpose(fixed)]))
    field = register_slice(Problem(pair, spacing_mm, mask=None if mask is None else mask.T))
    geometry = Geometry.from_spacing((pair.shape[2], pair.shape[1], 1), spacing_mm)
    return Motion(field[:, :, np.newaxis].T, geometry).on_frame(1).displacement_mm[:, :, 0, 0]


def _descend(
    control: Array,
    images: Array,
    times_ms: NDArray[np.float64] | None,
    focus: Array | None,
    level: Level,
    grid: Grid,
    problem: Problem,
) -> Array:
    similarity = similarity_term(images, grid, control, focus, problem.settings, level.similarity)
    consistency = consistency_term(images, grid, focus, times_ms, level.consistency)
    for step in range(level.steps):
        if step % level.reuse == 0:
            anchor = control
            slope, separate = similarity(anchor)
            gradient = slope
        else:
            moved = control - anchor
            gradient = slope + separate[::2] * moved + separate[1] * moved[::-1]
        coupled = None
        if level.consistency:
            pull, coupled = consistency(control)
            gradient = gradient + pull
        control = level.penalty.step(control, grid, gradient, separate, coupled)
    return control


def _standard_form(
    thumbnails: Array, times_ms: NDArray[np.float64] | None
) -> tuple[NDArray[np.intp], float]:
    """An order of frames that ignores their stored order, and a gain that makes tissue 1."""
    brightness = thumbnails.mean(axis=(1, 2), dtype=float)
    order = np.lexsort([brightness] if times_ms is None else [brightness, times_ms])
    mean = thumbnails[order].mean(axis=0, dtype=float)
    lit = mean[mean > 0]
    # Weighting by intensity makes the amount of air in the image irrelevant.
    return order, float(np.exp(-np.average(np.log(lit), weights=lit))) if lit.size else 1.0


def _focus(problem: Problem) -> Array | None:
    if problem.mask is None:
        return None
    blurs = (
        gaussian_weights(size, size, _FOCUS_BLUR_MM / spacing)
        for size, spacing in zip(problem.mask.shape, problem.spacing_mm[::-1], strict=True)
    )
    near = _kernels.separable(problem.mask.astype(np.float32), *blurs)
    return np.clip(near * (4 / near.max()), _OUTSIDE_FOCUS, 1)
