"""Removing the motion that descriptors invent when the contrast changes.

The invented motion of a frame follows its contrast: its covariance across frames is close to that
of the aligned descriptors, times a constant. So each mode of the estimated motion is shrunk by
the share of it that this covariance explains, as in a Wiener filter. Breathing has a pattern
across frames of its own, and is kept.
"""

import numpy as np

from .. import _kernels
from .grid import Array, Grid
from .settings import Settings
from .similarity import describe

# Ours: the mean squared strain that a unit of descriptor variance is taken to invent.
INVENTED_STRAIN = 0.03
# Where contrast hardly differs, strain is real. Past this much of it, less is put down to contrast.
REAL_STRAIN = 0.008


def remove_contrast_bias(control: Array, grid: Grid, aligned: Array, settings: Settings) -> Array:
    """`aligned` holds the frames, at any resolution, as `control` aligns them."""
    count = len(aligned)
    descriptors = describe(aligned, Settings(descriptor=settings.descriptor))[0].reshape(count, -1)
    centring = np.eye(count) - 1 / count
    products = centring @ _kernels.mean_products(descriptors) @ centring
    # The first mode is the frames' mean, and the next holds only noise.
    variances, modes = np.linalg.eigh(products)
    contrast = (modes * np.maximum(variances - variances[1], 0)) @ modes.T

    strain = grid.strain_covariance(control).astype(float)
    quiet = modes[:, 1 : 1 + max(2 * (count - 1) // 5, 1)]
    real = np.diag(quiet.T @ strain @ quiet).mean()
    invented = contrast * INVENTED_STRAIN / (1 + real / REAL_STRAIN**2)
    share = invented @ np.linalg.inv(strain + 1e-7 * np.eye(count))
    kept = np.linalg.inv(np.eye(count) + share @ share)
    return np.einsum("kl,alyx->akyx", kept.astype(np.float32), control)
