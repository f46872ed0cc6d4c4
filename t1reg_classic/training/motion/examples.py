"""Series as training takes them: on the working grid, with what is known of them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from ...errors import InputError
from ...motion import Motion
from ...registration.networks.grids import resize, to_working_grid
from ...registration.problem import magnitudes
from ...series import Series
from ...simulate import random_case, simulate


@dataclass(frozen=True, eq=False)
class Example:
    """One slice.

    Attributes:
        frames: (frames, 1, Y, X) magnitudes, the brightest being 1.
        field_mm: The field that aligns them, on a grid half as fine, if it is known.
        heart: Its centre's x and y, where the image spans -1 to 1, if it is known.
        subject: Examples of one subject stay on one side of the validation split.
    """

    frames: Tensor
    field_mm: Tensor | None
    heart: tuple[float, float] | None
    subject: str

    @classmethod
    def of_slice(
        cls,
        series: Series,
        index: int,
        motion: Motion | None,
        heart: ArrayLike | None,
        subject: str,
    ) -> Example:
        """`heart` is a voxel position."""
        images = torch.from_numpy(magnitudes(series.frames[:, :, index].T))[:, None]
        frames, stretch = to_working_grid(images, series.geometry.spacing_mm)
        field = centre = None
        if motion is not None:
            field = torch.tensor(motion.displacement_mm[:, :, index].transpose(2, 3, 1, 0))
            field = resize(field, (frames.shape[2] // 2, frames.shape[3] // 2), 1.0) / stretch
        if heart is not None:
            x, y = (2 * np.asarray(heart) + 1) / series.geometry.shape[:2] - 1
            centre = float(x), float(y)
        return cls(frames, field, centre, subject)


def simulated(number: int, seed: int = 0) -> Example:
    """A subject from the simulator's whole range. Even numbers hold their breath, odd ones not."""
    seed = (seed + 1) * 1_000_000 + number  # far from the seeds that tests and benchmarks take
    rng = np.random.default_rng([seed, 6])
    breathing_mm = rng.uniform(4, 32) if number % 2 else rng.choice([0, rng.uniform(0.5, 4)])
    case = random_case(
        seed,
        scheme=rng.choice(["molli", "shmolli", "sasha", "ir", "none"], p=[0.4, 0.1, 0.1, 0.3, 0.1]),
        varied=True,
        shape=(160, 160),
        spacing_mm=1.6,
        off_centre_mm=tuple(rng.uniform(-30, 30, 2).tolist()),
        breathing_mm=float(breathing_mm),
        contraction=rng.uniform(0, 0.04) * float(breathing_mm > 0),
    )
    series, truth = simulate(seed, case)
    heart = np.argwhere(truth.labels[..., 0]).mean(axis=0)
    return Example.of_slice(series, 0, truth.motion, heart, f"simulated-{seed}")


def split(
    examples: Sequence[Example], share: float, seed: int
) -> tuple[list[Example], list[Example]]:
    """The examples to train on, and those of a `share` of the subjects to validate on."""
    subjects = sorted({example.subject for example in examples})
    if len(subjects) < 2:
        raise InputError(
            f"training needs 2 subjects or more, to validate on one, not {len(subjects)}; "
            "give a folder that holds a folder for each"
        )
    count = min(max(round(share * len(subjects)), 1), len(subjects) - 1)
    held_out = set(np.random.default_rng([seed, 0]).permutation(subjects)[:count].tolist())
    return (
        [example for example in examples if example.subject not in held_out],
        [example for example in examples if example.subject in held_out],
    )
