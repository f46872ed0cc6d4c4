"""Removing the false motion that follows the contrast.

Partial volume, fat and inflow put an edge in another place in frames of another contrast, by up to
a millimetre. No image term can tell that from motion, and a shift that follows the inversion time
changes T1. But the two differ in their pattern over the frames. At each control point,

    u = depth * shape + beats + bias,

where breathing has one depth a frame for the whole image, single beats move independently, and two
frames' bias is as alike as their contrast. A Wiener filter subtracts the bias's expected value.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ... import _kernels
from ...tissue import tissue
from ..grid import Array, Grid, gaussian_weights
from . import constants

_ROUNDS = 3


def without_contrast_bias(control: Array, grid: Grid, aligned: Array) -> Array:
    """The control points less their bias. `aligned` is the corrected frames, at any resolution."""
    body = tissue(aligned, axis=0)
    if not body.any():
        return control
    patterns, bias = _bias_patterns(aligned[:, body])
    weight = grid.at_control_points(body.astype(np.float32))
    local_mean = _local_mean(weight, constants.BEAT_WINDOW_MM / grid.span_mm)
    motion = np.einsum("ki,ckyx->ciyx", patterns, control)

    trend = _local_mean(weight, constants.TREND_WINDOW_MM / grid.span_mm)(motion)
    beats: NDArray[Any] = np.full_like(weight, constants.LEAST_BEAT_MM**2)
    trust: NDArray[Any] = weight
    for _ in range(_ROUNDS):
        usual = bias + np.exp(np.average(np.log(beats), weights=trust))
        depth = _breathing_depth(motion, trend, usual, trust)
        variance = bias + beats
        rest, freedom = _less_breathing(motion, depth, variance)
        trust = weight / (constants.DEGREES_OF_FREEDOM + (rest**2 / usual).sum(axis=(0, 1)))
        # The variance beyond the bias's, chiefly from the patterns that have little bias.
        excess = local_mean((rest**2).mean(axis=0)) - bias * freedom
        beats = (excess / variance**2).sum(axis=0) / (freedom / variance**2).sum(axis=0)
        beats = np.maximum(beats, constants.LEAST_BEAT_MM**2)
    rest = _less_breathing(motion, depth, bias + beats)[0]
    return control - np.einsum("ki,ciyx->ckyx", patterns, rest * (bias / (bias + beats)))


def _bias_patterns(samples: Array) -> tuple[NDArray[Any], NDArray[Any]]:
    """Orthonormal patterns over the frames, of mean zero, and the bias's variance in each."""
    contrast = samples - samples.mean(axis=1, keepdims=True)
    contrast /= contrast.std(axis=1, keepdims=True) + 1e-6
    # The constant pattern is given an eigenvalue of -1, which sorts it first.
    correlation = _kernels.mean_products(contrast - contrast.mean(axis=0)) - 1 / len(samples)
    shares, patterns = np.linalg.eigh(correlation)
    # By measurement, the bias grows more slowly than the difference in contrast.
    variances = constants.BIAS_MM**2 * np.sqrt(shares[1:].clip(0))
    return patterns[:, 1:], variances[:, None, None]


def _local_mean(weight: Array, sigma: float) -> Callable[[Array], Array]:
    blurs = [gaussian_weights(size, size, sigma) for size in weight.shape]
    total = _kernels.separable(weight, *blurs) + 1e-9
    return lambda values: _kernels.separable(weight * values, *blurs) / total


def _breathing_depth(motion: Array, trend: Array, variance: Array, weight: Array) -> Array:
    """The depth of breathing in each pattern, by factor analysis; 0 where there is none."""

    def covariance(values: Array) -> Array:
        white = values * np.sqrt(weight / (weight.mean() * variance))
        return _kernels.mean_products(white.swapaxes(0, 1).reshape(len(variance), -1))

    power = max(np.linalg.eigvalsh(covariance(motion))[-1] - constants.BREATHING_THRESHOLD, 0)
    # Bias is much the same over a whole organ, so a deep breath shows best in the motion's detail.
    detail = motion - constants.DETRENDING * power / (power + constants.DEEP_BREATH) * trend
    first = np.linalg.eigh(covariance(detail))[1][:, -1]
    return first[:, None, None] * np.sqrt(power * variance)


def _less_breathing(motion: Array, depth: Array, variance: Array) -> tuple[Array, Array]:
    """What breathing does not explain, and the share of each pattern's variance left in that."""
    gain = depth / variance
    gain /= 1 + (gain * depth).sum(axis=0)
    return motion - depth * (gain * motion).sum(axis=1, keepdims=True), 1 - gain * depth
