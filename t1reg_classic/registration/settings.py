"""The choices that a user has in the mo-MIND optimiser."""

from dataclasses import dataclass, fields
from typing import Literal, get_args

from ..errors import InputError


@dataclass(frozen=True)
class Settings:
    """The defaults are ours; the other value of each choice is from Yue 2025.

    Attributes:
        template: What a frame is matched to: the other frames, or their first principal component.
        region: The descriptor's search region: eight neighbours, or all of 11 x 11 pixels.
        descriptor: mo-MIND, or the plain MIND that the paper compares it with.
    """

    template: Literal["mean", "pca"] = "mean"
    region: Literal["sparse", "dense"] = "sparse"
    descriptor: Literal["momind", "mind"] = "momind"

    def __post_init__(self) -> None:
        for field in fields(self):
            value, choices = getattr(self, field.name), get_args(field.type)
            if choices and value not in choices:
                raise InputError(f"{field.name} must be {' or '.join(choices)}, not {value!r}")
