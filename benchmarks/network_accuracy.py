"""The shipped networks on the yardstick's real series, also with one pass and with no weights.

python benchmarks/network_accuracy.py ../shared/yardstick
"""

import argparse
import runpy
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

import t1reg_classic as t1
from t1reg_classic.registration import Settings
from t1reg_classic.registration.networks import NETWORKS, PAPER, weights

FIGURES = {
    "known": ("residual_mm", "t1_sd_ms", "t1_bias_pct"),
    "still": ("residual_mm", "t1_bias_pct"),
    "stone": ("dice", "folded_pct"),
}


def yardstick_means(yardstick, cases, names, correct):
    """The yardstick's own figures for a function from a series to a motion."""
    scorer, rows = runpy.run_path(str(yardstick / "score.py")), []
    for folder in sorted((yardstick / "cases" / cases).iterdir()):
        case = scorer["read_case"](folder)
        field_mm = correct(*t1.read(folder / "series")).displacement_mm[:, :, 0]
        figures = scorer["score"](case, field_mm.transpose(2, 3, 0, 1) / case.pixel_mm)
        rows.append([figures[name] for name in names])
    return list(np.mean(rows, axis=0))


def variants():
    for network in NETWORKS:
        paper, hybrid = weights.load(network, PAPER), weights.load(network)
        yield f"{network}, paper", paper.design, paper.state_dict()
        if paper.design.passes > 1:
            yield "the same, one pass", replace(paper.design, passes=1), paper.state_dict()
        yield f"{network}, hybrid", hybrid.design, hybrid.state_dict()
    zeros = {name: 0 * values for name, values in hybrid.state_dict().items()}
    yield "either hybrid, zero weights", hybrid.design, zeros


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("yardstick", type=Path)
    yardstick = parser.parse_args().yardstick

    def report(name, correct):
        rows = [yardstick_means(yardstick, *figures, correct) for figures in FIGURES.items()]
        print(f"| {name} |", *(f"{mean:.3f} |" for row in rows for mean in row), flush=True)

    print("| |", *(f"{cases} {name} |" for cases, names in FIGURES.items() for name in names))
    report("No correction", t1.Motion.zero)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "variant.safetensors")
        for name, design, state in variants():
            weights.write(path, state, design, {})
            settings = Settings(weights=path)
            report(name, partial(t1.register, method=design.network, settings=settings))


if __name__ == "__main__":
    main()
