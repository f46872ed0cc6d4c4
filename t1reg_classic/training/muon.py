"""The Muon optimiser (Jordan et al., 2024). PyTorch's own takes no convolutions."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor


class Muon(torch.optim.Optimizer):
    """Momentum, made orthogonal for each hidden convolution, and scaled as by Adam for the rest."""

    def __init__(self, parameters: Iterable[Tensor], rate: Tensor, decay: float = 0.0) -> None:
        """`rate` is a tensor, which a CUDA graph can follow."""
        super().__init__(parameters, {"lr": rate, "decay": decay})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        (group,) = self.param_groups
        for parameter in group["params"]:
            gradient, state = parameter.grad, self.state[parameter]
            if not state:
                state.update(mean=torch.zeros_like(gradient), square=torch.zeros_like(gradient))
            mean = state["mean"].lerp_(gradient, 0.05)
            if parameter.ndim == 4 and min(parameter.shape[:2]) > 2:
                update = orthogonalised(gradient.lerp(mean, 0.95).flatten(1)).reshape_as(mean)
            else:
                update = mean / (state["square"].lerp_(gradient.square(), 0.01).sqrt() + 1e-8)
            parameter.sub_(group["lr"] * (update + group["decay"] * parameter))


def orthogonalised(matrix: Tensor) -> Tensor:
    """With its singular values nearly equal, and entries of about 0.2, as in a step of Adam."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalised(matrix.T).T
    x = matrix / (matrix.norm() + 1e-12)
    x = x.bfloat16() if x.is_cuda else x  # many processors are slow in bfloat16
    for _ in range(5):  # Newton-Schulz iterations
        gram = x @ x.T
        x = x.addmm(gram.addmm(gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return 0.2 * x.shape[1] ** 0.5 * x.float()
