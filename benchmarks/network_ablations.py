"""Yue 2025's Tables 2 and 3 on the simulator: the U-Net's losses and pre-deformation.

    python benchmarks/network_ablations.py [--steps 100] [--subjects 40] [--cases 8] [--seed 0]

Every row trains from scratch on the same subjects for the same number of steps, and is scored on
other subjects: the myocardium's T1 SD, the spread of the RV insertion points, and the true error.
"""

import argparse
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

import t1reg_classic as t1
from t1reg_classic.analysis.measures import Reference, measure
from t1reg_classic.registration import Settings
from t1reg_classic.registration.networks import NETWORKS, weights
from t1reg_classic.registration.networks import hybrids as networks
from t1reg_classic.registration.networks.design import Design
from t1reg_classic.simulate import random_case, simulate
from t1reg_classic.training.motion import examples
from t1reg_classic.training.motion import loop as training
from t1reg_classic.training.motion.recipe import Recipe

# Each row's changes to the design, and to the recipe.
ROWS = {
    "mo-MIND, other frames": ({}, {}),
    "mo-MIND, other frames, no pre-deformation": ({}, {"predeform": False}),
    "mo-MIND, PCA": ({}, {"template": "pca"}),
    "MIND, PCA": ({}, {"loss": "mind", "template": "pca"}),
    "NMI, PCA": ({}, {"loss": "nmi"}),
    "LNCC, PCA": ({}, {"loss": "lncc"}),
    "LNCC, PCA, no pre-deformation": ({}, {"loss": "lncc", "predeform": False}),
    "Plain, mo-MIND, PCA": ({"plain": True}, {"template": "pca"}),
    "Plain, LNCC, PCA": ({"plain": True}, {"loss": "lncc"}),
    "Plain, LNCC, PCA, no pre-deformation": ({"plain": True}, {"loss": "lncc", "predeform": False}),
}
COLUMNS = ("t1_sd_ms", "anterior_spread_mm", "inferior_spread_mm", "residual_mm")


def score(series, truth, motion):
    points = truth.frame_insertions
    landmarks = {("anterior", 0): points[:, 0], ("inferior", 0): points[:, 1]}
    reference = Reference(truth.frame_labels, landmarks, truth.forward)
    figures = measure(motion, t1.fit(motion.apply(series)), reference)
    return [figures[name] for name in COLUMNS]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    for name, default in (("steps", 100), ("subjects", 40), ("cases", 8), ("seed", 0)):
        parser.add_argument(f"--{name}", type=int, default=default)
    arguments = parser.parse_args()
    steps, seed = arguments.steps, arguments.seed
    pool = [examples.simulated(number, seed) for number in range(arguments.subjects)]
    cases = [
        simulate(number, random_case(number, shape=(128, 128), spacing_mm=1.8, breathing_mm=depth))
        for number, depth in enumerate(np.linspace(2, 24, arguments.cases))
    ]

    def report(name, correct):
        means = np.mean([score(*case, correct(case.series)) for case in cases], axis=0)
        print(f"| {name} | {means[0]:.1f} |", *(f"{mm:.2f} |" for mm in means[1:]), flush=True)

    print("| |", *(f"{name} |" for name in COLUMNS))
    report("No correction", t1.Motion.zero)
    for name, (shape, plan) in {"Untrained": ({}, None), **ROWS}.items():
        model = networks.build(Design(**shape), seed)
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "scored.safetensors")
            if plan is not None:
                recipe = Recipe(steps, seed, validate_every=steps, validation_share=0.04, **plan)
                training.train(model, pool, recipe, Path(folder))
            weights.write(path, model.state_dict(), model.design, {})
            report(name, partial(t1.register, method="unet", settings=Settings(weights=path)))
    for method in NETWORKS:
        report(f"Shipped {method}", partial(t1.register, method=method))


if __name__ == "__main__":
    main()
