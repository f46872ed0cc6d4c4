"""Labelled slices in the one form that training takes, and those that the simulator gives."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...contours import BLOOD, MYOCARDIUM, RIGHT_VENTRICLE, Heart
from ...heart.finding import find_hearts
from ...heart.patches import Array, Patch, channels_of
from ...scheme import Scheme
from ...series import Series
from ...simulate import Fault, Subject, random_case, simulate

SIDE = 192
# Partial labels, after the four whole ones: where nobody drew the right ventricle, or the wall.
OUTSIDE_WALL, OUTSIDE_CAVITY = 4, 5
# Tests and benchmarks use seeds below this.
FIRST_SEED = 10**9

_VIEWS = {
    Subject.SHORT_AXIS: 0.79,
    Subject.EXCISED: 0.05,
    Subject.LONG_AXIS: 0.09,
    Subject.ABDOMEN: 0.045,
    Subject.PHANTOM: 0.025,
}
_SCHEMES = {"molli": 0.4, "shmolli": 0.07, "sasha": 0.1, "ir": 0.25, "none": 0.18}


class Example(NamedTuple):
    """A slice on a SIDE x SIDE grid.

    Attributes:
        facts: The ventricle's centre (i, j) and radius in pixels, the angles of its anterior and
            inferior insertion points, and its position from base to apex. NaN where unknown.
            A slice with no heart has a decoy's centre and radius.
    """

    channels: Array
    labels: Array
    facts: Array


@dataclass(frozen=True)
class Labelled:
    """(X, Y, frames) with their (X, Y) labels, and any (2, 2) insertion points in voxels."""

    frames: Array
    times_ms: Array | None
    spacing_mm: tuple[float, float]
    labels: Array
    insertions: Array | None = None
    position: float = np.nan

    def found(self, weights: Path) -> Heart | None:
        """What a network finds in the slice."""
        scheme = Scheme.NONE if self.times_ms is None else Scheme.IR
        series = Series.from_array(self.frames, self.times_ms, self.spacing_mm, scheme)
        return find_hearts(series, weights=weights)[0]

    def example(self, seed: int) -> Example:
        """A random square that holds the heart, if there is one, and most of the slice."""
        rng = np.random.default_rng([seed, 1])
        size_mm = np.multiply(self.labels.shape, self.spacing_mm)
        field_mm = size_mm.max() * rng.uniform(0.7, 1) if self.labels.shape != (SIDE, SIDE) else 0
        middle_mm = (size_mm - self.spacing_mm) / 2
        ventricle = np.argwhere(np.isin(self.labels, (BLOOD, MYOCARDIUM))) * self.spacing_mm
        if field_mm and ventricle.size:
            room_mm = np.maximum(size_mm - field_mm, 0) / 2
            middle_mm += np.clip(ventricle.mean(axis=0) - middle_mm, -room_mm, room_mm)
        patch = Patch(complex(*middle_mm), (field_mm or size_mm.max()) / SIDE, SIDE)
        channels = patch.sample(channels_of(self.frames, self.times_ms), self.spacing_mm)
        codes = np.arange(OUTSIDE_CAVITY + 1)[:, None, None]
        shares = patch.sample((self.labels == codes).astype(np.float32), self.spacing_mm)

        centre, radius = SIDE * complex(*rng.normal(0.5, 0.08, 2)), rng.uniform(10, 30)
        angles = np.full(2, np.nan)
        if ventricle.size:
            centre = patch.to_pixels(complex(*ventricle.mean(axis=0)))
            radius = np.sqrt(len(ventricle) * np.prod(self.spacing_mm) / np.pi) / patch.step_mm
            if not (self.labels == MYOCARDIUM).any():
                radius = 1.1 * radius + 6 / patch.step_mm
            if self.insertions is not None:
                points = patch.to_pixels((self.insertions * self.spacing_mm) @ [1, 1j])
                angles = np.angle(points - centre)
        facts = np.array([centre.real, centre.imag, radius, *angles, self.position], np.float32)
        return Example(channels.astype(np.float16), shares.argmax(axis=0).astype(np.uint8), facts)


def dice(first: Array, second: Array) -> float:
    total = first.sum() + second.sum()
    return float(2 * (first & second).sum() / total) if total else 1.0


def simulated(seed: int) -> Example:
    """A still series: mostly of a varied subject, and now and then with no heart."""
    rng = np.random.default_rng([seed, 0, 1])
    view = Subject(str(rng.choice(list(_VIEWS), p=list(_VIEWS.values()))))
    case = random_case(
        seed,
        view=view,
        varied=rng.random() < 0.87,
        scheme=str(rng.choice(list(_SCHEMES), p=list(_SCHEMES.values()))),
        post_contrast=rng.random() < 0.3,
        ecv=rng.uniform(0.2, 0.36) if rng.random() < 0.8 else rng.uniform(0.36, 0.6),
        snr=float(np.exp(rng.uniform(np.log(7), np.log(90)))),
        fault=rng.choice(list(Fault)) if rng.random() < 0.12 else None,
        shape=(SIDE, SIDE),
        spacing_mm=rng.triangular(1.0, 1.35, 2.3),
        off_centre_mm=(rng.normal(0, 14), rng.normal(-8, 14)),
        # Turning and moving the frames is left to `batches`, where it costs less.
        rotation_deg=0,
        breathing_mm=0,
        contraction=0,
    )
    series, truth = simulate(seed, case)
    labels = (truth.labels + RIGHT_VENTRICLE * truth.right_ventricle)[:, :, 0]
    times_ms = None if series.times_ms is None or rng.random() < 0.1 else series.times_ms[0]
    insertions = truth.insertions
    if view == Subject.EXCISED:  # so that the chest decides the side, and doubt is owned up to
        insertions = rng.permutation(insertions)
    frames, spacing_mm = series.frames[:, :, 0], series.geometry.spacing_mm
    return Labelled(frames, times_ms, spacing_mm, labels, insertions, case.place).example(seed)
