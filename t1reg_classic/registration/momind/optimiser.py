"""The mo-MIND optimiser: Gauss-Newton steps on a cubic B-spline grid, from coarse to fine."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ... import _kernels
from ...geometry import Geometry
from ...motion import Motion
from ...scale import subject_scale
from ...scheme import Scheme
from ...tissue import tissue_level
from ..folding import unfold
from ..grid import Array, Grid, gaussian_weights
from ..problem import Problem, magnitudes
from . import constants
from .bias import without_contrast_bias
from .consistency import consistency_term
from .constants import Level
from .penalty import penalised_step
from .similarity import similarity_term


def register_slice(problem: Problem, fine: Level | None = None) -> Array:
    """The displacement of each frame to the frames' mean position."""
    scale = subject_scale(problem.frames.shape[:0:-1], problem.spacing_mm)
    standard, order = _standardised(problem, scale)
    fine = fine or (constants.FINE_WITHOUT_CURVES if standard.times_ms is None else constants.FINE)

    pyramid = [standard.frames]
    for level in reversed(constants.COARSE):
        pyramid.insert(0, _grid(level, standard).shrink(pyramid[0]))
    control = _grid(constants.COARSE[0], standard).zero(len(order))
    for level, images in zip(constants.COARSE, pyramid, strict=False):
        # Here the consistency term only helps, so it is left out where it has no curves or no room.
        if standard.times_ms is None or len(order) > _kernels.MOST_COUPLED_FRAMES:
            level = replace(level, consistency=0)
        control = _grid(level, standard).adopt(control)
        control = _descend(control, images, standard.times_ms, level, standard)

    control = _refine(control, fine, standard)
    grid = _grid(fine, standard)
    if standard.times_ms is not None:
        control = without_contrast_bias(control, grid, grid.warp(pyramid[1], control))
    field = grid.dense(scale * control[:, np.argsort(order)], problem.frames.shape)
    return unfold(field, problem.spacing_mm)


def align(moving: ArrayLike, fixed: ArrayLike, spacing_mm: tuple[float, float]) -> Array:
    """The (X, Y, 2) displacement u in mm for which moving(x + u(x)) matches fixed(x)."""
    pair = magnitudes(np.stack([np.transpose(moving), np.transpose(fixed)]))
    field = register_slice(Problem(pair, spacing_mm), constants.FINE_FOR_PAIRS)
    geometry = Geometry.from_spacing((pair.shape[2], pair.shape[1], 1), spacing_mm)
    return Motion(field[:, :, np.newaxis].T, geometry).on_frame(1).displacement_mm[:, :, 0, 0]


def _standardised(problem: Problem, scale: float) -> tuple[Problem, NDArray[np.intp]]:
    """The problem at a human's size, with tissue at 1, and times only if curves can use them.

    Also the order that its frames are put in: of time, and else of brightness.
    """
    step = max(min(problem.frames.shape[1:]) // 48, 1)
    samples = problem.frames[:, ::step, ::step].astype(float)
    brightness, times_ms = samples.mean(axis=(1, 2)), problem.times_ms
    order = np.lexsort([brightness] if times_ms is None else [brightness, times_ms])
    if problem.scheme is Scheme.NONE or len(order) < constants.FEWEST_CURVE_FRAMES:
        times_ms = None
    standard = replace(
        problem,
        frames=_kernels.take(problem.frames, order.tolist(), 1 / tissue_level(samples.max(axis=0))),
        spacing_mm=(problem.spacing_mm[0] / scale, problem.spacing_mm[1] / scale),
        times_ms=None if times_ms is None else times_ms[order],
    )
    return standard, order


def _refine(control: Array, level: Level, problem: Problem) -> Array:
    """The fine level. It costs the square of the frames, so many go in groups of mixed contrast."""
    grid = _grid(level, problem)
    control, images, focus = grid.adopt(control), grid.shrink(problem.frames), _focus(problem, grid)
    count = -(-len(images) // _kernels.MOST_COUPLED_FRAMES)
    for group in (slice(first, None, count) for first in range(count)):
        times_ms = None if problem.times_ms is None else problem.times_ms[group]
        frames = np.ascontiguousarray(images[group])
        control[:, group] = _descend(control[:, group], frames, times_ms, level, problem, focus)
    return control


def _descend(
    control: Array,
    images: Array,
    times_ms: NDArray[np.float64] | None,
    level: Level,
    problem: Problem,
    focus: Array | None = None,
) -> Array:
    """A level's Gauss-Newton steps on the sum of its terms."""
    grid = _grid(level, problem)
    similarity = consistency = separate = None
    if level.descriptor:
        similarity = similarity_term(
            images, grid, control, focus, level.descriptor, problem.settings
        )
    if level.consistency:
        consistency = consistency_term(images, grid, focus, times_ms, level.consistency)
    for step in range(level.steps):
        gradient, coupled = consistency(control) if consistency else (np.zeros_like(control), None)
        if similarity:
            if step % level.reuse == 0:
                anchor, (slope, curvature) = control, similarity(control)
            moved, separate = control - anchor, curvature
            gradient += slope + curvature[::2] * moved + curvature[1] * moved[::-1]
        control = penalised_step(control, grid, level.penalty, gradient, separate, coupled)
    return control


def _grid(level: Level, problem: Problem) -> Grid:
    return Grid.over(problem.frames.shape, problem.spacing_mm, level.pixel_mm, level.span_mm)


def _focus(problem: Problem, grid: Grid) -> Array | None:
    if problem.mask is None:
        return None
    sigmas = np.maximum(constants.FOCUS_BLUR_MM / np.array(problem.spacing_mm[::-1]), 1)
    blurs = map(gaussian_weights, problem.mask.shape, grid.pixels, sigmas, strict=True)
    near = _kernels.separable(problem.mask.astype(np.float32), *blurs)
    return np.clip(
        near * (4 * constants.INSIDE_FOCUS / max(float(near.max()), 1e-9)),
        constants.OUTSIDE_FOCUS,
        constants.INSIDE_FOCUS,
    )
