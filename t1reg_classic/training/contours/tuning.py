"""Fine-tuning the contour network on a user's own labels."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import chain, count
from pathlib import Path

import numpy as np

from ...contours import BLOOD, MYOCARDIUM, RIGHT_VENTRICLE, Heart
from ...decisions import reviewed
from ...errors import InputError
from ...heart.finding import SHIPPED, open_network
from ...heart.patches import Array
from ...io.formats.masks import read_mask
from ...io.results import RECORD, Result, open_result
from ...io.results.staging import output
from ...registration.networks import require_extra
from .examples import FIRST_SEED, OUTSIDE_WALL, Example, Labelled, dice, simulated

# Simulated examples in between keep the network from forgetting other hearts, and other organs.
_OWN_SHARE = 0.7
_HELD_OUT_EVERY = 5
_MOST_SLICES = 2000


@dataclass(frozen=True)
class Tuned:
    """The new weights, and the mean wall Dice on the slices that were held out, if any were."""

    weights: Path
    trained_slices: int
    held_out_slices: int
    dice_before: float | None
    dice_after: float | None

    def __str__(self) -> str:
        text = f"Trained on {self.trained_slices} slice(s), and wrote {self.weights}."
        if not self.held_out_slices:
            return f"{text} With fewer than {_HELD_OUT_EVERY} labelled results, none is held out."
        return (
            f"{text} On {self.held_out_slices} held out, the wall's Dice went from "
            f"{self.dice_before:.3f} to {self.dice_after:.3f}."
        )


def fine_tune(
    results: Path | str,
    out: Path | str,
    *,
    labels: Path | str | None = None,
    weights: Path | str | None = None,
    steps: int = 500,
    learning_rate: float = 1e-4,
    seed: int = 0,
    device: str = "auto",
    overwrite: bool = False,
    advance: Callable[[int], object] = lambda steps: None,
) -> Tuned:
    """Train on the slices that a reader drew or accepted in review, and on any `labels`.

    Args:
        results: A result, a folder of them, or a cohort.
        out: A folder, which gets contours.onnx.
        labels: A folder with NAME.nii.gz or NAME/labels.nii.gz for results of that name. In them,
            1 is the left ventricle's blood, 2 the whole wall and 3, if drawn, the right ventricle.
        weights: To start from, in place of the shipped ones.
    """
    require_extra("onnx")
    import torch

    from ...registration.networks.devices import running_on
    from . import network
    from .loop import Recipe, train

    if not (steps >= 1 and 0 < learning_rate <= 0.01):
        raise InputError("`steps=` must be at least 1, and `learning_rate=` from 0 to 0.01")
    start, target = Path(weights or SHIPPED), Path(out) / SHIPPED.name
    open_network(start)
    with output(target, overwrite, [start]) as work, running_on(device) as chosen:
        groups = labelled_slices(Path(results), None if labels is None else Path(labels))
        held_out = list(chain(*groups[_HELD_OUT_EVERY - 1 :: _HELD_OUT_EVERY]))
        del groups[_HELD_OUT_EVERY - 1 :: _HELD_OUT_EVERY]
        own = list(chain(*groups))
        torch.manual_seed(seed)
        model = network.load(start)
        recipe = Recipe(
            np.inf,
            steps,
            learning_rate,
            batch=8,
            bank=512,
            fresh=2,
            device=str(chosen),
            fine_tuning=True,
        )
        with ThreadPoolExecutor(1) as pool:
            train(model, _tasks(own, seed), pool, recipe, advance)
        network.save(model, work, f"fine-tuned on {len(own)} slices by {recipe}, seed {seed}")
        before, after = (_wall_dice(held_out, file) for file in (start, work))
    return Tuned(target, len(own), len(held_out), before, after)


def labelled_slices(results: Path, labels: Path | None) -> list[list[Labelled]]:
    """The slices that have labels, by result."""
    if labels is not None and not labels.is_dir():
        raise InputError(f"{labels}: no such folder of labels")
    records = chain(results.glob(RECORD), sorted(results.glob(f"[!.]*/{RECORD}")))
    groups, total = [], 0
    for record in records:
        if group := list(_slices_of(open_result(record.parent), labels)):
            groups.append(group)
        if (total := total + len(group)) > _MOST_SLICES:
            raise InputError(f"{results}: over the limit of {_MOST_SLICES} labelled slices")
    if not groups:
        raise InputError(
            f"{results}: no result in it has labels; draw or accept contours in review, or give "
            "`labels=`, a folder with NAME.nii.gz for each result of that name"
        )
    return groups


def _slices_of(automatic: Result, folder: Path | None) -> Iterator[Labelled]:
    review = reviewed(automatic)
    result, standing = review.result, review.standing
    mask = None if folder is None else _mask_of(result, folder)
    for index, heart in enumerate(result.hearts):
        insertions = None
        if index in standing.rejected:
            continue
        if mask is not None and mask[:, :, index].any():
            labels = mask[:, :, index].astype(np.uint8)
        elif index in standing.hearts or index in standing.accepted:
            labels, insertions = _labels_of(heart, result.geometry.shape)
        else:
            continue
        if labels.any() and not (labels == RIGHT_VENTRICLE).any():
            labels[labels == 0] = OUTSIDE_WALL
        series = result.corrected
        times_ms = None if series.times_ms is None else series.times_ms[index]
        frames = series.frames[:, :, index].copy()
        yield Labelled(frames, times_ms, series.geometry.spacing_mm, labels, insertions)


def _labels_of(heart: Heart | None, shape: tuple[int, ...]) -> tuple[Array, Array | None]:
    if heart is None:
        return np.zeros(shape[:2], np.uint8), None
    return heart.labels(shape), np.array([heart.rv_anterior, heart.rv_inferior])


def _mask_of(result: Result, folder: Path) -> Array | None:
    names = (f"{result.name}.nii.gz", f"{result.name}.nii", f"{result.name}/labels.nii.gz")
    file = next((folder / name for name in names if (folder / name).is_file()), None)
    if file is None:
        return None
    from scipy.ndimage import binary_fill_holes

    mask = read_mask(file, result.geometry)
    for labels in np.moveaxis(mask, 2, 0):
        wall, blood = labels == MYOCARDIUM, labels == BLOOD
        fits = dice(binary_fill_holes(wall) & ~wall, blood) > 0.8
        if labels.any() and (labels.max() > RIGHT_VENTRICLE or not fits):
            raise InputError(
                f"{file}: in each labelled slice, 2 must be a closed wall around the left "
                "ventricle's blood, 1, and the only other label may be the right ventricle, 3"
            )
    return mask


def _tasks(own: list[Labelled], seed: int) -> Iterator[Callable[[], Example]]:
    rng = np.random.default_rng(seed)
    for number in count(FIRST_SEED + seed * 10**7):
        make = own[rng.integers(len(own))].example if rng.random() < _OWN_SHARE else simulated
        yield partial(make, number)


def _wall_dice(slices: list[Labelled], weights: Path) -> float | None:
    found = (_labels_of(one.found(weights), one.labels.shape)[0] for one in slices)
    pairs = zip(found, slices, strict=True)
    overlaps = [dice(labels == MYOCARDIUM, one.labels == MYOCARDIUM) for labels, one in pairs]
    return float(np.mean(overlaps)) if overlaps else None
