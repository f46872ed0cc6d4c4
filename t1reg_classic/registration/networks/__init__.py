"""Running the registration networks. This module and `design` import without PyTorch."""

from importlib.util import find_spec
from pathlib import Path

from ...errors import InputError

NETWORKS = ("unet", "moconet")
DEVICES = ("auto", "cpu", "cuda")
MAX_WEIGHTS_BYTES = 2**30


def require_extra(*others: str) -> None:
    """Raise an error that gives the install command, unless the `learn` extra is installed."""
    if not all(find_spec(name) for name in ("torch", "safetensors", *others)):
        raise InputError(
            "the networks need PyTorch and the rest of the learn extra; "
            "install it with: pip install 't1reg-classic[learn]'"
        )


def weights_file(network: str, own: Path | str | None = None) -> Path:
    """The user's `own` weights, or else those in the package."""
    shipped = Path(__file__).with_name("shipped") / f"{network}.safetensors"
    return checked_weights(shipped if own is None else own)


def checked_weights(given: Path | str) -> Path:
    path = Path(given)
    if path.is_dir():  # the folder that training wrote
        path /= "weights.safetensors"
    if not path.is_file():
        raise InputError(f"{path}: no such file; give weights that `t1moco train` wrote")
    if path.stat().st_size > MAX_WEIGHTS_BYTES:
        raise InputError(f"{path}: larger than the limit of 1 GB for weights; check the path")
    return path
