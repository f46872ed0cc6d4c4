"""Registering a slice with a network."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ...errors import RegistrationError
from ..folding import unfold
from ..problem import Problem
from . import weights
from .devices import running_on
from .grids import PIXEL_MM, centred, resize, to_working_grid, warp
from .network import Network


def register_slice(network: str, problem: Problem) -> NDArray[np.float32]:
    model = weights.load(network, problem.settings.weights)
    with running_on(problem.settings.device) as device:
        return predict(model.to(device), problem)


@torch.inference_mode()
def predict(model: Network, problem: Problem) -> NDArray[np.float32]:
    """The (2, frames, Y, X) field in mm, on whichever device holds the model."""
    frames, stretch = to_working_grid(torch.tensor(problem.frames)[:, None], problem.spacing_mm)
    coarse = _in_passes(model, frames.to(next(model.parameters()).device)).cpu()
    if not coarse.isfinite().all():
        raise RegistrationError("the network's field is not finite; use other weights")
    field = resize((coarse * stretch).transpose(0, 1).contiguous(), problem.frames.shape)
    return unfold(field.numpy(), problem.spacing_mm)


def _in_passes(model: Network, frames: Tensor) -> Tensor:
    """Each further pass sees the frames as corrected so far, and so a sharper template."""
    count = len(frames)
    field = model(frames, count)[0]
    for _ in range(model.design.passes - 1):
        corrected = warp(frames, resize(field, frames.shape), PIXEL_MM, "bicubic").relu()
        change = model(corrected, count)[0]
        field = centred(change + warp(field, change, 2 * PIXEL_MM), count)
    return field
