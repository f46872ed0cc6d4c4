"""The choices that a user has in the mo-MIND optimiser and the networks."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Literal, get_args, get_origin

from ..errors import InputError
from .networks import checked_weights


@dataclass(frozen=True)
class Settings:
    """The first three are the optimiser's: each default is ours, and the other value Yue 2025's.

    Attributes:
        template: What a frame is matched to: the other frames, or their first principal component.
        region: The descriptor's search region: eight neighbours, or all of 11 x 11 pixels.
        descriptor: mo-MIND, or the plain MIND that the paper compares it with.
        weights: For a network, what `t1moco train` wrote, instead of the shipped weights; or
            "paper", for the network as its paper describes it.
        device: Where a network runs; `auto` takes a GPU if there is one.
    """

    template: Literal["mean", "pca"] = "mean"
    region: Literal["sparse", "dense"] = "sparse"
    descriptor: Literal["momind", "mind"] = "momind"
    weights: Path | str | None = None
    device: Literal["auto", "cpu", "cuda"] = "auto"

    def __post_init__(self) -> None:
        if self.weights is not None:
            object.__setattr__(self, "weights", checked_weights(self.weights))
        for field in fields(self):
            value, choices = getattr(self, field.name), get_args(field.type)
            if get_origin(field.type) is Literal and value not in choices:
                raise InputError(f"{field.name} must be {' or '.join(choices)}, not {value!r}")
