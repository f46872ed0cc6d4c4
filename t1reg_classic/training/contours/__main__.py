"""One round of the shipped weights' training: `python -m t1reg_classic.training.contours`."""

import logging
import multiprocessing
import os
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import chain, compress, count
from pathlib import Path

import click
import numpy as np

from ...contours import MYOCARDIUM
from ...threads import set_threads
from .examples import FIRST_SEED, Labelled, simulated
from .sunnybrook import model_labelled, read_subjects, repainted

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


@click.command()
@click.argument("sunnybrook", type=_FILE)
@click.option("-o", "--out", type=click.Path(path_type=Path), required=True, help="An ONNX file.")
@click.option("--start", type=_FILE, help="The last round's weights, which also label SUNNYBROOK.")
@click.option("--steps", default=100_000, show_default=True)
@click.option("--seconds", default=np.inf, help="End by then, in fewer steps if need be.")
@click.option("--rate", default=3e-3, show_default=True)
@click.option("--real-share", default=0.25, show_default=True, help="Of the examples.")
@click.option("--seed", default=0, show_default=True)
@click.option("--batch", default=128, show_default=True)
@click.option("--bank", default=80_000, show_default=True, help="Examples kept, of 0.6 MB each.")
@click.option("--fresh", default=32, show_default=True, help="New examples a step, at most.")
@click.option("--device", default="cuda", show_default=True)
def main(
    sunnybrook: Path,
    out: Path,
    start: Path | None,
    steps: int,
    seconds: float,
    rate: float,
    real_share: float,
    seed: int,
    batch: int,
    bank: int,
    fresh: int,
    device: str,
) -> None:
    """Train the contour network on the simulator and on SUNNYBROOK, an .npz file of its slices."""
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")
    set_threads(1)
    workers = max((os.cpu_count() or 1) - 1, 1)
    with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn")) as pool:
        drawn = read_subjects(sunnybrook).values()
        subjects = iter(drawn)
        if start:
            subjects = pool.map(partial(model_labelled, weights=start), subjects)
        # Only now, so that the workers need not import PyTorch.
        import torch

        from . import network
        from .loop import Recipe, train

        real = list(chain.from_iterable(subjects))
        logging.info(
            "%d real slices are model-labelled", sum(s.insertions is not None for s in real)
        )
        # The few slices with the experts' own wall are worth three of the others.
        walls = [(one.labels == MYOCARDIUM).any() for one in chain.from_iterable(drawn)]
        real += 2 * list(compress(real, walls))
        torch.manual_seed(seed)
        model = network.load(start) if start else network.Network()
        recipe = Recipe(seconds, steps, rate, batch, bank, fresh, device)
        steps = train(model, _tasks(real, real_share, seed), pool, recipe)
        network.save(model, out, f"{steps} steps of {recipe}, real share {real_share}, seed {seed}")


def _tasks(real: list[Labelled], real_share: float, seed: int) -> Iterator[partial]:
    rng = np.random.default_rng(seed)
    for number in count(FIRST_SEED + seed * 10**7):
        if rng.random() < real_share:
            yield partial(repainted, real[rng.integers(len(real))], number)
        else:
            yield partial(simulated, number)


if __name__ == "__main__":
    main()
