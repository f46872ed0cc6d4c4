"""The default registration on a wide, seeded set of simulated series.

Reports the motion left in the wall, and how much of a 5 mm lesion's T1 contrast survives.
"""

import argparse

import numpy as np

import t1reg_classic as t1
from t1reg_classic.analysis.measures import residual_mm
from t1reg_classic.simulate import Lesion, Tissue, random_case, simulate

BANDS_MM = {"still": (0, 0.05), "slight": (0.05, 1), "moderate": (1, 4), "large": (4, np.inf)}


def lesion_contrasts(series, truth, motion):
    """The lesion's T1 contrast after `motion`, and after the true motion to the same place."""
    seen = truth.forward.then(motion).displacement_mm.mean(axis=3, keepdims=True)
    place = t1.Motion(seen, series.geometry)
    tissues = place.warp_labels(truth.tissues[..., None])[..., 0]
    contrasts = []
    for correction in (motion, truth.motion.then(place)):
        t1_ms = t1.fit(correction.apply(series)).t1_ms
        lesion, wall = (t1_ms[tissues == tissue] for tissue in (Tissue.LESION, Tissue.MYOCARDIUM))
        contrasts.append(np.nanmedian(lesion) - np.nanmedian(wall))
    return contrasts


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=5000, help="the first seed")
    parser.add_argument("--count", type=int, default=300)
    args = parser.parse_args()

    rows = []
    for seed in range(args.first, args.first + args.count):
        lesion = Lesion(5, angle_deg=seed * 137.5 % 360)
        series, truth = simulate(seed, random_case(seed, lesion=lesion))
        motion, wall = t1.register(series), truth.labels == 2
        before, after = (
            residual_mm(each, truth.forward, wall) for each in (t1.Motion.zero(series), motion)
        )
        rows.append(
            (before, after, *lesion_contrasts(series, truth, motion), motion.jacobian().min())
        )
    before, after, kept_ms, true_ms, area = np.transpose(rows)
    share = kept_ms / true_ms

    print("| Motion before, mm | Series | Mean before | Mean after | 95th percentile | Worst |")
    print("|---|---|---|---|---|---|")
    for name, (low, high) in BANDS_MM.items():
        band = (before >= low) & (before < high)
        if band.any():
            figures = (
                before[band].mean(),
                after[band].mean(),
                *np.percentile(after[band], [95, 100]),
            )
            print(
                f"| {name}, from {low} | {band.sum()} |", *(f"{value:.2f} |" for value in figures)
            )
    print(f"\nThe most that any series got worse: {(after - before).max():.2f} mm")
    print(f"Smallest Jacobian: {area.min():.2f}")
    print(
        f"Lesion contrast kept: {kept_ms @ np.sign(true_ms) / np.abs(true_ms).sum():.0%} in all, "
        f"median {np.median(share):.0%}, at least 90% in {np.mean(share >= 0.9):.0%} of series"
    )


if __name__ == "__main__":
    main()
