"""Registering a slice with one pass of a network."""

import numpy as np
import torch
from numpy.typing import NDArray

from ...errors import InputError, RegistrationError
from ...threads import thread_count
from ..folding import unfold
from ..problem import Problem
from . import weights
from .grids import resize, to_working_grid
from .hybrids import Network


def prepare_device(name: str) -> torch.device:
    """The device that `auto`, `cpu` or `cuda` means here. PyTorch takes on our thread bound."""
    torch.set_num_threads(thread_count())
    if name != "cpu" and torch.cuda.is_available():
        return torch.device("cuda")
    if name == "cuda":
        raise InputError(
            "PyTorch finds no CUDA device; use --device cpu, or install a CUDA build of PyTorch"
        )
    return torch.device("cpu")


def register_slice(network: str, problem: Problem) -> NDArray[np.float32]:
    device = prepare_device(problem.settings.device)
    try:
        return predict(weights.load(network, problem.settings.weights).to(device), problem)
    except torch.OutOfMemoryError as error:
        raise RegistrationError("the GPU is out of memory; use --device cpu") from error


@torch.inference_mode()
def predict(model: Network, problem: Problem) -> NDArray[np.float32]:
    """The (2, frames, Y, X) field in mm, on whichever device holds the model."""
    frames, stretch = to_working_grid(torch.tensor(problem.frames)[:, None], problem.spacing_mm)
    coarse = model(frames.to(next(model.parameters()).device), len(frames))[0].cpu()
    if not coarse.isfinite().all():
        raise RegistrationError("the network's field is not finite; use other weights")
    field = resize((coarse * stretch).transpose(0, 1).contiguous(), problem.frames.shape)
    return unfold(field.numpy(), problem.spacing_mm)
