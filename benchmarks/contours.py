"""How well the heart is found in simulated series, how honest its doubt is, and how long it takes.

python benchmarks/contours.py [--count 300] [--weights FILE] [--timing]
"""

import argparse
import time

import numpy as np

import t1reg_classic as t1
from t1reg_classic.contours import MYOCARDIUM, Heart
from t1reg_classic.heart.finding import find_hearts
from t1reg_classic.simulate import random_case, simulate

STILL = {"breathing_mm": 0, "contraction": 0}


def errors(heart, truth, spacing_mm):
    true = Heart.from_labels(truth.labels[:, :, 0], truth.insertions)
    found, wall = heart.labels(truth.labels.shape), truth.labels[:, :, 0]
    both = ((found == MYOCARDIUM) & (wall == MYOCARDIUM)).sum()
    # The area between two contours, over their length, is their mean distance.
    between = ((found == 1) != (wall == 1)).sum() + ((found % 3 > 0) != (wall > 0)).sum()
    length = sum(
        np.linalg.norm(np.diff([*contour, contour[0]], axis=0), axis=1).sum()
        for contour in (true.endocardium, true.epicardium)
    )
    seen, wanted = (
        (np.array(points) - true.centre) @ [1, 1j]
        for points in ([heart.rv_anterior, heart.rv_inferior], truth.insertions)
    )
    degrees = [np.abs(np.angle(order / wanted, deg=True)).mean() for order in (seen, seen[::-1])]
    return {
        "dice": 2 * both / ((found == MYOCARDIUM).sum() + (wall == MYOCARDIUM).sum()),
        "error_mm": spacing_mm * between / length,
        "insertion_deg": min(degrees),
        "swapped": degrees[1] < degrees[0],
        "level_right": heart.level == truth.case.level,
        "doubt_mm": heart.contour_doubt_mm,
        "swap_chance": heart.swap_chance,
    }


def accuracy(count, weights, **fixed):
    rows = []
    for seed in range(count):
        series, truth = simulate(seed, random_case(seed, **STILL, **fixed))
        if heart := find_hearts(series, weights=weights)[0]:
            rows.append(errors(heart, truth, truth.case.spacing_mm))
    columns = {name: np.array([row[name] for row in rows]) for name in rows[0]}
    means = ", ".join(f"{name} {values.mean():.3f}" for name, values in columns.items())
    print(f"{fixed}: found {len(rows)} of {count}; {means}")
    return columns


def calibration(columns, said, true, edges):
    bins = np.digitize(columns[said], edges)
    for index in np.unique(bins):
        claimed, seen = (columns[name][bins == index] for name in (said, true))
        print(f"  {claimed.size:4} with {said} {claimed.mean():.3f}: {true} {seen.mean():.3f}")


def false_hearts(count, weights):
    for view in ("long-axis", "abdomen", "phantom"):
        cases = (
            random_case(seed, view=view, varied=seed % 4 > 0, **STILL) for seed in range(count)
        )
        series = (simulate(seed, case).series for seed, case in enumerate(cases))
        found = sum(find_hearts(one, weights=weights)[0] is not None for one in series)
        print(f"{view}: a heart in {found} of {count}")


def timing(weights):
    series = simulate(1, scheme="ir", shape=(256, 256), spacing_mm=1.2).series
    corrected = t1.register(series).apply(series)
    jobs = {
        "registering": lambda: t1.register(series),
        "finding": lambda: find_hearts(corrected, weights=weights),
    }
    for name, job in jobs.items():
        seconds = []
        for _ in range(21):
            start = time.perf_counter()
            job()
            seconds.append(time.perf_counter() - start)
        print(f"{name} a slice of 256 x 256 x 11: {1000 * np.median(seconds):.1f} ms")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=300)
    parser.add_argument("--weights")
    parser.add_argument("--timing", action="store_true", help="Measure the time, and nothing else.")
    given = parser.parse_args()
    if given.timing:
        timing(given.weights)
    else:
        accuracy(given.count // 3, given.weights, varied=False)
        varied = accuracy(given.count, given.weights, varied=True)
        calibration(varied, "doubt_mm", "error_mm", [0.4, 0.7, 1, 1.5])
        calibration(varied, "swap_chance", "swapped", [0.02, 0.1])
        false_hearts(given.count // 6, given.weights)
