"""What warped features say about the motion that is left. Nothing here is learned."""

import torch
from torch import Tensor
from torch.nn import functional as F

from .grids import blur, constant, series_mean

WINDOWS = (1.5, 3.0, 6.0)  # Gaussian widths, in cells of 2 x 2 pixels
N_CUES = 14
N_PROPOSALS = 2 * len(WINDOWS)
_SOFTNESS = 0.1
_DAMPING = 2e-3


def evidence(features: Tensor, count: int) -> Tensor:
    """Linearise each frame's difference r from its series' mean, whose gradient is g.

    Returns:
        Per cell, robustly weighted means of gx gx, gy gy, gx gy, -gx r, -gy r and r r.
    """
    target = series_mean(features, count)
    residual = target - features
    padded = F.pad(features + target, [1] * 4, mode="replicate")
    gx = padded[..., 1:-1, 2:] - padded[..., 1:-1, :-2]  # four times the mean gradient
    gy = padded[..., 2:, 1:-1] - padded[..., :-2, 1:-1]
    pairs = ((gx, gx), (gy, gy), (gx, gy), (gx, residual), (gy, residual), (residual, residual))
    products = torch.stack([(a * b).sum(1) for a, b in pairs], 1)
    units = constant((16, 16, 16, 4, 4, 1), features.device) * features.shape[1]
    products = products / units
    return F.avg_pool2d(products * (products[:, 5:] + _SOFTNESS**2).rsqrt(), 2)


def cues(terms: Tensor, field: Tensor) -> Tensor:
    """The decoder's inputs, each of order 1. `field` is the motion so far, in pixels."""
    windows = [blur(terms[:, :5], sigma) for sigma in WINDOWS[:2]]
    steps = [3 * _solve(window[:, :3], window[:, 3:]) for window in windows]
    strength = terms[:, :1] + terms[:, 1:2] + 0.02
    sizes = torch.cat([strength, terms[:, 5:] + 0.01], 1).log() + 2.5
    length = torch.log1p(field.square().sum(1, keepdim=True))
    return torch.cat([*steps, terms[:, :5] / strength, sizes, field - blur(field, 3.0), length], 1)


def proposals(terms: Tensor, field: Tensor) -> Tensor:
    """Changes to the field, in pixels, as (images, N_PROPOSALS, 2, Y, X).

    Each window gives two: the least-squares step (Lucas and Kanade), and the change that would
    smooth the field so far, trusting it most where the features are strong.
    """
    (xx, yy, xy), (x, y) = terms[:, :3].unbind(1), field.unbind(1)
    pull = torch.stack([xx * x + xy * y, xy * x + yy * y], 1) + _DAMPING * field
    stacked = torch.cat([terms[:, :5], pull], 1)
    changes = []
    for sigma in WINDOWS:
        matrix, step, smooth = blur(stacked, sigma).split([3, 2, 2], 1)
        changes += [_solve(matrix, step), _solve(matrix, smooth) - field]
    return torch.stack(changes, 1)


def _solve(matrix: Tensor, vector: Tensor) -> Tensor:
    (xx, yy, xy), (x, y) = matrix.unbind(1), vector.unbind(1)
    xx, yy = xx + _DAMPING, yy + _DAMPING
    return torch.stack([yy * x - xy * y, xx * y - xy * x], 1) / (xx * yy - xy * xy)[:, None]
