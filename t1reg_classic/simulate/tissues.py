"""The tissues and their relaxation."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from .case import Case, Lesion


class Tissue(IntEnum):
    AIR = 0
    BLOOD = 1
    MYOCARDIUM = 2
    LESION = 3
    FAT = 4
    MUSCLE = 5
    LIVER = 6
    SPLEEN = 7
    LUNG = 8
    FLUID = 9
    GUT = 10
    BONE = 11


# Native T1 at 1.5 T and at 3 T, T2, density against myocardium, and the gadolinium taken up
# against blood. Round figures of our own; the seed varies all but T2 and the uptake.
_TYPICAL = {
    Tissue.AIR: (1000, 1000, 50, 0.0, 0.0),
    Tissue.BLOOD: (1550, 1850, 220, 1.5, 1.0),
    Tissue.MYOCARDIUM: (980, 1220, 48, 1.0, 0.0),
    Tissue.LESION: (980, 1220, 60, 1.05, 0.0),
    Tissue.FAT: (260, 350, 110, 2.3, 0.1),
    Tissue.MUSCLE: (900, 1150, 35, 0.8, 0.2),
    Tissue.LIVER: (590, 810, 42, 1.0, 0.5),
    Tissue.SPLEEN: (1080, 1320, 75, 1.3, 0.6),
    Tissue.LUNG: (1200, 1350, 45, 0.1, 0.7),
    Tissue.FLUID: (2400, 2800, 500, 1.8, 0.02),
    Tissue.GUT: (850, 1050, 60, 1.1, 0.6),
    Tissue.BONE: (500, 600, 50, 0.45, 0.2),
}
# The SD of a varied subject's log T1. Blood and myocardium keep their order.
_SPREAD = np.array([{Tissue.BLOOD: 0.06, Tissue.MYOCARDIUM: 0.1}.get(t, 0.18) for t in Tissue])


@dataclass(frozen=True)
class Relaxation:
    """One value per tissue. A negative density is in opposed phase with water."""

    t1_ms: NDArray[np.float64]
    t2_ms: NDArray[np.float64]
    density: NDArray[np.float64]


def draw_relaxation(rng: np.random.Generator, case: Case) -> Relaxation:
    low_field, high_field, t2_ms, density, uptake = np.array(list(_TYPICAL.values())).T
    t1_ms = (high_field if rng.random() < 0.5 else low_field) * rng.uniform(0.94, 1.06, len(Tissue))
    density = density * rng.uniform(0.8, 1.25, len(Tissue))
    if case.varied:
        t1_ms *= np.exp(rng.normal(0, 1, len(Tissue)) * _SPREAD)
        density *= np.exp(rng.normal(0, 0.22, len(Tissue)))
        density[Tissue.BLOOD] = 1 + 1.4 * rng.beta(1.3, 2.5)
        density[Tissue.LUNG] *= rng.uniform(0.3, 1.6)
    lesion = case.lesion or Lesion()
    t1_ms[Tissue.LESION] = lesion.t1_ratio * t1_ms[Tissue.MYOCARDIUM]
    density[[Tissue.MYOCARDIUM, Tissue.LESION]] = 1.0, 1.05
    # Opposed fat draws the dark outline that balanced SSFP gives organs.
    density[Tissue.FAT] *= rng.choice([1, -1], p=[0.3, 0.7] if case.varied else [0.6, 0.4])
    blood_gain_per_ms = 1 / rng.uniform(260, 460) - 1 / t1_ms[Tissue.BLOOD]
    if case.post_contrast:
        uptake[Tissue.MYOCARDIUM] = case.ecv / (1 - case.haematocrit)
        uptake[Tissue.LESION] = lesion.ecv / (1 - case.haematocrit)
        t1_ms = 1 / (1 / t1_ms + uptake * blood_gain_per_ms)
    return Relaxation(t1_ms, t2_ms, density)
