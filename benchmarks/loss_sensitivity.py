"""The appendix of Yue 2025: how each loss answers to contrast, against deformation.

    python benchmarks/loss_sensitivity.py [--subjects 8] [--patch 3] [-o loss_sensitivity.png]

A frame x of 448 x 448 pixels is compared with x^c or (1 - x)^c, pre-deformed by up to d pixels. The
table gives the mean angle between a map's gradient and the deformation axis, with both axes scaled
to the same length: 0 degrees is blind to contrast, and 90 is blind to deformation.
"""

import argparse
from functools import partial

import numpy as np
import torch
from matplotlib.figure import Figure
from torch.nn import functional as F

from t1reg_classic.registration.networks import grids
from t1reg_classic.registration.networks.descriptor import RING, describe
from t1reg_classic.simulate import random_case, simulate
from t1reg_classic.training.motion import losses
from t1reg_classic.training.motion.batches import PREDEFORM_MM, Dice, predeformation

SIDE, VIEW_MM, REGION = 448, 360, 11
REACHES = np.linspace(0, 20, 5)
POWERS = np.geomspace(0.5, 2, 5)
CONTRASTS = {"Gamma": lambda x, c: x**c, "Inversion": lambda x, c: (1 - x) ** c}


def printed_descriptor(image, offsets, patch, modified):
    """Equations 1 to 5 as they stand: sums where the product has means, and no constant or guard.

    The paper leaves the patch, its Gaussian and the neighbourhood N open. N is 3 x 3 here.
    """

    def shifted(values, steps):
        return torch.cat([values.roll((-y, -x), (2, 3)) for x, y in steps], 1)

    def patch_sums(values):
        for axis in (2, 3):
            values = sum(values.roll(step - patch // 2, axis) for step in range(patch))
        return values

    def distances(steps):
        return patch_sums((shifted(smooth, steps) - smooth).square())

    smooth = grids.blur(image, patch / 4)
    if modified:
        sums = shifted(patch_sums(image), (*RING, (0, 0)))
        variance = (sums - sums.mean(1, keepdim=True)).square().mean(1, keepdim=True)
    else:
        variance = distances(RING).mean(1, keepdim=True)
    return (-distances(offsets) / (variance + 1e-12)).clamp(min=-40).exp()


def ssim(first, second):
    """One minus SSIM, with Wang 2004's Gaussian window and constants."""
    products = (first, second, first * first, second * second, first * second)
    a, b, aa, bb, ab = (grids.blur(image, 1.5) for image in products)
    brightness = (2 * a * b + 0.01**2) / (a * a + b * b + 0.01**2)
    structure = (2 * (ab - a * b) + 0.03**2) / (aa - a * a + bb - b * b + 0.03**2)
    return 1 - (brightness * structure).mean()


def loss_maps(seed, patch):
    """Each loss as (contrast, power, reach), for one frame of one subject."""
    case = random_case(seed, varied=True, shape=(224, 224), spacing_mm=1.6, off_centre_mm=(0, 0))
    frames = simulate(seed, case, breathing_mm=0, contraction=0).series.frames
    frame = torch.tensor(frames[:, :, 0, seed % frames.shape[3]].T)[None, None]
    frame = F.interpolate(frame, (SIDE, SIDE), mode="bicubic").relu()
    frame /= frame.max()
    dice, points = Dice(frame.device, seed), grids.positions(frame)
    field = predeformation(dice, points[None] * VIEW_MM / 2, 1)[0] / PREDEFORM_MM * 2 / SIDE
    # The loss is a mean over the search region, which a random few of its offsets estimate.
    region = [(x - REGION // 2, y - REGION // 2) for x, y in np.ndindex(REGION, REGION)]
    offsets = dice.rng.permutation([step for step in region if any(step)])[:8].tolist()
    printed = partial(printed_descriptor, offsets=offsets, patch=patch)
    measures = {  # what is taken from each image, and how the two are compared
        "MSE": (torch.clone, F.mse_loss),
        "LNCC": (torch.clone, losses.lncc),
        "NMI": (torch.clone, losses.nmi),
        "SSIM": (torch.clone, ssim),
        "MIND": (partial(printed, modified=False), F.l1_loss),
        "mo-MIND": (partial(printed, modified=True), F.l1_loss),
        "Our mo-MIND": (lambda x: describe(grids.resize(x, (176, 176), 1.2)), F.l1_loss),
    }
    moved = [grids.sample(frame, points + d * field, "bicubic").clamp(0, 1) for d in REACHES]
    others = [change(x, c) for change in CONTRASTS.values() for c in POWERS for x in moved]
    maps = {}
    for name, (features, loss) in measures.items():
        fixed = features(frame)
        values = [loss(fixed, features(other)) for other in others]
        maps[name] = np.reshape(values, (len(CONTRASTS), POWERS.size, REACHES.size))
    return maps


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--subjects", type=int, default=8)
    parser.add_argument("--patch", type=int, default=3)
    parser.add_argument("-o", "--out", default="loss_sensitivity.png")
    arguments = parser.parse_args()
    subjects = [loss_maps(seed, arguments.patch) for seed in range(arguments.subjects)]
    names = list(subjects[0])
    maps = np.mean([list(subject.values()) for subject in subjects], axis=0).swapaxes(0, 1)
    with_power, with_reach = np.gradient(maps, axis=(2, 3))
    angles = np.arctan2(with_power, with_reach)

    figure = Figure((13.5, 4.4), layout="constrained")
    panels = figure.subplots(*maps.shape[:2], sharex=True, sharey=True)
    print("| |", *(f"{name} |" for name in names))
    for row, contrast in enumerate(CONTRASTS):
        degrees = np.degrees(np.abs(angles[row])).mean(axis=(1, 2))
        print(f"| {contrast} |", *(f"{angle:.0f} |" for angle in degrees))
        for column, name in enumerate(names):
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
