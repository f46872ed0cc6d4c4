"""Whether the frames of a series are on one scale, and which samples have run off it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...errors import InputError
from ..formats.frames import Frame
from . import schemes
from .group import Group, by

_T2_NAMES = r"\bm ?sasha|t2 ?prep|\bt1 ?t2\b"
_T2_WEIGHTING_MS = 5  # echo times that differ by more give the frames different weights
_FEWEST_SATURATED = 8
_FULL_RANGES = (1, 100, 1000, 4095, 2**15 - 1, 2**16 - 1)


def check_comparable(group: Group, t2_allowed: bool) -> None:
    """Refuse frames whose headers show that they do not lie on one recovery curve."""
    frames, protocol = group.frames, group.protocol
    echoes_ms = [frame.protocol.echo_ms or 0 for frame in frames]
    if not t2_allowed and (
        (protocol.has_word(_T2_NAMES) and not protocol.scheme)
        or any(frame.protocol.t2_prepared for frame in frames)
        or np.ptp(echoes_ms) > _T2_WEIGHTING_MS
    ):
        raise InputError(
            "it has T2-prepared frames, as mSASHA has, and no T1 curve fits those; name the "
            "`scheme=` and leave them out with `exclude=`"
        )
    for row in group.slices:
        if len({frame.gains for frame in row if frame.gains}) > 1:
            raise InputError(
                "the receiver gain differs between its frames, by steps of unknown size; "
                "scan all inversion times after one prescan"
            )
        known = [frame.divisor is not None for frame in row]
        if not all(known) and (any(known) or _needs_scale_slope(group, row)):
            tag = "".join(f" {label}" for label in protocol.vendor.labels("scale"))
            raise InputError(
                f"the scanner scaled each frame by itself, and the scale slope{tag} that undoes "
                "this is missing; an anonymiser removes it with the private tags, so export the "
                "series again with those"
            )


def check_not_stretched(frames: Sequence[Frame], stored: Sequence[NDArray[Any]]) -> None:
    """Refuse frames that were each stretched or cut to fill a range, with no slope to undo it."""
    if len({(frame.slope, frame.divisor) for frame in frames}) > 1:
        return
    peaks = np.array([np.fmax.reduce(image.real, axis=None) for image in stored], float)
    is_narrow = frames[0].bits == 8 or frames[0].acquisition.lossy or stored[0].itemsize == 1
    # Dropping as many bits as a frame's peak needs leaves that peak in the top half of the range.
    if (is_narrow and peaks.min() >= 120 and peaks.max() <= 255) or (peaks == 255).all():
        raise InputError(
            "its frames were each cut to 8 bits, as lossy JPEG does, so their common scale is "
            "lost; export the series with all its bits"
        )
    is_full = (peaks == peaks[0]).all() and peaks[0] in _FULL_RANGES
    at_peak = (np.count_nonzero(image == peaks[0]) for image in stored)
    if is_full and np.median(list(at_peak)) < _FEWEST_SATURATED:
        raise InputError(
            f"each of its frames was scaled to a peak of {peaks[0]:g}, so their common scale "
            "is lost; give the frames as the scanner made them"
        )


def saturated(
    first: Frame, stored: Sequence[NDArray[Any]], signed: bool
) -> NDArray[np.bool_] | None:
    """The (X, Y, images) samples at either end of the range of stored values, if there are any."""
    if np.iscomplexobj(stored[0]):
        return None
    # A converter drops the number of bits, and some scanners stop short of it.
    limits = [_plateau(stored)]
    if first.bits and max(image.max() for image in stored) == 2**first.bits - 1:
        limits.append(2**first.bits - 1)
    if signed:
        floor = _plateau([-image.astype(np.float32) for image in stored])
        limits.append(None if floor is None else -floor)
    known = [limit for limit in limits if limit is not None]
    if not known:
        return None
    return np.array([np.any([limit == image.T for limit in known], axis=0) for image in stored]).T


def _plateau(images: Sequence[NDArray[Any]]) -> float | None:
    """The highest value, if far more samples have it than noise would leave there."""
    peaks = [np.fmax.reduce(image, axis=None) for image in images]
    top = np.fmax.reduce(peaks)
    counts = np.array([np.count_nonzero(i == peak) for i, peak in zip(images, peaks, strict=True)])
    reach = np.equal(peaks, top)
    if counts[reach].sum() < _FEWEST_SATURATED:
        return None
    # In images with no noise, every frame has a plateau of its own.
    if not reach.all() and np.median(counts[~reach]) >= _FEWEST_SATURATED / 2:
        return None
    below = np.concatenate([i.T[top > i.T] for i, hit in zip(images, reach, strict=True) if hit])
    is_piled = below.size and counts[reach].sum() > 3 * np.count_nonzero(below == below.max())
    return float(top) if is_piled else None


def _needs_scale_slope(group: Group, row: Sequence[Frame]) -> bool:
    """Whether the frames come from a vendor that scales series apart, and were scaled apart."""
    if not group.protocol.vendor.labels("scale"):
        return False
    is_series_each = len(by(row, lambda frame: frame.series)) == len(row)
    return (
        len({frame.number for frame in row}) > 1
        or len({frame.slope for frame in row}) > 1
        or (is_series_each and schemes.is_spin_echo(group.protocol))
    )
