"""Simulated native and post-contrast pairs, stored in any flip and rotation, and their errors."""

from dataclasses import replace

import numpy as np

import t1reg_classic as t1
from t1reg_classic.heart.aha import SEGMENTS
from t1reg_classic.simulate import Case, Lesion, simulate


def storage(way, shape):
    """The matrix from voxels stored in one of eight ways to the original voxels."""
    matrix = np.eye(4)
    for axis in (0, 1):
        if way >> axis & 1:
            matrix[axis, [axis, 3]] = -1, shape[axis] - 1
    return matrix[:, [1, 0, 2, 3]] if way & 4 else matrix


def stored(array, way):
    array = np.flip(array, [axis for axis in (0, 1) if way >> axis & 1])
    return array.swapaxes(0, 1) if way & 4 else array


def stored_series(series, way):
    frames = stored(series.frames, way)
    affine = series.geometry.affine @ storage(way, series.geometry.shape)
    return replace(series, frames=frames, geometry=t1.Geometry(frames.shape[:3], affine))


def outline_of(truth, way=0, **changes):
    to_stored = np.linalg.inv(storage(way, truth.labels.shape))
    anterior, inferior = truth.insertions @ to_stored[:2, :2].T + to_stored[:2, 3]
    labels = stored(truth.labels, way)
    return t1.Outline(labels, tuple(anterior), tuple(inferior), truth.case.level, **changes)


def draw_pair(seed, **fixed):
    """A case with a lesion that fills most of one segment, its post-contrast case, that segment."""
    rng = np.random.default_rng([seed, 99])
    level = fixed.get("level", str(rng.choice(list(SEGMENTS))))
    numbers = list(SEGMENTS[level])
    place = int(rng.integers(len(numbers)))
    angle_deg = 60 + 90 * place if level == "apical" else 30 + 60 * place
    drawn = {
        "level": level,
        "lesion": Lesion(diameter_mm=24, angle_deg=angle_deg),
        "rotation_deg": rng.uniform(0, 360),
        "mirrored": rng.random() < 0.5,
        "off_centre_mm": tuple(rng.uniform(-25, 25, 2)),
        "breathing_mm": rng.uniform(3, 15),
    }
    native = Case(**(drawn | fixed))
    offset_mm = rng.choice([-1, 1]) * rng.uniform(4, 10)
    return native, replace(native, post_contrast=True, hold_offset_mm=offset_mm), numbers[place]


def pair_errors(seed, way, folder, true_motion=False, **fixed):
    """A moving pair against the same pair without motion: its segments' worst errors.

    With `true_motion` the simulator's own motion corrects each series, which shows what noise and
    resampling alone cost.
    """
    native, post, lesion = draw_pair(seed, **fixed)
    before, after = simulate(seed, native), simulate(seed, post)
    unmoved = simulate(seed, post, hold_offset_mm=0).truth.still

    def table(pair, ways, method, out):
        options = t1.Options(method, report=False)
        results = [
            t1.process(stored_series(series, how), out, options).result
            for series, how in zip(pair, ways, strict=True)
        ]
        outline = outline_of(before.truth, ways[0])
        rows = t1.ecv(*results, outline, native.haematocrit).table.rows
        keys = ("t1_native_median_ms", "t1_post_median_ms", "ecv_median_pct")
        return {row["segment"]: [row[key] for key in keys] for row in rows if row["segment"]}

    pair = [
        truth.motion.apply(series) if true_motion else series for series, truth in (before, after)
    ]
    method = None if true_motion else "momind-opt"
    moving = table(pair, (way, (way + seed) % 8), method, folder / "moving")
    still = table((before.truth.still, unmoved), (0, 0), None, folder / "still")
    found, wanted = (np.array(list(values.values())) for values in (moving, still))
    native_pct, post_pct, _ = 100 * np.abs(found / wanted - 1).T
    return {
        "native_t1_pct": native_pct,
        "post_t1_pct": post_pct,
        "ecv_points": np.abs(found - wanted)[:, 2],
        "lesion": np.array([number == lesion for number in moving]),
        "lesion_found": all(list(moving)[found[:, k].argmax()] == lesion for k in (0, 2)),
    }


def fitted_with_truth(simulation, out):
    """The result of a fit, with the true contours in place of those found."""
    series, truth = simulation
    heart = t1.Heart.from_labels(truth.labels[:, :, 0], truth.insertions, truth.case.level)
    return t1.process(series, out, t1.Options(None, report=False)).result.with_changes(
        hearts=[heart]
    )
