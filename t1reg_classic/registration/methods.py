"""The table of methods, and what is common to all: checks, slices and the reference frame."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..errors import InputError
from ..motion import Motion
from ..series import Series
from . import elastix
from .momind import optimiser as momind
from .networks import PAPER, require_extra, weights_file
from .problem import Problem
from .settings import Settings


@dataclass(frozen=True)
class Method:
    """All that the package knows of a method.

    Attributes:
        function: Gives one slice's displacement in mm, (2, frames, Y, X), x first.
        citation: For the report.
        settings: The fields of `Settings` that it takes.
        command: What offers it: `register` by `--method`, or `elastix` by `--preset`.
        reference: For a pairwise method, picks the fixed frame where the user names none.
        check: Raises InputError if something that it needs is not installed.
    """

    function: Callable[[Problem], NDArray[np.float32]]
    citation: str
    settings: tuple[str, ...] = ()
    command: str = "register"
    reference: Callable[[Series], int] | None = None
    check: Callable[[], None] = lambda: None


def _network(name: str, citation: str) -> Method:
    def run(problem: Problem) -> NDArray[np.float32]:
        from .networks import inference

        return inference.register_slice(name, problem)

    return Method(run, f"The network, from: {citation}", ("weights", "device"), check=require_extra)


def _baseline(
    function: Callable[[Problem], NDArray[np.float32]],
    citation: str,
    reference: Callable[[Series], int] | None = None,
) -> Method:
    tool = "elastix (Klein et al. 2010, doi:10.1109/TMI.2009.2035616), through itk-elastix."
    citation = f"Registration: {tool} {citation}"
    return Method(function, citation, (), "elastix", reference, elastix.require)


_YUE = (
    "Yue C, et al. Contrast-insensitive motion correction for MRI cardiac T1 mapping. "
    "Biomed Signal Process Control 2025;102:107330."
)
DEFAULT = "momind-opt"
METHODS = {
    DEFAULT: Method(
        momind.register_slice,
        f"The similarity measure: {_YUE}",
        ("template", "region", "descriptor"),
    ),
    "elastix-mi": _baseline(
        elastix.register_pairwise, f"Its settings: {_YUE}", elastix.default_reference
    ),
    "elastix-pca": _baseline(
        elastix.register_groupwise,
        "The groupwise measure: Huizinga et al. 2016, doi:10.1016/j.media.2015.12.004.",
    ),
    "unet": _network("unet", _YUE),
    "moconet": _network("moconet", "Gonzales et al. 2021, doi:10.3389/fcvm.2021.768245."),
}
MIN_SIDE = 4


def register(
    series: Series,
    method: str = DEFAULT,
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
    entry = _entry(method)
    entry.check()
    if settings and settings.weights and "weights" not in entry.settings:
        raise InputError(f"{method} takes no weights; choose the method {takers('weights')}")
    if reference is not None and not 0 <= reference < series.n_frames:
        raise InputError(f"there is no frame {reference}; choose 0 to {series.n_frames - 1}")
    if series.n_frames < 2:
        raise InputError("registration needs at least 2 frames, but the series has only 1")
    if min(series.geometry.shape[:2]) < MIN_SIDE:
        raise InputError(
            f"registration needs at least {MIN_SIDE} pixels a side, not {series.geometry.shape[:2]}"
        )
    if entry.reference and reference is None:
        reference = entry.reference(series)
    problem = partial(
        Problem.of_slice,
        series,
        mask=None if mask is None else _checked_mask(mask, series),
        reference=reference,
        settings=settings or Settings(),
    )
    stacked = np.empty((2, *series.frames.shape[::-1]), np.float32)
    for index in range(series.n_slices):
        field = entry.function(problem(index))
        if series.n_slices == 1:
            stacked = field[:, :, np.newaxis]  # with no copy
        else:
            stacked[:, :, index] = field
        if progress:
            progress(1)
    if reference is None or entry.reference:
        return Motion(stacked.T, series.geometry, reference)
    return Motion(stacked.T, series.geometry).on_frame(reference)


def deciding_settings(method: str | None, settings: Settings) -> dict[str, str] | None:
    """The settings that decide a method's result. Weights count by content, never by path."""
    names = _entry(method).settings if method else ()
    chosen = {name: str(getattr(settings, name)) for name in names if name != "device"}
    if method and "weights" in chosen:
        own = PAPER if settings.weights == PAPER else "own"
        chosen["weights"] = own if settings.weights else "shipped"
        content = weights_file(method, settings.weights).read_bytes()
        chosen["weights_sha256"] = hashlib.sha256(content).hexdigest()
    return chosen or None


def needs_remeasuring(method: str | None) -> bool:
    """Whether the default method could still find motion that `method` has left."""
    return method not in {None, DEFAULT}


def takers(setting: str) -> str:
    """The methods that take a setting, in words."""
    return " or ".join(name for name, entry in METHODS.items() if setting in entry.settings)


def _entry(method: str) -> Method:
    if method not in METHODS:
        raise InputError(f"unknown method {method!r}; choose one of {', '.join(METHODS)}")
    return METHODS[method]


def _checked_mask(mask: ArrayLike, series: Series) -> NDArray[np.bool_]:
    inside = np.atleast_3d(np.nan_to_num(mask)) != 0
    if inside.shape != series.geometry.shape:
        raise InputError(f"the mask has shape {inside.shape}, not {series.geometry.shape}")
    if not inside.any():
        raise InputError("the mask is empty; mark the region to align, or leave the mask out")
    return inside
