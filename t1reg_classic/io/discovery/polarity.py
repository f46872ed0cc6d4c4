"""Whether frames carry their sign, and joining magnitudes with their phase.

Arrays are (X, Y, slices, frames), and times are (slices, frames).
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...tissue import tissue
from ..formats.vendors import VENDORS

_INT16_SPAN = 2**16
_RADIANS_PER_UNIT = (
    *dict.fromkeys(unit for vendor in VENDORS for unit in vendor.radians_per_unit),
    *(1.0, np.pi / 180, np.pi / 2**15),  # as converters leave it: radians, degrees or 16 bits
)


def restore(
    frames: NDArray[np.float32], times_ms: NDArray[np.float64] | None
) -> tuple[bool, list[str]]:
    """Tell signed data from magnitudes with some negative values, which are mended in place."""
    if not (frames < 0).any():
        return False, []
    notes = []
    if _has_wrapped(frames, times_ms):
        # Just below zero, a value could be ringing as well as a wrapped 65,000.
        unclear, wrapped = (frames < 0) & (frames > -256), frames <= -256
        frames[wrapped] += _INT16_SPAN
        frames[unclear] = np.nan
        return False, [f"{wrapped.sum()} values had overflowed 16 bits and were unwrapped"]
    values = np.nan_to_num(frames).astype(np.float64)
    peak = _peak(np.abs(values))
    values = values.clip(-peak, peak)  # so that a few wild values do not decide
    below = (values.clip(max=0) ** 2).sum(axis=(0, 1, 2)).max()
    if below > 0.03 * (values**2).sum(axis=(0, 1, 2)).max():
        return True, ["the frames are signed"]
    if (wild := frames < -0.25 * peak).any():
        frames[wild] = np.nan
        notes.append(f"{wild.sum()} strongly negative values in magnitude frames were left out")
    np.abs(frames, out=frames)
    return False, notes


def with_phase(
    magnitude: NDArray[np.float32], phase: NDArray[np.float32], times_ms: NDArray[np.float64]
) -> NDArray[np.complex64] | None:
    """Complex frames, or None if the phase does not show the inversion in any known unit.

    Headers seldom state the unit, but only the right one puts each pixel's samples on a line.
    """
    phase = np.nan_to_num(phase)
    inside = tissue(magnitude)
    last = _at(phase, times_ms.argmax(axis=1))[..., np.newaxis]
    turns, weights = (phase - last)[inside], np.nan_to_num(magnitude[inside]).astype(float) ** 2
    units = [
        unit for unit in _RADIANS_PER_UNIT if 0.9 * np.pi < np.ptp(phase) * unit < 2.02 * np.pi
    ]
    if not units or not weights.any():
        return None
    on_line = {unit: np.average(np.cos(2 * unit * turns), weights=weights) for unit in units}
    unit = max(units, key=on_line.__getitem__)
    # Where the magnitude dips after the first time, the first sample must be the negative one.
    first = times_ms.argmin(axis=1)
    dips = inside & (
        magnitude.min(axis=3)
        < 0.7 * np.minimum(_at(magnitude, first), _at(magnitude, times_ms.argmax(axis=1)))
    )
    inverted = np.cos(unit * (_at(phase, first) - last[..., 0])[dips]) < 0
    if on_line[unit] < 0.7 or inverted.sum() <= 0.5 * inverted.size:
        return None
    return (magnitude * np.exp(np.complex64(1j * unit) * phase)).astype(np.complex64)


def is_phase_corrected(real: NDArray[np.float32], magnitude: NDArray[np.float32]) -> bool:
    """Whether a real image is the magnitude with a sign, rather than half of a complex image."""
    inside = tissue(magnitude)
    signed, size = real[inside].ravel().astype(float), magnitude[inside].ravel().astype(float)
    norms = np.linalg.norm(signed) * np.linalg.norm(size)
    return bool((signed < 0).mean() > 0.02 and np.abs(signed) @ size > 0.99 * norms)


def shows_inversion(frames: NDArray[np.float32]) -> bool:
    """Whether most tissue passes close to a null, which it does not in a cine."""
    samples = np.abs(frames[tissue(frames)])
    return bool(samples.size and np.median(samples.min(axis=1) / samples.max(axis=1)) < 0.4)


def brightness(frames: NDArray[Any]) -> NDArray[np.float64]:
    """The mean magnitude of each image, (slices, frames)."""
    magnitude = np.abs(frames)
    magnitude[np.isnan(magnitude)] = 0
    return magnitude.mean(axis=(0, 1), dtype=np.float64)


def _has_wrapped(frames: NDArray[np.float32], times_ms: NDArray[np.float64] | None) -> bool:
    """Whether bright magnitudes were stored in signed 16 bits, and so turned negative."""
    low, high = frames.min(), frames.max()
    if not (-(2**15) <= low < -(2**14) and 2**14 < high < 2**15) or (frames % 1).any():
        return False
    if times_ms is not None:
        # Signed data are negative early; an overflow is at least as likely after recovery.
        early, late = (
            _at(frames, at) < -(2**14) for at in (times_ms.argmin(1), times_ms.argmax(1))
        )
        if late.sum() > 0.5 * early.sum() and late.mean() < 0.5:
            return True
    # Real signal does not step from the top of the range to the bottom between neighbours.
    return any((np.abs(np.diff(frames, axis=axis)) > 0.9 * _INT16_SPAN).any() for axis in (0, 1))


def _peak(magnitude: NDArray[Any]) -> float:
    """A high value that a few outliers do not move, even for a small object in an empty image."""
    return float(np.percentile(magnitude[magnitude >= magnitude.mean()], 90))


def _at(frames: NDArray[np.float32], chosen: NDArray[np.intp]) -> NDArray[np.float32]:
    return frames[:, :, np.arange(chosen.size), chosen]
