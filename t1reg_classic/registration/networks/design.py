"""Which network a file of weights is for. This module does not need PyTorch."""

from dataclasses import dataclass

from ...errors import InputError
from . import NETWORKS

_MOST_CHANNELS = 512


@dataclass(frozen=True)
class Design:
    """A network's shape, which its weights file records.

    Attributes:
        encoder, decoder: Channels at each of the four scales, finest first.
        plain: The U-Net as published, whose decoder neither warps nor matches.
    """

    network: str = "unet"
    encoder: tuple[int, ...] = (8, 16, 24, 32)
    decoder: tuple[int, ...] = (16, 32, 48, 48)
    plain: bool = False

    def __post_init__(self) -> None:
        check_choice("network", self.network, NETWORKS)
        for name in ("encoder", "decoder"):
            widths = tuple(getattr(self, name))
            if len(widths) != 4 or not all(
                width in range(2, _MOST_CHANNELS + 1) for width in widths
            ):
                raise InputError(f"{name} must be 4 widths from 2 to {_MOST_CHANNELS}: {widths}")
            object.__setattr__(self, name, widths)
        if self.plain and self.network != "unet":
            raise InputError("only the U-Net has a plain form; leave that choice out")


def check_choice(name: str, value: str, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise InputError(f"unknown {name} {value!r}; choose one of {', '.join(choices)}")
