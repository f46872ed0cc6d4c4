"""Running the registration networks. This module and `design` import without PyTorch."""

from importlib.util import find_spec
from pathlib import Path

from ...errors import InputError

NETWORKS = ("unet", "moconet")
DEVICES = ("auto", "cpu", "cuda")
PAPER = "paper"  # as weights: the shipped network as its paper describes it
MAX_WEIGHTS_BYTES = 2**30


def require_extra(*others: str) -> None:
    if not all(find_spec(name) for name in ("torch", "safetensors", *others)):
        raise InputError("the networks need the learn extra: pip install 't1reg-classic[learn]'")


def weights_file(network: str, weights: Path | str | None = None) -> Path:
    """The shipped hybrid, the shipped network of the `PAPER`, or the user's own weights."""
    chosen = weights and checked_weights(weights)
    if isinstance(chosen, Path):
        return chosen
    name = f"{network}-{PAPER}" if chosen else network
    return Path(__file__).with_name("shipped") / f"{name}.safetensors"


def checked_weights(given: Path | str) -> Path | str:
    """The string `PAPER` as it is, or else the path of a file."""
    path = Path(given)
    if path.is_dir():  # the folder that training wrote
        path /= "weights.safetensors"
    if given == PAPER:
        if path.is_file():
            raise InputError(
                f"'{PAPER}' names both the shipped weights and {path}; "
                f"write ./{PAPER} for your own, or rename them"
            )
        return PAPER
    if not path.is_file():
        raise InputError(f"{path}: no such file; give weights that `t1moco train` wrote")
    if path.stat().st_size > MAX_WEIGHTS_BYTES:
        raise InputError(f"{path}: larger than the limit of 1 GB for weights; check the path")
    return path
