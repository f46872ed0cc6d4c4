"""Momentum whose step is orthogonalised (Muon; Jordan et al., 2024), for convolutions' kernels."""

from collections.abc import Iterable

import torch
from torch import Tensor

_MOMENTUM, _DECAY = 0.95, 0.03
_NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)


class Muon:
    """PyTorch's own takes only matrices. `rate` is a tensor, which a CUDA graph can follow."""

    def __init__(self, kernels: Iterable[Tensor], rate: Tensor) -> None:
        self.rate = rate
        self.momenta = [(kernel, torch.zeros_like(kernel)) for kernel in kernels]

    @torch.no_grad()
    def step(self) -> None:
        for kernel, momentum in self.momenta:
            assert kernel.grad is not None
            momentum.lerp_(kernel.grad, 1 - _MOMENTUM)
            step = _orthogonalised(kernel.grad.lerp(momentum, _MOMENTUM).flatten(1))
            # Of about AdamW's size, so that both take the same rate.
            step = step.float().view(kernel.shape) * (0.2 * step.shape[1] ** 0.5)
            kernel.sub_(self.rate * step.add_(kernel, alpha=_DECAY))


def _orthogonalised(matrix: Tensor) -> Tensor:
    a, b, c = _NEWTON_SCHULZ
    x = (matrix / (matrix.norm() + 1e-12)).bfloat16()
    for _ in range(5):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x
