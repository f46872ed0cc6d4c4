"""How to train a network. This module does not need PyTorch."""

import math
from dataclasses import dataclass

from ...errors import InputError
from ...registration.networks.design import check_choice

LOSSES = ("momind", "mind", "nmi", "lncc")
TEMPLATES = ("mean", "pca")
PRECISIONS = ("auto", "full", "mixed")


@dataclass(frozen=True)
class Recipe:
    """The choices for one training run.

    Attributes:
        batch_frames: Frames in a step, shared among as many series as fit.
        crop: The side of a training image, in working pixels.
        validate_every: Steps between validations, each of which writes a checkpoint.
        patience: Stop after this many validations without a better one.
        loss: The U-Net's similarity. MOCOnet is supervised.
        template: What a descriptor loss compares a frame with: the other frames, or the PCA
            template as in the paper. NMI and LNCC always take the PCA template.
        smoothness, smallness: The weights of the U-Net's two penalties.
        predeform: Whether to apply Yue's pre-deformation.
        precision: `mixed` runs convolutions in bfloat16; `auto` does so on a GPU that has it.
    """

    steps: int = 10_000
    seed: int = 0
    learning_rate: float = 2e-3
    batch_frames: int = 16
    crop: int = 64
    validation_share: float = 0.1
    validate_every: int = 250
    patience: int = 10
    loss: str = "momind"
    template: str = "mean"
    smoothness: float = 1.5
    smallness: float = 1e-5
    predeform: bool = True
    precision: str = "auto"

    def __post_init__(self) -> None:
        check_choice("loss", self.loss, LOSSES)
        check_choice("template", self.template, TEMPLATES)
        check_choice("precision", self.precision, PRECISIONS)
        for name, (low, high) in _RANGES.items():
            if not low <= (value := getattr(self, name)) <= high:
                limits = f"{low} or more" if high == math.inf else f"from {low} to {high}"
                raise InputError(f"{name.replace('_', ' ')} must be {limits}, not {value}")
        if self.crop % 16:
            raise InputError(f"crop must be a multiple of 16, not {self.crop}")


_RANGES = {
    "steps": (1, math.inf),
    "seed": (0, 2**32),
    "learning_rate": (1e-8, 1),
    "batch_frames": (2, 1024),
    "crop": (32, 256),
    "validation_share": (0.001, 0.9),
    "validate_every": (1, math.inf),
    "patience": (1, math.inf),
    "smoothness": (0, 1000),
    "smallness": (0, 1000),
}
