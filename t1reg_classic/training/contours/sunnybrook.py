"""Real anatomy: the Sunnybrook Cardiac Data (Radau et al., MIDAS Journal, 2009; CC0).

Its experts drew every cavity and some walls, on cine images. An earlier network labels the rest,
and each image is repainted with the contrasts of a T1 series.
"""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy import ndimage

from ...contours import BLOOD, MYOCARDIUM, RIGHT_VENTRICLE, Heart
from ...heart.patches import Array
from ...simulate import Tissue, random_case
from ...simulate.canvas import smoothstep
from ...simulate.sequences import acquire
from ...simulate.tissues import draw_relaxation
from .examples import OUTSIDE_CAVITY, OUTSIDE_WALL, Example, Labelled, dice

PIXEL_MM = 1.3
_PHASES = 20
_THICKEST_WALL_MM = 24
_LEAST_CAVITY_DICE = 0.75


def read_subjects(path: Path) -> dict[str, list[Labelled]]:
    """The slices of an .npz file of `image`, `label` and `name` (SUBJECT-IM-SERIES-NUMBER)."""
    by_subject = defaultdict(list)
    with np.load(path) as data:
        for image, labels, name in zip(data["image"], data["label"], data["name"], strict=True):
            depth = (int(name.rsplit("-", 1)[1]) - 1) // _PHASES
            by_subject[name.split("-IM-")[0]].append((image, labels, depth))
    subjects = {}
    for name, slices in by_subject.items():
        images, labels, depths = map(np.array, zip(*slices, strict=True))
        positions = (depths - depths.min() + 0.3) / (np.ptp(depths) + 1)
        if np.corrcoef(positions, (labels == BLOOD).sum(axis=(1, 2)))[0, 1] > 0:
            positions = 1 - positions
        subjects[name] = [
            Labelled(image[..., None], None, (PIXEL_MM, PIXEL_MM), _partial(drawn), None, position)
            for image, drawn, position in zip(images, labels, positions, strict=True)
        ]
    return subjects


def _partial(drawn: Array) -> Array:
    labels = np.where(drawn > 0, drawn, OUTSIDE_WALL).astype(np.uint8)
    if not (drawn == MYOCARDIUM).any():
        near = ndimage.distance_transform_edt(drawn == 0, PIXEL_MM) < _THICKEST_WALL_MM
        labels[near & (drawn == 0)] = OUTSIDE_CAVITY
    return labels


def model_labelled(slices: list[Labelled], weights: Path) -> list[Labelled]:
    """One subject's slices, with what a network adds wherever it finds the experts' cavity."""
    hearts = [_found(one, weights) for one in slices]
    # All of a subject's slices face one way, so together they outvote a doubtful one.
    sense = np.sign(sum(_sense(heart) * (0.5 - heart.swap_chance) for heart in hearts if heart))
    completed = []
    for one, heart in zip(slices, hearts, strict=True):
        if heart is not None:
            found = heart.labels(one.labels.shape)
            wall = np.isin(found, (BLOOD, MYOCARDIUM)) | ndimage.binary_dilation(
                one.labels == BLOOD, iterations=2
            )
            labels = np.select(
                [one.labels <= MYOCARDIUM, wall & (one.labels == OUTSIDE_CAVITY)],
                [one.labels, MYOCARDIUM],
                RIGHT_VENTRICLE * (found == RIGHT_VENTRICLE),
            )
            points = np.array([heart.rv_anterior, heart.rv_inferior])
            points = points if _sense(heart) == sense else points[::-1]
            one = replace(one, labels=labels.astype(np.uint8), insertions=points)
        completed.append(one)
    return completed


def _found(one: Labelled, weights: Path) -> Heart | None:
    heart = one.found(weights)
    if heart is None:
        return None
    overlap = dice(heart.labels(one.labels.shape) == BLOOD, one.labels == BLOOD)
    return heart if overlap >= _LEAST_CAVITY_DICE else None


def _sense(heart: Heart) -> float:
    anterior, inferior = (np.array([heart.rv_anterior, heart.rv_inferior]) - heart.centre) @ [1, 1j]
    return float(np.sign((inferior / anterior).imag))


def repainted(one: Labelled, seed: int) -> Example:
    """The cine image times each tissue's recovery, or else as it is but for its grey scale."""
    rng = np.random.default_rng([seed, 0, 2])
    image = one.frames[..., 0].astype(np.float32)
    image /= np.percentile(image[one.labels == BLOOD], 75)
    # In T1 series, blood is hardly brighter than the wall; in cine, three or four times.
    gamma = rng.uniform(0.35, 1)
    floor = 0.12 ** (gamma) * rng.uniform(0, 0.8)
    frames = np.maximum(image**gamma - floor, 0.3 * image)[..., None]
    times_ms = None
    if one.insertions is not None and rng.random() < 0.8:
        scheme = rng.choice(["molli", "molli", "ir", "sasha", "none"])
        case = random_case(seed, varied=True, scheme=scheme)
        acquisition = acquire(rng, case, draw_relaxation(rng, case))
        signals = acquisition.signals.T.astype(np.float32)
        frames = frames * (_tissue_shares(rng, image, one.labels) @ signals)
        times_ms = acquisition.times_ms
    noise = rng.standard_normal((2, *frames.shape), np.float32) * np.exp(rng.uniform(-5, -2.5))
    frames = np.hypot(frames + noise[0], noise[1])
    return replace(one, frames=frames, times_ms=times_ms).example(seed)


def _tissue_shares(rng: np.random.Generator, image: Array, labels: Array) -> Array:
    """A guess at (X, Y, tissues). Brightness draws its borders, lest they give the labels away."""

    def near(mask: Array, reach: float) -> Array:
        return smoothstep(4 * ndimage.gaussian_filter(mask.astype(np.float32), reach) - 0.2)

    def patches() -> Array:
        knots = rng.normal(size=(9, 9)).astype(np.float32)
        return smoothstep(2 * ndimage.zoom(knots, np.divide(image.shape, 9), order=1) + 0.5)

    wall_level = min(np.median(image[labels == MYOCARDIUM]), 0.6)
    image = ndimage.gaussian_filter(image, 0.6)
    bright = np.clip((image - wall_level) / (rng.uniform(0.7, 1) - wall_level), 0, 1)
    pools = near(np.isin(labels, (BLOOD, RIGHT_VENTRICLE)), 1.2)
    heart = near(labels > 0, rng.uniform(1, 3))
    fluid, organ = (1 - pools) * bright * patches() * patches() * rng.random(), patches()
    shares = np.zeros((*image.shape, len(Tissue)), np.float32)
    shares[..., Tissue.BLOOD] = pools * bright
    shares[..., Tissue.FLUID] = fluid
    shares[..., Tissue.FAT] = (1 - pools) * smoothstep(2 * bright - 0.2) * (1 - fluid)
    rest = np.maximum(1 - shares.sum(axis=-1), 0)
    shares[..., Tissue.MYOCARDIUM] = rest * heart
    shares[..., Tissue.LIVER] = rest * (1 - heart) * organ
    shares[..., Tissue.MUSCLE] = rest * (1 - heart) * (1 - organ)
    return shares
