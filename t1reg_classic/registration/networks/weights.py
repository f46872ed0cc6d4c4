"""Weights as safetensors files, which hold their design and a format version, and run no code."""

import json
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor

from ...errors import InputError
from . import PAPER, hybrids, published, weights_file
from .design import Design
from .network import Network

# Covers the layers and all that they assume, such as the working pixel and the descriptor.
FORMAT_VERSION = 2
_KEY = "t1moco"
_REMEDY = "give a file that `t1moco train` wrote"


def build(design: Design, seed: int = 0) -> Network:
    """A network with fresh weights. The caller's random numbers are left as they were."""
    module = published if design.kind == PAPER else hybrids
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        return (module.UNet if design.network == "unet" else module.MocoNet)(design)


def write(path: Path, tensors: Mapping[str, Tensor], design: Design, facts: dict[str, Any]) -> None:
    """`facts` join the design in the header."""
    header = {"format_version": FORMAT_VERSION, "design": asdict(design)} | facts
    plain = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    path.write_bytes(safetensors.torch.save(plain, {_KEY: json.dumps(header)}))


def read(path: Path) -> tuple[dict[str, Tensor], dict[str, Any]]:
    """A file's tensors and header."""
    try:
        with safe_open(path, "pt") as file:
            header = json.loads((file.metadata() or {})[_KEY])
            if header["format_version"] > FORMAT_VERSION:
                raise InputError(f"{path}: written by a later t1moco; upgrade to read it")
            if header["format_version"] == 1:
                plain = header["design"].pop("plain")
                header["design"]["kind"] = "unmatched" if plain else "hybrid"
            return {name: file.get_tensor(name).clone() for name in file.keys()}, header  # noqa: SIM118
    except SafetensorError as error:
        raise InputError(
            f"{path}: damaged, or not a safetensors file (pickles are never loaded); {_REMEDY}"
        ) from error
    except (AttributeError, KeyError, TypeError, json.JSONDecodeError) as error:
        raise InputError(f"{path}: not t1moco's weights; {_REMEDY}") from error


def load(network: str, chosen: Path | str | None = None) -> Network:
    """The network with the weights that `weights_file` finds, ready to register."""
    path = weights_file(network, chosen)
    tensors, header = read(path)
    if "history" in header:
        raise InputError(f"{path}: a checkpoint; give the weights.safetensors beside it")
    try:
        model = build(Design(**header["design"]))
        model.load_state_dict(tensors)
    except (KeyError, TypeError, RuntimeError, InputError) as error:
        raise InputError(f"{path}: its tensors and its design disagree; {_REMEDY}") from error
    if model.design.network != network:
        raise InputError(
            f"{path}: weights for {model.design.network}, not {network}; choose that network"
        )
    if not all(tensor.isfinite().all() for tensor in tensors.values()):
        raise InputError(f"{path}: some weights are not finite; train again")
    return model.eval()
