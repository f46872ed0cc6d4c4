"""Removing the false motion that follows the contrast.

Partial volume, fat and inflow put an edge in another place in frames of another contrast, by up to
a millimetre. No image term can tell that from motion, and a shift that follows the inversion time
changes T1. But the two differ in their pattern over the frames. At each control point,

    u = depth * shape + beats + bias,

where breathing has one depth a frame for the whole image, single beats move independently, and two
frames' bias is as alike as their contrast. A Wiener filter subtracts the bias's expected value.
"""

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
    motion = np.einsum("ki,ckyx->ciyx", patterns, control)
    depth, usual_beats = _breathing(motion, bias, weight)

    blurs = [gaussian_weights(n, n, constants.BEAT_WINDOW_MM / grid.span_mm) for n in weight.shape]
    total = _kernels.separable(weight, *blurs) + 1e-6
    depth, bias = depth[:, None, None], bias[:, None, None]
    beats = np.full_like(weight, usual_beats)
    for _ in range(_ROUNDS):
        variance = bias + beats
        rest, freedom = _less_breathing(motion, depth, variance)
        beats = _beat_variance(
            _kernels.separable(weight * (rest * rest).mean(axis=0), *blurs) / total,
            freedom,
            bias,
            variance,
        )
    rest = _less_breathing(motion, depth, bias + beats)[0]
    return control - np.einsum("ki,ciyx->ckyx", patterns, rest * (bias / (bias + beats)))


def _bias_patterns(samples: Array) -> tuple[Array, Array]:
    """Orthonormal patterns over the frames, of mean zero, and the bias's variance in each."""
    # The root keeps bright fat from deciding alone.
    contrast = np.sqrt(samples)
    contrast -= contrast.mean(axis=1, keepdims=True)
    contrast /= contrast.std(axis=1, keepdims=True) + 1e-6
    # The constant pattern is given an eigenvalue of -1, which sorts it first.
    correlation = _kernels.mean_products(contrast - contrast.mean(axis=0)) - 1 / len(samples)
    shares, patterns = np.linalg.eigh(correlation)
    return patterns[:, 1:], constants.BIAS_MM**2 * shares[1:].clip(0) + constants.NOISE_MM**2


def _breathing(motion: Array, bias: Array, weight: Array) -> tuple[Array, float]:
    """Each pattern's depth of breathing, and the usual variance of single beats: a robust
    factor analysis with one factor."""
    samples = motion.swapaxes(0, 1).reshape(len(bias), -1)
    weights, beats = np.tile(weight.ravel(), 2), 0.15**2
    for _ in range(_ROUNDS):
        variance = bias + beats
        white = samples / np.sqrt(variance)[:, None]
        values, vectors = np.linalg.eigh(
            _kernels.mean_products(white * np.sqrt(weights / weights.mean()))
        )
        first = vectors[:, -1]
        squares = (white - np.outer(first, np.einsum("i,ip->p", first, white))) ** 2
        distances = squares.sum(axis=0).reshape(2, -1).sum(axis=0)
        weights = np.tile(weight.ravel() / (constants.DEGREES_OF_FREEDOM + distances), 2)
        found = variance * np.average(squares, axis=1, weights=weights)
        beats = float(_beat_variance(found, 1 - first**2, bias, variance))
    return first * np.sqrt(variance * max(values[-1] - constants.BREATHING_THRESHOLD, 0)), beats


def _less_breathing(motion: Array, depth: Array, variance: Array) -> tuple[Array, Array]:
    """What breathing does not explain, and the share of each pattern's variance left in that."""
    gain = depth / variance
    gain /= 1 + (gain * depth).sum(axis=0)
    return motion - depth * (gain * motion).sum(axis=1, keepdims=True), 1 - gain * depth


def _beat_variance(
    found: Array, freedom: Array, bias: Array, variance: Array
) -> NDArray[np.float32]:
    """The variance found beyond the bias's, chiefly from the patterns that have little bias."""
    precision = 1 / variance**2
    excess = (precision * (found - bias * freedom)).sum(axis=0) / (precision * freedom).sum(axis=0)
    return np.maximum(excess, constants.LEAST_BEAT_MM**2)
