"""Which network a file of weights is for. This module does not need PyTorch."""

from dataclasses import dataclass
from typing import Any, Self

from ...errors import InputError
from . import NETWORKS, PAPER

KINDS = ("hybrid", PAPER, "unmatched")
_MOST_CHANNELS = 512
_MOST_PASSES = 16


class ChoiceError(InputError):
    """A choice is out of range, or contradicts another."""


@dataclass(frozen=True)
class Design:
    """A network's shape, which its weights file records.

    Attributes:
        encoder, decoder: Channels at each of the four scales, finest first.
        kind: A `hybrid` holds a hand-written descriptor and solver, and a `paper` network does
            not. `unmatched` is the hybrid U-Net without them, which only format 1 could train.
        passes: How often the network is run on a series, each time on the frames as corrected.
    """

    network: str = "unet"
    encoder: tuple[int, ...] = (8, 16, 24, 32)
    decoder: tuple[int, ...] = (16, 32, 48, 48)
    kind: str = "hybrid"
    passes: int = 1

    def __post_init__(self) -> None:
        check_choice("network", self.network, NETWORKS)
        check_choice("kind", self.kind, KINDS)
        for name in ("encoder", "decoder"):
            widths = tuple(getattr(self, name))
            if len(widths) != 4 or not set(widths) <= set(range(2, _MOST_CHANNELS + 1)):
                raise ChoiceError(f"{name} must be 4 widths from 2 to {_MOST_CHANNELS}: {widths}")
            object.__setattr__(self, name, widths)
        if self.passes not in range(1, _MOST_PASSES + 1):
            raise ChoiceError(f"passes must be from 1 to {_MOST_PASSES}, not {self.passes}")

    @classmethod
    def published(cls, network: str, **changes: Any) -> Self:
        """The papers give no widths. Ours are narrow enough to train on a CPU."""
        usual = {"encoder": (32, 32, 48, 48), "decoder": (32, 32, 48, 48), "kind": PAPER}
        return cls(network, **{**usual, "passes": 2 if network == "unet" else 1, **changes})


def check_choice(name: str, value: str, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise ChoiceError(f"unknown {name} {value!r}; choose one of {', '.join(choices)}")
