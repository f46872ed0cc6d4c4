"""Refusing a decision that its result could not obey, before it is stored."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from .. import fitting
from ..contours import Contour, Heart, enclosed
from ..errors import InputError
from ..heart.drawn import check_points
from ..io.results import Result, is_result
from .kinds import Contours, Decision, ExcludeFrame, FreeRegion, Pair, slice_of
from .state import Standing

MOST_POINTS = 2000


def as_stored(decision: Decision) -> Decision:
    """The decision as it will be read back, which also checks its fields' types and ranges."""
    try:
        text = msgspec.json.encode(decision, enc_hook=_plain)
        return msgspec.json.decode(text, type=Decision)
    except (msgspec.MsgspecError, TypeError, UnicodeError) as error:
        raise InputError(f"{type(decision).__name__} is not a valid decision: {error}") from error


def check(result: Result, decision: Decision, out: Path) -> None:
    index, count = slice_of(decision), result.geometry.shape[2]
    if index is not None and index >= count:
        raise InputError(f"{result.name} has no slice {index}; its slices are 0 to {count - 1}")
    match decision:
        case Contours(heart=Heart() as heart):
            _check_heart(heart, result)
        case FreeRegion():
            _check_contour(decision.contour, result, "region")
        case ExcludeFrame() if not result.has_maps:
            raise InputError(
                f"{result.name} was not fitted, so no frame can be left out of its fit"
            )
        case Pair(post=str(post)):
            if post == result.folder.name or Path(post).name != post or not is_result(out / post):
                raise InputError(f"{post!r} is no other result in the folder of {result.name}")


def fit_options(result: Result, standing: Standing) -> fitting.FitOptions:
    """Those of the automatic fit, less the frames that a reader excluded."""
    own = result.meta.fit
    return replace(own, exclude=(*own.exclude, *standing.excluded_frames))


def _check_heart(heart: Heart, result: Result) -> None:
    inner = _check_contour(heart.endocardium, result, "endocardium")
    outer = _check_contour(heart.epicardium, result, "epicardium")
    if heart.right_ventricle:
        _check_contour(heart.right_ventricle, result, "right ventricle")
    if (inner & ~outer).sum() > 0.1 * inner.sum() or not (outer & ~inner).any():
        raise InputError("the endocardium must lie inside the epicardium")
    centre = np.argwhere(inner).mean(axis=0)
    points = np.array([heart.rv_anterior, heart.rv_inferior])
    check_points(points, outer & ~inner, centre, result.geometry.spacing_mm)


def _check_contour(contour: Contour, result: Result, name: str) -> Any:
    shape = result.geometry.shape
    if not 3 <= len(contour) <= MOST_POINTS:
        raise InputError(f"the {name} needs 3 to {MOST_POINTS} points, not {len(contour)}")
    if np.abs(contour).max() > 2 * max(shape) or not (inside := enclosed(contour, shape)).any():
        raise InputError(f"the {name} must enclose a pixel of the image; give voxel positions i, j")
    return inside


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    raise TypeError(f"it holds a {type(value).__name__}")
