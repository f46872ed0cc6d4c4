"""Choosing between the CPU and a GPU."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import torch
from torch.nn import functional as F

from ...errors import InputError, RegistrationError
from ...threads import thread_count

log = logging.getLogger(__name__)


@contextmanager
def running_on(name: str, remedy: str = 'use `device="cpu"`') -> Iterator[torch.device]:
    """The device that `auto`, `cpu` or `cuda` means here. PyTorch takes on our thread bound.

    Running out of the GPU's memory becomes an error that gives the `remedy`.
    """
    torch.set_num_threads(thread_count())
    try:
        yield choose_device(name)
    except RuntimeError as error:
        # PyTorch has a class for its own allocator's failure only, and not for CUDA's libraries'.
        if not any(sign in str(error) for sign in ("out of memory", "ALLOC_FAILED")):
            raise
        raise RegistrationError(f"the GPU is out of memory; {remedy}") from error


@cache
def choose_device(name: str) -> torch.device:
    if name == "cpu" or (name == "auto" and not torch.cuda.is_available()):
        return torch.device("cpu")
    if not torch.cuda.is_available():
        raise InputError(
            'PyTorch finds no CUDA device; use `device="cpu"`, or install a CUDA build of PyTorch'
        )
    try:
        _try_out(torch.device("cuda"))
    except (RuntimeError, torch.cuda.DeferredCudaCallError) as error:
        problem = "The GPU cannot be used: " + str(error).strip().partition("\n")[0].rstrip(".")
        if name == "cuda":
            raise InputError(f'{problem}; use `device="cpu"`') from error
        log.warning("%s. Running on the CPU.", problem)
        return torch.device("cpu")
    return torch.device("cuda")


def _try_out(device: torch.device) -> None:
    """A GPU that PyTorch lists may be full, locked, or one that its build has no kernels for."""
    ones = torch.ones(1, 1, 3, 3, device=device)
    F.conv2d(ones @ ones, ones).item()
