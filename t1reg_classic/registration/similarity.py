"""The mo-MIND dissimilarity of a level's frames, as a term of the energy."""

from collections.abc import Callable
from itertools import product

import numpy as np

from .. import _kernels
from .grid import Array, Grid
from .settings import Settings

# Ours; the paper gives neither. D / V is 1.5 to 6 on a ramp and more in noise, so at a sharpness
# of 1 most channels would be near 0. The guard is a share of V's mean over the image.
SHARPNESS = 0.3
GUARD = 0.05
# Below this difference the L1 loss is rounded to a parabola.
SOFTNESS = 0.16
# Reweighting overstates the curvature; dividing it by this lengthens the steps.
STRIDE = 1.5

_REACH = {"sparse": 1, "dense": 5}


def describe(images: Array, settings: Settings, guard: float) -> list[Array]:
    """The descriptors of (count, Y, X) images, in groups of eight channels: (count, Y, X, 8)."""
    steps = range(-_REACH[settings.region], _REACH[settings.region] + 1)
    offsets = [(x, y) for y, x in product(steps, steps) if x or y]
    modified = settings.descriptor == "momind"
    return [
        _kernels.describe(images, offsets[first : first + 8], modified, SHARPNESS, guard)
        for first in range(0, len(offsets), 8)
    ]


def principal_component(images: Array) -> Array:
    """The paper's template: the frames weighted by their covariance's leading eigenvector."""
    weights = np.linalg.eigh(np.cov(images.reshape(len(images), -1)))[1][:, -1]
    return np.tensordot(weights.astype(np.float32), images, 1)


def similarity_term(
    images: Array,
    grid: Grid,
    start: Array,
    focus: Array | None,
    settings: Settings,
    weight: float,
    guard: float,
) -> Callable[[Array], tuple[Array, Array]]:
    """A function from control points to the term's gradient and its curvature in each frame.

    The term is `weight` times the integral, over the image, of pixel size x mean L1 difference.
    Descriptors are computed once and then warped, which is far cheaper than the reverse.
    """
    groups = describe(images, settings, guard)
    targets: list[Array | None] = [None] * len(groups)
    if settings.template == "pca":
        field, spacing_mm = grid.dense(start, grid.pixels), (grid.pixel_mm, grid.pixel_mm)
        template = principal_component(_kernels.resample(images, field, spacing_mm, False, True))
        targets = [group[0] for group in describe(template[None], settings, guard)]
    scale = weight * grid.pixel_mm / len(groups)

    def linearise(control: Array) -> tuple[Array, Array]:
        spline = grid.spline(control)
        first, *others = (
            _kernels.linearise_similarity(group, *spline, target, SOFTNESS)
            for group, target in zip(groups, targets, strict=True)
        )
        sums = grid.gather(sum(others, first), focus)
        return sums[3:] * (scale * grid.pixel_mm), sums[:3] * (scale / STRIDE)

    return linearise
