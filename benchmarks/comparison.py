"""The accuracy of each method, as Markdown tables: one for each SET, or for simulated series.

A SET is a folder of cases. A case holds `series/` (any t1moco input), `labels.nii.gz` (1 blood and
2 wall, on each frame) and, where it is known, `motion.nii.gz` (the field that made the frames).
"""

import argparse
from collections import defaultdict
from pathlib import Path

import nibabel as nib
import numpy as np

import t1reg_classic as t1
from t1reg_classic.analysis.measures import Reference, measure
from t1reg_classic.registration import Settings
from t1reg_classic.simulate import random_case, simulate

METHODS = {
    "none": None,
    "elastix-mi": {"method": "elastix-mi"},
    "elastix-pca": {"method": "elastix-pca"},
    "default": {},
    "pca-template": {"settings": Settings(template="pca")},
    "mind": {"settings": Settings(descriptor="mind")},
    "unet": {"method": "unet"},
    "moconet": {"method": "moconet"},
    "unet-paper": {"method": "unet", "settings": Settings(weights="paper")},
    "moconet-paper": {"method": "moconet", "settings": Settings(weights="paper")},
}
DIGITS = {
    "residual_mm": 2,
    "t1_bias_pct": 1,
    "dice": 3,
    "contour_mm": 2,
    "t1_sd_ms": 0,
    "folded_pct": 2,
}


def stored_cases(folder, most):
    cases = sorted(path.parent for path in folder.glob("*/labels.nii.gz"))
    for index in np.linspace(0, len(cases) - 1, min(most or len(cases), len(cases))).round():
        case = cases[int(index)]
        (series,) = t1.read(case / "series")
        known = case / "motion.nii.gz"
        forward = (
            t1.Motion(nib.load(known).get_fdata(), series.geometry) if known.exists() else None
        )
        yield series, Reference(nib.load(case / "labels.nii.gz").get_fdata(), forward=forward)


def simulated_cases(most):
    for seed in range(8000, 8000 + (most or 20)):
        series, truth = simulate(seed, random_case(seed))
        yield series, Reference(truth.frame_labels, forward=truth.forward)


def t1_bias_pct(series, motion, reference, t1_ms):
    """The wall's median T1 against that of a perfect correction to the same anatomical points."""
    seen = reference.forward.then(motion).displacement_mm.mean(axis=3, keepdims=True)
    perfect = reference.forward.inverse().then(t1.Motion(seen, series.geometry))
    true_ms = measure(motion, t1.fit(perfect.apply(series)), reference)["t1_median_ms"]
    return 100 * abs(t1_ms / true_ms - 1)


def figures_of(series, reference, options):
    motion = t1.Motion.zero(series) if options is None else t1.register(series, **options)
    maps = None if series.times_ms is None else t1.fit(motion.apply(series))
    figures = measure(motion, maps, reference)
    if reference.forward and maps:
        figures["t1_bias_pct"] = t1_bias_pct(series, motion, reference, figures["t1_median_ms"])
    return figures


def print_table(title, cases, methods):
    rows = defaultdict(list)
    for series, reference in cases:
        for name in methods:
            rows[name].append(figures_of(series, reference, METHODS[name]))
    first = rows[methods[0]]
    columns = [column for column in DIGITS if column in first[0]]
    print(f"\n| {title}, {len(first)} series |", *(f"{column} |" for column in columns))
    print("|---" * (len(columns) + 1) + "|")
    for name, figures in rows.items():
        means = (f"{np.mean([row[c] for row in figures]):.{DIGITS[c]}f} |" for c in columns)
        print(f"| {name} |", *means, flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", type=Path, metavar="SET")
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS)[:6])
    parser.add_argument("--most", type=int, help="series from each set, evenly spread")
    args = parser.parse_args()
    for folder in args.sets:
        print_table(folder.name, stored_cases(folder, args.most), args.methods)
    if not args.sets:
        print_table("simulated", simulated_cases(args.most), args.methods)


if __name__ == "__main__":
    main()
