"""Yue 2025's Tables 2 and 3 on the published U-Net: the similarity, and pre-deformation.

    python benchmarks/network_ablations.py RUNS [--steps 3000] [--rows NAME...] [--yardstick DIR]

Each row trains from scratch into RUNS/NAME, as the shipped U-Net did, unless its weights are there.
It is scored on other simulated subjects: the myocardium's T1 SD, the spread of the two RV insertion
points, and the true error. With the yardstick, its `known` set gives the T1 SD and the error too.
"""

import argparse
from functools import partial
from pathlib import Path

import numpy as np
from network_accuracy import yardstick_means

import t1reg_classic as t1
from t1reg_classic.analysis.measures import Reference, measure
from t1reg_classic.registration import Settings
from t1reg_classic.simulate import random_case, simulate
from t1reg_classic.training.motion.launch import train_network

RECIPE = {"crop": 64, "optimiser": "muon", "learning_rate": 0.002, "smoothness": 0.4}
ROWS = {
    "momind": {},
    "mind": {"loss": "mind"},
    "nmi": {"loss": "nmi"},
    "lncc": {"loss": "lncc"},
    "momind-without": {"predeform": False},
    "lncc-without": {"loss": "lncc", "predeform": False},
}
SIMULATED = ("t1_sd_ms", "anterior_spread_mm", "inferior_spread_mm", "residual_mm")
KNOWN = ("t1_sd_ms", "residual_mm")


def score(series, truth, motion):
    points = truth.frame_insertions
    landmarks = {("anterior", 0): points[:, 0], ("inferior", 0): points[:, 1]}
    reference = Reference(truth.frame_labels, landmarks, truth.forward)
    figures = measure(motion, t1.fit(motion.apply(series)), reference)
    return [figures[name] for name in SIMULATED]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("runs", type=Path)
    parser.add_argument("--yardstick", type=Path)
    for name, default in (("steps", 3000), ("subjects", 120), ("cases", 12)):
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=ROWS)
    arguments = parser.parse_args()
    size = {"shape": (128, 128), "spacing_mm": 1.8}
    cases = [
        simulate(number, random_case(number, varied=True, breathing_mm=depth, **size))
        for number, depth in enumerate(np.linspace(2, 16, arguments.cases))
    ]

    def report(name, correct):
        means = list(np.mean([score(*case, correct(case.series)) for case in cases], axis=0))
        if arguments.yardstick:
            means += yardstick_means(arguments.yardstick, "known", KNOWN, correct)
        print(f"| {name} |", *(f"{mean:.2f} |" for mean in means), flush=True)

    print("| |", *(f"{name} |" for name in SIMULATED + KNOWN * bool(arguments.yardstick)))
    report("No correction", t1.Motion.zero)
    for name in arguments.rows:
        out, steps = arguments.runs / name, arguments.steps
        if not (out / "weights.safetensors").exists():
            plan = {"steps": steps, "validate_every": steps, **RECIPE, **ROWS[name]}
            train_network(out=out, simulate=arguments.subjects, plain=True, **plan)
        report(name, partial(t1.register, method="unet", settings=Settings(weights=out)))


if __name__ == "__main__":
    main()
