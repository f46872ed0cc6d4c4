"""Training for a given time, on examples that are made meanwhile."""

import logging
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from dataclasses import dataclass
from itertools import count, islice

import torch
from torch import Tensor, nn

from ..muon import Muon
from .batches import Bank, loss_terms
from .examples import Example
from .network import Network

logger = logging.getLogger(__name__)

Task = Callable[[], Example]
_WARM_UP = 0.04
_REPORTS = 20


@dataclass(frozen=True)
class Recipe:
    """Training stops after `seconds` or `steps`, whichever comes first.

    Attributes:
        bank: How many examples are kept on the device, at 0.6 MB each.
        fresh: The most new examples that join them after a step.
    """

    seconds: float
    steps: float
    rate: float
    batch: int
    bank: int
    fresh: int
    device: str
    fine_tuning: bool = False


def train(
    network: Network,
    tasks: Iterator[Task],
    pool: Executor,
    recipe: Recipe,
    advance: Callable[[int], object] = lambda steps: None,
) -> int:
    """Returns the number of steps taken."""
    device = torch.device(recipe.device)
    on_gpu = device.type == "cuda"
    pending = deque(pool.submit(task) for task in islice(tasks, 2 * recipe.batch))
    bank = Bank(recipe.bank, device)
    bank.add([pending.popleft().result() for _ in range(recipe.batch)])

    network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    # Fine-tuning keeps the normalisation's statistics, which a few subjects would skew.
    network.train(not recipe.fine_tuning)
    rate = torch.tensor(0.0, device=device)
    kernels = [p for p in network.parameters() if p.ndim == 4 and p is not network.head.weight]
    others = [p for p in network.parameters() if p.ndim < 4 or p is network.head.weight]
    optimisers: tuple[Muon, torch.optim.Adam] = (
        Muon(kernels, rate, decay=0.03),
        torch.optim.Adam(others, rate, (0.9, 0.98), fused=True, capturable=on_gpu),
    )
    total = torch.zeros(4, device=device)

    def step() -> None:
        batch = bank.draw(recipe.batch)
        mixed = not recipe.fine_tuning  # many processors are slow in bfloat16
        with torch.autocast(device.type, torch.bfloat16, enabled=mixed, cache_enabled=False):
            logits = network.logits(batch.frames)
        terms = loss_terms(logits.float().contiguous(), batch)
        network.zero_grad()
        terms.sum().backward()
        nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        for optimiser in optimisers:
            optimiser.step()
        total.add_(terms.detach())

    run = _captured(step) if on_gpu else step
    start, reported, reports = time.monotonic(), 0, 0
    for steps in count(1):
        done = max((steps - 0.5) / recipe.steps, (time.monotonic() - start) / recipe.seconds)
        if done >= 1:
            break
        rate.fill_(recipe.rate * min(done / _WARM_UP, 1, (1 - done) / 0.7))
        run()
        advance(1)
        ready: list[Example] = []
        while pending and pending[0].done() and len(ready) < recipe.fresh:
            ready.append(pending.popleft().result())
        pending.extend(
            map(pool.submit, islice(tasks, recipe.batch - min(len(pending), recipe.batch)))
        )
        if ready:
            bank.add(ready)
        if done * _REPORTS > reports:
            _report(done, steps, int(bank.added), total / (steps - reported))
            reported, reports = steps, reports + 1
            total.zero_()
    for future in pending:
        future.cancel()
    return steps - 1


def _captured(step: Callable[[], None]) -> Callable[[], None]:
    """The step as a CUDA graph: launching its small kernels takes longer than running them."""
    torch.backends.cudnn.benchmark = True
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda.synchronize()
        for _ in range(3):
            step()
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        step()
    return graph.replay


def _report(done: float, steps: int, examples: int, terms: Tensor) -> None:
    losses = "labels {:.4f}, septum {:.4f}, side {:.4f}, level {:.4f}".format(*terms.tolist())
    logger.info("%3.0f%%, step %d, %d examples: %s", 100 * done, steps, examples, losses)
