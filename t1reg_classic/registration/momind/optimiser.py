"""The mo-MIND optimiser: Gauss-Newton steps on a cubic B-spline grid, from coarse to fine."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ... import _kernels
from ...geometry import Geometry
from ...motion import Motion
from ...scale import subject_scale
from ...scheme import Scheme
from ..folding import unfold
from ..grid import Array, Grid, gaussian_weights
from ..problem import Problem, magnitudes
from .consistency import consistency_term
from .evidence import supported_share
from .penalty import Penalty
from .similarity import Similarity


@dataclass(frozen=True)
class Level:
    """One stage of the search. `span_mm` is the distance between control points."""

    pixel_mm: float
    span_mm: float
    steps: int
    similarity: Similarity
    penalty: Penalty

    def grid(self, problem: Problem) -> Grid:
        return Grid.over(problem.frames.shape, problem.spacing_mm, self.pixel_mm, self.span_mm)


# All ours. The coarse levels use mo-MIND alone; the fine one adds the consistency term.
COARSE = (
    Level(9.6, 64, 4, Similarity(sharpness=0.8), Penalty(1.2, 0, size=2e-4)),
    Level(4.8, 32, 4, Similarity(sharpness=0.7), Penalty(0.45, 150, size=1e-4)),
    Level(2.5, 21, 4, Similarity(sharpness=0.45), Penalty(0.33, 80, size=5e-5)),
)
FINE = Level(
    1.4,
    13,
    5,
    Similarity(sharpness=0.3, guard=0.3, weight=4),
    Penalty(1.8, 400, size=1e-5, adaptivity=0.9, iterations=14),
)
# With no recovery curve to lean on, the descriptors count for more.
FINE_WITHOUT_MODEL = replace(FINE, similarity=replace(FINE.similarity, weight=30))
# Two scans have no other frames to outvote a difference in contrast, so their field is stiffer.
FINE_FOR_PAIRS = replace(FINE, penalty=replace(FINE.penalty, stretch=10, bending=2400))
# At the fine level one linearisation of mo-MIND serves this many steps.
_REUSE = 3
_FEWEST_MODEL_FRAMES = 5

# A mask may come from any frame, so the focus fades out around it. The surroundings still count:
# without them the heart is aligned worse.
_FOCUS_BLUR_MM, _OUTSIDE_FOCUS, _INSIDE_FOCUS = 10.0, 0.25, 1.5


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
        times_ms = problem.times_ms[order] if len(order) >= _FEWEST_MODEL_FRAMES else None
    # Coupling costs the square of the frames, so many are split into groups of mixed contrast.
    count = -(-len(order) // _kernels.MOST_COUPLED_FRAMES)
    groups = [slice(first, None, count) for first in range(count)]

    control = COARSE[0].grid(problem).zero(len(order))
    for level in COARSE:
        grid = level.grid(problem)
        control, images = grid.adopt(control), grid.shrink(frames)
        similarity = level.similarity.term(images, grid, control, None, problem.settings)
        for _ in range(level.steps):
            control = level.penalty.step(control, grid, *similarity(control), None)
    if times_ms is not None:
        control *= max(supported_share(images[g], grid, control[:, g], times_ms[g]) for g in groups)

    fine = fine or (FINE_WITHOUT_MODEL if times_ms is None else FINE)
    grid = fine.grid(problem)
    control, images = grid.adopt(control), grid.shrink(frames)
    for group in groups:
        times = None if times_ms is None else times_ms[group]
        control[:, group] = _refine(control[:, group], images[group], times, fine, problem)
    field = grid.dense(control[:, np.argsort(order)], problem.frames.shape)
    return unfold(field, problem.spacing_mm)


def align(moving: ArrayLike, fixed: ArrayLike, spacing_mm: tuple[float, float]) -> Array:
    """The (X, Y, 2) displacement u in mm for which moving(x + u(x)) matches fixed(x)."""
    pair = magnitudes(np.stack([np.transpose(moving), np.transpose(fixed)]))
    field = register_slice(Problem(pair, spacing_mm), FINE_FOR_PAIRS)
    geometry = Geometry.from_spacing((pair.shape[2], pair.shape[1], 1), spacing_mm)
    return Motion(field[:, :, np.newaxis].T, geometry).on_frame(1).displacement_mm[:, :, 0, 0]


def _refine(
    control: Array,
    images: Array,
    times_ms: NDArray[np.float64] | None,
    level: Level,
    problem: Problem,
) -> Array:
    grid = level.grid(problem)
    images, focus = np.ascontiguousarray(images), _focus(problem, grid)
    similarity = level.similarity.term(images, grid, control, focus, problem.settings)
    consistency = consistency_term(images, grid, focus, times_ms)
    for step in range(level.steps):
        if step % _REUSE == 0:
            anchor = control
            slope, separate = similarity(anchor)
        moved = control - anchor
        gradient, coupled = consistency(control)
        gradient += slope + separate[::2] * moved + separate[1] * moved[::-1]
        control = level.penalty.step(control, grid, gradient, separate, coupled)
    return control


def _standard_form(problem: Problem) -> tuple[NDArray[np.intp], float]:
    """An order of frames that ignores their stored order, and a gain that makes tissue 1."""
    step = max(min(problem.frames.shape[1:]) // 48, 1)
    samples = problem.frames[:, ::step, ::step].astype(float)
    brightness = samples.mean(axis=(1, 2))
    order = np.lexsort([brightness] if problem.times_ms is None else [brightness, problem.times_ms])
    mean = samples[order].mean(axis=0)
    lit = mean[mean > 0]
    # Weighting by intensity makes the amount of air in the image irrelevant.
    return order, float(np.exp(-np.average(np.log(lit), weights=lit))) if lit.size else 1.0


def _focus(problem: Problem, grid: Grid) -> Array | None:
    if problem.mask is None:
        return None
    sigmas = np.maximum(_FOCUS_BLUR_MM / np.array(problem.spacing_mm[::-1]), 1)
    blurs = map(gaussian_weights, problem.mask.shape, grid.pixels, sigmas)
    near = _kernels.separable(problem.mask.astype(np.float32), *blurs)
    return np.clip(
        near * (4 * _INSIDE_FOCUS / max(near.max(), 1e-9)), _OUTSIDE_FOCUS, _INSIDE_FOCUS
    )
