"""How to train a network. This module does not need PyTorch."""

import math
from dataclasses import dataclass
from typing import Any, Self

from ...registration.networks.design import ChoiceError, check_choice

LOSSES = ("momind", "mind", "nmi", "lncc")
TEMPLATES = ("mean", "pca", "before")
OPTIMISERS = ("adam", "muon")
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
        template: What the loss compares a frame with: the other frames, their PCA template, or
            that template `before` pre-deformation. NMI and LNCC cannot take the other frames.
        smoothness, smallness: The weights of the U-Net's two penalties.
        predeform: Whether to apply Yue's pre-deformation.
        precision: `mixed` runs convolutions in bfloat16; `auto` does so on a GPU that has it.
        optimiser: Both papers use Adam. Muon learns more in a short run.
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
    optimiser: str = "adam"

    def __post_init__(self) -> None:
        check_choice("loss", self.loss, LOSSES)
        check_choice("template", self.template, TEMPLATES)
        check_choice("optimiser", self.optimiser, OPTIMISERS)
        check_choice("precision", self.precision, PRECISIONS)
        for name, (low, high) in _RANGES.items():
            if not low <= (value := getattr(self, name)) <= high:
                limits = f"{low} or more" if high == math.inf else f"from {low} to {high}"
                raise ChoiceError(f"{name.replace('_', ' ')} must be {limits}, not {value}")
        if self.crop % 16:
            raise ChoiceError(f"crop must be a multiple of 16, not {self.crop}")

    @classmethod
    def published(cls, network: str, **changes: Any) -> Self:
        """The papers' rates and penalties. Yue's 0.1 is read with half the image as the unit."""
        # In a smaller crop every coarse cell is near an edge, and whole images then mislead it.
        usual: dict[str, Any] = {"crop": 128, "learning_rate": 1e-3}
        if network == "unet":
            usual |= {"learning_rate": 8e-4, "smoothness": 1.0, "smallness": 3e-6}
            usual |= {"template": "before"}
        return cls(**usual | changes)


_RANGES = {
    **dict.fromkeys(("steps", "validate_every", "patience"), (1, math.inf)),
    **dict.fromkeys(("smoothness", "smallness"), (0, 1000)),
    "seed": (0, 2**32),
    "learning_rate": (1e-8, 1),
    "batch_frames": (2, 1024),
    "crop": (32, 256),
    "validation_share": (0.001, 0.9),
}
