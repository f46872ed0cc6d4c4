"""The mo-MIND dissimilarity of a level's frames, as a term of the energy."""

from collections.abc import Callable
from itertools import product

import numpy as np

from ... import _kernels
from ..grid import Array, Grid
from ..settings import Settings
from .constants import L1_ROUNDING, SIMILARITY_RELAXATION, Descriptor

_REACH = {"sparse": 1, "dense": 5}


def describe(images: Array, descriptor: Descriptor, settings: Settings) -> list[Array]:
    """The descriptors of (count, Y, X) images, in groups of channels: (count, Y, X, 8)."""
    steps = range(-_REACH[settings.region], _REACH[settings.region] + 1)
    offsets = [(x, y) for y, x in product(steps, steps) if x or y]
    constants = (settings.descriptor == "momind", descriptor.scale, descriptor.noise_floor)
    return [
        _kernels.describe(images, offsets[first : first + 8], *constants)
        for first in range(0, len(offsets), 8)
    ]


def similarity_term(
    images: Array,
    grid: Grid,
    start: Array,
    focus: Array | None,
    descriptor: Descriptor,
    settings: Settings,
) -> Callable[[Array], tuple[Array, Array]]:
    """A function from control points to the term's gradient and its curvature in each frame.

    The term is its weight times the integral of pixel size x mean L1 difference.
    Descriptors are computed once and then warped, which is far cheaper than the reverse.
    """
    groups = describe(images, descriptor, settings)
    targets: list[Array | None] = [None] * len(groups)
    if settings.template == "pca":
        warped = grid.warp(images, start)
        targets = [t[0] for t in describe(principal_component(warped)[None], descriptor, settings)]
    scale = descriptor.weight * grid.pixel_mm / len(groups)
    # The other frames, and so the target, move the opposite way: with two, just as far.
    pace = len(images) / (len(images) - 1)

    def linearise(control: Array) -> tuple[Array, Array]:
        spline = grid.spline(control)
        first, *others = (
            _kernels.linearise_similarity(group, *spline, target, L1_ROUNDING)
            for group, target in zip(groups, targets, strict=True)
        )
        sums = grid.gather(sum(others, first), focus)
        return sums[3:] * (scale * grid.pixel_mm), sums[:3] * (scale * pace / SIMILARITY_RELAXATION)

    return linearise


def principal_component(images: Array) -> Array:
    """The paper's template: the frames weighted by their covariance's leading eigenvector."""
    weights = np.linalg.eigh(np.cov(images.reshape(len(images), -1)))[1][:, -1]
    return np.tensordot(weights.astype(np.float32), images, 1)
