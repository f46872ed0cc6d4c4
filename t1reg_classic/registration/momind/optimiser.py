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
    if scale == 1:
        return _register_human(problem, fine)
    x_mm, y_mm = problem.spacing_mm
    return scale * _register_human(replace(problem, spacing_mm=(x_mm / scale, y_mm / scale)), fine)


def _register_human(problem: Problem, fine: Level | None) -> Array:
    order, gain = _standard_form(problem)
    frames = _kernels.take(problem.frames, order.tolist(), gain)
    times_ms = None
    if problem.times_ms is not None and problem.scheme is not Scheme.NONE:
        times_ms = problem.times_ms[order] if len(order) >= constants.FEWEST_CURVE_FRAMES else None
    # Coupling costs the square of the frames, so many are split into groups of mixed contrast.
    count = -(-len(order) // _kernels.MOST_COUPLED_FRAMES)
    groups = [slice(first, None, count) for first in range(count)]

    pyramid = [frames]
    for level in reversed(constants.COARSE):
        pyramid.insert(0, _grid(level, problem).shrink(pyramid[0]))
    control = _grid(constants.COARSE[0], problem).zero(len(order))
    for level, images in zip(constants.COARSE, pyramid, strict=False):
        grid = _grid(level, problem)
        control = grid.adopt(control)
        similarity = similarity_term(
            images, grid, control, None, level.descriptor, problem.settings
        )
        for _ in range(level.steps):
            control = penalised_step(control, grid, level.penalty, *similarity(control))

    fine = fine or (constants.FINE_WITHOUT_CURVES if times_ms is None else constants.FINE)
    grid = _grid(fine, problem)
    control, images = grid.adopt(control), grid.shrink(frames)
    for group in groups:
        times = None if times_ms is None else times_ms[group]
        control[:, group] = _refine(control[:, group], images[group], times, fine, problem)
    if times_ms is not None:
        control = without_contrast_bias(control, grid, grid.warp(pyramid[1], control))
    field = grid.dense(control[:, np.argsort(order)], problem.frames.shape)
    return unfold(field, problem.spacing_mm)


def align(moving: ArrayLike, fixed: ArrayLike, spacing_mm: tuple[float, float]) -> Array:
    """The (X, Y, 2) displacement u in mm for which moving(x + u(x)) matches fixed(x)."""
    pair = magnitudes(np.stack([np.transpose(moving), np.transpose(fixed)]))
    field = register_slice(Problem(pair, spacing_mm), constants.FINE_FOR_PAIRS)
    geometry = Geometry.from_spacing((pair.shape[2], pair.shape[1], 1), spacing_mm)
    return Motion(field[:, :, np.newaxis].T, geometry).on_frame(1).displacement_mm[:, :, 0, 0]


def _refine(
    control: Array,
    images: Array,
    times_ms: NDArray[np.float64] | None,
    level: Level,
    problem: Problem,
) -> Array:
    grid = _grid(level, problem)
    images, focus = np.ascontiguousarray(images), _focus(problem, grid)
    consistency = consistency_term(images, grid, focus, times_ms)
    if level.descriptor is None:
        for _ in range(level.steps):
            gradient, coupled = consistency(control)
            control = penalised_step(control, grid, level.penalty, gradient, None, coupled)
        return control
    similarity = similarity_term(images, grid, control, focus, level.descriptor, problem.settings)
    for step in range(level.steps):
        if step % constants.STEPS_PER_LINEARISATION == 0:
            anchor = control
            slope, separate = similarity(anchor)
        moved = control - anchor
        gradient, coupled = consistency(control)
        gradient += slope + separate[::2] * moved + separate[1] * moved[::-1]
        control = penalised_step(control, grid, level.penalty, gradient, separate, coupled)
    return control


def _grid(level: Level, problem: Problem) -> Grid:
    return Grid.over(problem.frames.shape, problem.spacing_mm, level.pixel_mm, level.span_mm)


def _standard_form(problem: Problem) -> tuple[NDArray[np.intp], float]:
    """An order of frames that ignores their stored order, and a gain that makes tissue 1."""
    step = max(min(problem.frames.shape[1:]) // 48, 1)
    samples = problem.frames[:, ::step, ::step].astype(float)
    brightness = samples.mean(axis=(1, 2))
    order = np.lexsort([brightness] if problem.times_ms is None else [brightness, problem.times_ms])
    return order, 1 / tissue_level(samples.max(axis=0))


def _focus(problem: Problem, grid: Grid) -> Array | None:
    if problem.mask is None:
        return None
    sigmas = np.maximum(constants.FOCUS_BLUR_MM / np.array(problem.spacing_mm[::-1]), 1)
    blurs = map(gaussian_weights, problem.mask.shape, grid.pixels, sigmas)
    near = _kernels.separable(problem.mask.astype(np.float32), *blurs)
    return np.clip(
        near * (4 * constants.INSIDE_FOCUS / max(near.max(), 1e-9)),
        constants.OUTSIDE_FOCUS,
        constants.INSIDE_FOCUS,
    )
