"""From the frames that the headers describe to a series with pixels."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...errors import InputError
from ...scheme import Scheme
from ...series import Series
from ..formats import images
from ..formats.frames import Frame, Part
from . import polarity
from .found import Found
from .grouping import APART, Group


def load(group: Group, found: Found) -> Series:
    assert found.geometry is not None
    times, lead = found.times_ms, group.first.part
    frames = read_values(group.slices)
    signed = group.protocol.signed
    notes: list[str] = []
    if np.iscomplexobj(frames):
        signed = True
    elif signed is None:
        signed, notes = polarity.restore(frames, times)
    if lead is Part.REAL and Part.IMAGINARY in group.companions:
        frames, signed, notes = _joined(read_values(group.slices), group, found)
    elif lead is Part.REAL and not signed and found.scheme not in {Scheme.SASHA, Scheme.NONE}:
        raise InputError(
            f"{group.first.path}: these real-valued frames are never negative, so their zero is "
            "unknown; export the magnitude frames too"
        )
    elif group.companions and not signed:
        frames, signed, more = _joined(frames, group, found)
        notes += more
    _check_signal(frames, group, found)
    source = replace(found.source, notes=(*found.source.notes, *notes))
    return Series(frames, found.geometry, times, found.scheme, signed, found.name, source)


def read_values(slices: Sequence[Sequence[Frame]]) -> NDArray[Any]:
    """The scaled values, (X, Y, slices, frames), comparable between frames."""
    frames = [frame for column in zip(*slices, strict=True) for frame in column]
    everything = [*frames, *(copy for frame in frames for copy in frame.copies)]
    stored = dict(zip(map(id, everything), _stored(everything), strict=True))
    if len({frame.gain is None for frame in frames}) > 1:
        odd = next(frame for frame in frames if frame.gain is None)
        raise InputError(
            f"{odd.path}: it lacks the scale slope of the other frames; export it again"
        )
    is_complex = any(np.iscomplexobj(image) for image in stored.values())
    shape = (*frames[0].grid.shape[:2], len(frames))
    values = np.empty(shape, np.complex64 if is_complex else np.float32, order="F")
    for place, frame in enumerate(frames):
        image = stored[id(frame)]
        if image.shape != shape[:2]:
            raise InputError(f"{frame.path}: it changed while it was being read; run again")
        for copy in frame.copies:
            if not np.array_equal(image, stored[id(copy)]):
                raise InputError(
                    f"{frame.path} and {copy.path} claim to be the same image, but their pixels "
                    f"differ; remove the damaged one, or {APART}"
                )
        divisor = frame.slope * frame.gain if frame.gain and frame.part is not Part.PHASE else 1
        if (frame.slope, frame.intercept, divisor) != (1, 0, 1):
            image = (image * float(frame.slope) + frame.intercept) / divisor
        with np.errstate(over="ignore", invalid="ignore"):
            values[..., place] = image
    values[np.isinf(values)] = np.nan
    return values.reshape((*shape[:2], len(slices), -1), order="F")


def _stored(frames: Sequence[Frame]) -> list[NDArray[Any]]:
    if frames[0].dicom:
        from ..formats.dicom.pixels import read_pixels

        return [read_pixels(frame.path, [frame.index])[0] for frame in frames]
    volumes = {path: images.read(path)[0] for path in dict.fromkeys(f.path for f in frames)}
    planes = {
        path: data.reshape((*data.shape[:2], -1), order="F") for path, data in volumes.items()
    }
    return [planes[frame.path][..., frame.index] for frame in frames]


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
    if found.times_ms is None or found.scheme is Scheme.SASHA:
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
    if found.scheme is Scheme.SASHA and found.times_ms is not None:
        for row, times in zip(level, found.times_ms, strict=True):
            bare = np.isinf(times)
            if bare.any() and row[bare].min() < 0.8 * row[~bare].max():
                raise InputError(
                    f"{group.first.path}: the frame whose time is absent, 0 or huge is too dark to "
                    "be SASHA's unsaturated frame; check --scheme, or give --times"
                )
