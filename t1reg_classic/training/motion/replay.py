"""A training step as a CUDA graph. It is hundreds of small kernels, which Python starts slowly."""

from collections.abc import Callable

import torch
from torch import Tensor

from .batches import Batch


class Replayed:
    """Calls `step`, which must never wait for the GPU, and records it once per shape of batch."""

    def __init__(self, step: Callable[[Batch], Tensor]) -> None:
        self.step = step
        self.stream = torch.cuda.Stream()
        self.recorded: dict[int, tuple[torch.cuda.CUDAGraph, Batch, Tensor]] = {}

    def __call__(self, batch: Batch) -> Tensor:
        if batch.n_frames not in self.recorded:
            return self._record(batch)
        graph, inputs, loss = self.recorded[batch.n_frames]
        for kept, given in zip(inputs[:-1], batch[:-1], strict=True):
            kept.copy_(given)
        graph.replay()
        return loss.clone()

    def _record(self, batch: Batch) -> Tensor:
        """Recording runs nothing, and can follow only a real step, which sets the libraries up."""
        inputs = Batch._make((*(tensor.clone() for tensor in batch[:-1]), batch.n_frames))
        self.stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self.stream):
            loss = self.step(inputs)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, stream=self.stream):  # this waits for the real step
            self.recorded[batch.n_frames] = graph, inputs, self.step(inputs)
        return loss
