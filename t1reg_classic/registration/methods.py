"""The table of methods, and what is common to all: checks, slices and the reference frame."""

import hashlib
from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..errors import InputError
from ..motion import Motion
from ..series import Series
from . import elastix
from .momind import optimiser as momind
from .networks import NETWORKS, PAPER, require_extra, weights_file
from .problem import Problem
from .settings import Settings

_OPTIMISER_CHOICES = ("template", "region", "descriptor")


def _run_network(network: str, problem: Problem) -> NDArray[np.float32]:
    require_extra()
    from .networks import inference

    return inference.register_slice(network, problem)


# A method gives one slice's displacement in mm, (2, frames, Y, X), x first.
METHODS: dict[str, Callable[[Problem], NDArray[np.float32]]] = {
    "momind-opt": momind.register_slice,
    "elastix-mi": elastix.register_pairwise,
    "elastix-pca": elastix.register_groupwise,
    **{network: partial(_run_network, network) for network in NETWORKS},
}
MIN_SIDE = 4


def register(
    series: Series,
    method: str = "momind-opt",
    *,
    reference: int | None = None,
    mask: ArrayLike | None = None,
    settings: Settings | None = None,
    progress: Callable[[int], object] | None = None,
) -> Motion:
    """Estimate the in-plane motion of each slice.

    Args:
        method: A key of `METHODS`.
        reference: The frame, from 0, that the others move to. By default they move to their mean
            position; `elastix-mi` takes the frame with the longest time, or else the brightest.
        mask: (X, Y, slices), nonzero where alignment matters. The networks do not use it.
        settings: For `momind-opt` and the networks.
        progress: Called with 1 after each slice.
    """
    if method not in METHODS:
        raise InputError(f"unknown method {method!r}; choose one of {', '.join(METHODS)}")
    if settings and settings.weights and method not in NETWORKS:
        raise InputError(f"{method} takes no weights; choose the method {' or '.join(NETWORKS)}")
    if reference is not None and not 0 <= reference < series.n_frames:
        raise InputError(f"there is no frame {reference}; choose 0 to {series.n_frames - 1}")
    if series.n_frames < 2:
        raise InputError("registration needs at least 2 frames, but the series has only 1")
    if min(series.geometry.shape[:2]) < MIN_SIDE:
        raise InputError(
            f"registration needs at least {MIN_SIDE} pixels a side, not {series.geometry.shape[:2]}"
        )
    pairwise = method == "elastix-mi"
    if pairwise and reference is None:
        reference = elastix.default_reference(series)
    problem = partial(
        Problem.of_slice,
        series,
        mask=None if mask is None else _checked_mask(mask, series),
        reference=reference,
        settings=settings or Settings(),
    )
    fields = []
    for index in range(series.n_slices):
        fields.append(METHODS[method](problem(index)))
        if progress:
            progress(1)
    stacked = np.stack(fields, axis=2) if len(fields) > 1 else fields[0][:, :, np.newaxis]
    if reference is None or pairwise:
        return Motion(stacked.T, series.geometry, reference)
    return Motion(stacked.T, series.geometry).on_frame(reference)


def deciding_settings(method: str | None, settings: Settings) -> dict[str, str] | None:
    """The settings that decide a method's result. Weights count by content, never by path."""
    if method in NETWORKS:
        kind = "shipped" if not settings.weights else PAPER if settings.weights == PAPER else "own"
        with weights_file(method, settings.weights).open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
        return {"weights": kind, "weights_sha256": digest}
    if method == "momind-opt":
        return {name: getattr(settings, name) for name in _OPTIMISER_CHOICES}
    return None


def _checked_mask(mask: ArrayLike, series: Series) -> NDArray[np.bool_]:
    inside = np.atleast_3d(np.nan_to_num(mask)) != 0
    if inside.shape != series.geometry.shape:
        raise InputError(f"the mask has shape {inside.shape}, not {series.geometry.shape}")
    if not inside.any():
        raise InputError("the mask is empty; mark the region to align, or leave the mask out")
    return inside
