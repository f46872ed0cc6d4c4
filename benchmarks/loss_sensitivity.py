"""The appendix of Yue 2025: how each loss answers to contrast, against deformation.

    python benchmarks/loss_sensitivity.py [--subjects 4] [-o loss_sensitivity.png]

A frame x is compared with x^c or (1 - x)^c, pre-deformed by up to d pixels in 448. The table gives
the mean angle between a map's gradient and the deformation axis, with both axes scaled to the same
length: 0 degrees is blind to contrast, and 90 is blind to deformation.
"""

import argparse

import numpy as np
from matplotlib.figure import Figure
from torch.nn import functional as F

from t1reg_classic.registration.networks import grids
from t1reg_classic.registration.networks.descriptor import describe
from t1reg_classic.training.motion import examples, losses
from t1reg_classic.training.motion.batches import predeformation

REACHES = np.linspace(0, 20, 5)
POWERS = np.geomspace(0.5, 2, 5)
CONTRASTS = {"Gamma": lambda x, c: x**c, "Inversion": lambda x, c: (1 - x) ** c}


def ssim(first, second):
    """One minus SSIM, with Wang 2004's Gaussian window and constants."""
    products = (first, second, first * first, second * second, first * second)
    a, b, aa, bb, ab = (grids.blur(image, 1.5) for image in products)
    brightness = (2 * a * b + 0.01**2) / (a * a + b * b + 0.01**2)
    structure = (2 * (ab - a * b) + 0.03**2) / (aa - a * a + bb - b * b + 0.03**2)
    return 1 - (brightness * structure).mean()


LOSSES = {
    "MSE": F.mse_loss,
    "LNCC": losses.lncc,
    "NMI": losses.nmi,
    "SSIM": ssim,
    "MIND": lambda a, b: F.l1_loss(describe(a, modified=False), describe(b, modified=False)),
    "mo-MIND": lambda a, b: F.l1_loss(describe(a), describe(b)),
}


def loss_maps(example, rng):
    """(contrast, loss, power, reach) for one subject's frames."""
    frames = grids.normalise(example.frames).clamp(max=1)
    points = grids.positions(frames)
    field = predeformation(rng, points, example.heart, len(frames)) / 20
    maps = np.empty((len(CONTRASTS), len(LOSSES), POWERS.size, REACHES.size))
    for column, reach in enumerate(REACHES):
        moved = grids.sample(frames, points + reach * field, "bicubic").clamp(0, 1)
        for kind, change in enumerate(CONTRASTS.values()):
            for row, power in enumerate(POWERS):
                other = change(moved, power)
                maps[kind, :, row, column] = [loss(frames, other) for loss in LOSSES.values()]
    return maps


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--subjects", type=int, default=4)
    parser.add_argument("-o", "--out", default="loss_sensitivity.png")
    arguments = parser.parse_args()
    rng = np.random.default_rng(0)
    subjects = map(examples.simulated, range(arguments.subjects))
    maps = np.mean([loss_maps(example, rng) for example in subjects], axis=0)
    with_power, with_reach = np.gradient(maps, axis=(2, 3))
    angles = np.arctan2(with_power, with_reach)

    figure = Figure((12, 4.4), layout="constrained")
    panels = figure.subplots(*maps.shape[:2], sharex=True, sharey=True)
    print("| |", *(f"{name} |" for name in LOSSES))
    for row, contrast in enumerate(CONTRASTS):
        degrees = np.degrees(np.abs(angles[row])).mean(axis=(1, 2))
        print(f"| {contrast} |", *(f"{angle:.0f} |" for angle in degrees))
        for column, name in enumerate(LOSSES):
            axes, angle = panels[row, column], angles[row, column]
            axes.imshow(maps[row, column], cmap="gray", origin="lower")
            axes.quiver(
                np.cos(angle), np.sin(angle), color="red", pivot="mid", scale=8, width=0.015
            )
            axes.set_xticks(range(REACHES.size), [f"{reach:g}" for reach in REACHES])
            axes.set_yticks(range(POWERS.size), [f"{power:.1f}" for power in POWERS])
            axes.set(
                title=name, xlabel="Deformation d" * row, ylabel=f"{contrast} c" * (not column)
            )
    figure.savefig(arguments.out, dpi=80)


if __name__ == "__main__":
    main()
