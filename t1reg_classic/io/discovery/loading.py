"""From the frames that the headers describe to a series with pixels."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...errors import InputError
from ...scheme import Scheme
from ...series import Series
from ...timing import Times
from ..formats.frames import Frame, Part
from ..formats.values import stored_values
from . import polarity, scale
from .found import Found
from .group import Group
from .times import GIVEN

_LONGEST_T1_S = 20
_REPEATS_AGREE = 0.8  # the least ratio in brightness of frames with one saturation time


def load(group: Group, found: Found) -> Series:
    assert found.geometry is not None
    times, lead = found.times_ms, group.first.part
    sources = _by_frame(group.slices)
    stored = stored_values(sources)
    frames = _scaled(sources, stored, len(group.slices))
    signed = group.protocol.signed
    notes: list[str] = []
    if np.iscomplexobj(frames):
        signed = True
    elif lead is Part.REAL and Part.IMAGINARY in group.companions:
        frames, signed, notes = _joined(frames, group, found)
    else:
        if signed is None:
            signed, notes = polarity.restore(frames, times)
        if lead is Part.REAL and not signed and found.scheme.facts.inverted:
            raise InputError(
                f"{group.first.path}: these real-valued frames are never negative, so their zero "
                "is unknown; export the magnitude frames too"
            )
        if group.companions and not signed:
            frames, signed, more = _joined(frames, group, found)
            notes += more
    _check_signal(frames, group, found)
    if found.scheme is not Scheme.NONE:
        try:
            scale.check_not_stretched(sources, stored)
        except InputError as error:
            raise InputError(f"{group.first.path}: {error}") from None
        stored_signed = signed and (lead is Part.REAL or not group.companions)
        if (clipped := scale.saturated(group.first, stored, stored_signed)) is not None:
            frames[clipped.reshape(frames.shape, order="F")] = np.nan
            notes.append(f"{clipped.sum()} saturated samples were left out")
    source = replace(found.source, notes=(*found.source.notes, *notes))
    repetition_ms = _repetition_ms(group, found)
    return Series(
        frames, found.geometry, times, found.scheme, signed, found.name, source, repetition_ms
    )


def read_values(slices: Sequence[Sequence[Frame]]) -> NDArray[Any]:
    """The scaled values, (X, Y, slices, frames), comparable between frames."""
    frames = _by_frame(slices)
    return _scaled(frames, stored_values(frames), len(slices))


def load_scanner_t1(group: Group) -> NDArray[np.float32] | None:
    """The scanner's map of each slice. Where a slice has several, they must agree."""
    t1 = np.full((*group.first.grid.shape[:2], len(group.slices)), np.nan, np.float32, order="F")
    for index, maps in enumerate(group.maps):
        try:
            values = read_values([maps])[:, :, 0].real if maps else None
        except InputError:
            continue
        if values is not None:
            values = np.where(values > 0, values, np.nan)
            highest, lowest = np.fmax.reduce(values, axis=2), np.fmin.reduce(values, axis=2)
            if np.mean(highest > 1.01 * lowest) < 0.01:
                t1[:, :, index] = highest
    if np.isnan(t1).all():
        return None
    return t1 * 1000 if np.nanmedian(t1) < _LONGEST_T1_S else t1  # BIDS has maps in seconds


def _by_frame(slices: Sequence[Sequence[Frame]]) -> list[Frame]:
    return [frame for column in zip(*slices, strict=True) for frame in column]


def _scaled(frames: Sequence[Frame], stored: Sequence[NDArray[Any]], slices: int) -> NDArray[Any]:
    is_complex = any(map(np.iscomplexobj, stored))
    shape = (*stored[0].shape, len(frames))
    values = np.empty(shape, np.complex64 if is_complex else np.float32, order="F")
    for place, (frame, image) in enumerate(zip(frames, stored, strict=True)):
        is_signal = frame.part in {Part.MAGNITUDE, Part.REAL, Part.IMAGINARY}
        divisor = (is_signal and frame.divisor) or 1
        with np.errstate(over="ignore", invalid="ignore"):
            if (frame.slope, frame.intercept, divisor) != (1, 0, 1):
                image = (image * float(frame.slope) + frame.intercept) / divisor
            values[..., place] = image
    values[np.isinf(values)] = np.nan
    return values.reshape((*shape[:2], slices, -1), order="F")


def _repetition_ms(group: Group, found: Found) -> Times | None:
    """The times between inversions, where they differ between the frames of plain IR."""
    facts = found.scheme.facts
    if found.times_ms is None or not facts.inverted or facts.look_locker:
        return None
    repetition_ms = np.array([[f.repetition_ms for f in row] for row in group.slices], float)
    # A shorter time is that between readout pulses, which some vendors give instead.
    is_between_inversions = (repetition_ms > found.times_ms) | np.isinf(found.times_ms)
    if not (is_between_inversions & np.isfinite(repetition_ms)).all():
        return None
    return repetition_ms if np.ptp(repetition_ms, axis=1).max() > 1 else None


def _is_saturation(scheme: Scheme) -> bool:
    return not scheme.facts.inverted and scheme is not Scheme.NONE


def _joined(
    frames: NDArray[np.float32], group: Group, found: Found
) -> tuple[NDArray[Any], bool, list[str]]:
    """The frames with their polarity where the companions give it, and else as magnitudes."""
    has_magnitude = group.first.part is Part.MAGNITUDE
    try:
        parts = {part: read_values(rows) for part, rows in group.companions.items()}
    except InputError:
        if not has_magnitude:
            raise
        return frames, False, ["the phase frames are damaged, so magnitudes alone were used"]
    real, phase = parts.get(Part.REAL) if has_magnitude else frames, parts.get(Part.PHASE)
    if real is not None and Part.IMAGINARY in parts:
        phase = np.arctan2(parts[Part.IMAGINARY], real)
        frames = frames if has_magnitude else np.hypot(real, parts[Part.IMAGINARY])
    if found.times_ms is None or _is_saturation(found.scheme):
        return frames, False, []
    if phase is not None:
        if (joined := polarity.with_phase(frames, phase, found.times_ms)) is not None:
            return joined, True, ["the phase frames give the polarity"]
    elif real is not None and polarity.is_phase_corrected(real, frames):
        return np.copysign(frames, real), True, ["the real frames give the polarity"]
    return frames, False, ["the phase does not follow the inversion, so magnitudes alone were used"]


def _check_signal(frames: NDArray[Any], group: Group, found: Found) -> None:
    level = polarity.brightness(frames)
    # A slice outside the body may be masked to zero throughout; a single frame may not.
    blank = (level == 0) & (level.any(axis=1, keepdims=True) | ~level.any())
    if blank.any():
        slice_index, frame = np.argwhere(blank)[0]
        raise InputError(
            f"{group.slices[slice_index][frame].path}: frame {frame} of slice {slice_index} is "
            "blank, so the file is damaged or incomplete; export it again"
        )
    if not _is_saturation(found.scheme) or found.times_ms is None:
        return
    for row, times in zip(level, found.times_ms, strict=True):
        bare = np.isinf(times)
        if bare.any() and row[bare].min() < _REPEATS_AGREE * row[~bare].max():
            raise InputError(
                f"{group.first.path}: the frame whose time is absent, 0 or huge is too dark to be "
                "the unsaturated one; choose another `scheme=`, or give `times_ms=`"
            )
        # Recovery only brightens a frame, so several that fall behind were prepared otherwise.
        brightest = np.array([row[times <= time].max() for time in times])
        darker = np.flatnonzero(row < _REPEATS_AGREE * brightest)
        if darker.size > 1 and found.source.scheme_from != GIVEN and not group.protocol.scheme:
            raise InputError(
                f"{group.first.path}: the frames {', '.join(map(str, darker))} are too dark for "
                "their times, like the T2-prepared frames of mSASHA; name the `scheme=` and leave "
                "them out with `exclude=`"
            )
