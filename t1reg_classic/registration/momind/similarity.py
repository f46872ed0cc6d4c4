"""The mo-MIND dissimilarity of a level's frames, as a term of the energy."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product

import numpy as np

from ... import _kernels
from ..grid import Array, Grid
from ..settings import Settings

# Below this difference the L1 loss is rounded to a parabola.
SOFTNESS = 0.16
# Reweighting overstates the curvature; dividing it by this lengthens the steps.
STRIDE = 1.68

_REACH = {"sparse": 1, "dense": 5}


@dataclass(frozen=True)
class Similarity:
    """`weight` times the integral, over the image, of pixel size x mean L1 difference.

    Attributes:
        sharpness: The scale of D / V, which the paper does not give. D / V is 0 along an edge
            and 1.5 to 3 across it, so far from 1 the descriptor would say nothing.
        guard: Is added to D and V, as a share of V's mean over the image. It mutes faint edges.
    """

    sharpness: float
    guard: float = 0.05
    weight: float = 1.0

    def describe(self, images: Array, settings: Settings) -> list[Array]:
        """The descriptors of (count, Y, X) images, in groups of channels: (count, Y, X, 8)."""
        steps = range(-_REACH[settings.region], _REACH[settings.region] + 1)
        offsets = [(x, y) for y, x in product(steps, steps) if x or y]
        constants = (settings.descriptor == "momind", self.sharpness, self.guard)
        return [
            _kernels.describe(images, offsets[first : first + 8], *constants)
            for first in range(0, len(offsets), 8)
        ]

    def term(
        self, images: Array, grid: Grid, start: Array, focus: Array | None, settings: Settings
    ) -> Callable[[Array], tuple[Array, Array]]:
        """A function from control points to the term's gradient and its curvature in each frame.

        Descriptors are computed once and then warped, which is far cheaper than the reverse.
        """
        groups = self.describe(images, settings)
        targets: list[Array | None] = [None] * len(groups)
        if settings.template == "pca":
            field, spacing_mm = grid.dense(start, grid.pixels), (grid.pixel_mm, grid.pixel_mm)
            warped = _kernels.resample(images, field, spacing_mm, False, True)
            targets = [t[0] for t in self.describe(principal_component(warped)[None], settings)]
        scale = self.weight * grid.pixel_mm / len(groups)
        # The other frames, and so the target, move the opposite way: with two, just as far.
        pace = len(images) / (len(images) - 1)

        def linearise(control: Array) -> tuple[Array, Array]:
            spline = grid.spline(control)
            first, *others = (
                _kernels.linearise_similarity(group, *spline, target, SOFTNESS)
                for group, target in zip(groups, targets, strict=True)
            )
            sums = grid.gather(sum(others, first), focus)
            return sums[3:] * (scale * grid.pixel_mm), sums[:3] * (scale * pace / STRIDE)

        return linearise


def principal_component(images: Array) -> Array:
    """The paper's template: the frames weighted by their covariance's leading eigenvector."""
    weights = np.linalg.eigh(np.cov(images.reshape(len(images), -1)))[1][:, -1]
    return np.tensordot(weights.astype(np.float32), images, 1)
