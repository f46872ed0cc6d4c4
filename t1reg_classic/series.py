"""A T1-weighted series: frames that travel with their times and geometry."""

import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .acquisition import Acquisition
from .errors import InputError
from .geometry import Geometry
from .scheme import SCHEMES, Scheme

MAX_SIDE = 2048
MAX_FRAMES = 256
MAX_SAMPLES = 2**28


def check_size(shape: tuple[int, ...]) -> None:
    """Refuse an (X, Y, slices, frames) shape past the limits, before memory is taken for it."""
    if min(shape) < 1:
        raise InputError(f"the series is empty: its shape is {shape}")
    if max(shape[:2]) > MAX_SIDE or shape[3] > MAX_FRAMES or math.prod(shape) > MAX_SAMPLES:
        raise InputError(
            f"a series of shape {shape} is past the limits of {MAX_SIDE} pixels a side, "
            f"{MAX_FRAMES} frames and {MAX_SAMPLES:,} samples; crop or split it"
        )


@dataclass(frozen=True)
class Source:
    """Where a series came from. Only `files` may identify a patient, so results leave it out."""

    files: tuple[Path, ...] = ()
    times_from: str = "given"
    scheme_from: str = "given"
    notes: tuple[str, ...] = ()
    acquisition: Acquisition = field(default_factory=Acquisition)


@dataclass(frozen=True, eq=False)
class Series:
    """Frames of one or more parallel slices.

    Attributes:
        frames: (X, Y, slices, frames), float32, or complex64 where there is phase. NaN marks a
            missing sample. Stored in Fortran order, so each image is contiguous, as in NIfTI.
        geometry: The grid of the first three axes.
        times_ms: (slices, frames) times since the preparation pulse, in the frames' order;
            `inf` marks an unprepared frame. None where the times are unknown.
        scheme: Decides the fit. `Scheme.NONE` where there are no times.
        signed: Whether the frames carry their polarity. Always true of complex frames.
        name: Safe as a folder name, and free of patient details.
        repetition_ms: (slices, frames) times between inversions, where they differ between the
            frames of a plain IR series; otherwise None.
    """

    frames: NDArray[Any]
    geometry: Geometry
    times_ms: NDArray[np.float64] | None = None
    scheme: Scheme = Scheme.NONE
    signed: bool = False
    name: str = "series"
    source: Source = field(default_factory=Source)
    repetition_ms: NDArray[np.float64] | None = None

    def __post_init__(self) -> None:
        shape = np.shape(self.frames)
        if len(shape) != 4 or shape[:3] != self.geometry.shape:
            raise InputError(
                f"frames must be (X, Y, slices, frames) on the grid {self.geometry.shape}, "
                f"not {shape}"
            )
        check_size(shape)
        has_phase = np.iscomplexobj(self.frames)
        frames = np.asfortranarray(self.frames, np.complex64 if has_phase else np.float32)
        object.__setattr__(self, "frames", frames)
        object.__setattr__(self, "signed", self.signed or has_phase)
        object.__setattr__(self, "scheme", Scheme(self.scheme))
        if self.repetition_ms is not None:
            repetition_ms = _times_per_slice(self.repetition_ms, shape[2:])
            object.__setattr__(self, "repetition_ms", repetition_ms)
        if self.times_ms is not None:
            object.__setattr__(self, "times_ms", _times_per_slice(self.times_ms, shape[2:]))
        elif self.scheme is not Scheme.NONE:
            raise InputError(f"the scheme {self.scheme} needs times; give one for each frame")

    @classmethod
    def from_array(
        cls,
        frames: ArrayLike,
        times_ms: ArrayLike | None,
        spacing_mm: ArrayLike,
        scheme: Scheme | str | None = None,
        *,
        signed: bool = False,
    ) -> Self:
        """Build a series from (X, Y, frames) or (X, Y, slices, frames), its times and pixel size.

        With times, `scheme` is required: it changes T1 by 10% or more, so it is never assumed.
        """
        array = np.asarray(frames)
        if array.ndim == 3:
            array = array[:, :, np.newaxis]
        if array.ndim != 4:
            raise InputError(f"frames must be (X, Y, [slices,] frames), not {array.shape}")
        if scheme is None and times_ms is not None:
            raise InputError(f"name the scheme, which decides the fit: {', '.join(SCHEMES)}")
        x, y, slices, _ = array.shape
        times = None if times_ms is None else np.asarray(times_ms, dtype=float)
        geometry = Geometry.from_spacing((x, y, slices), spacing_mm)
        return cls(array, geometry, times, Scheme(scheme or Scheme.NONE), signed)

    @property
    def n_slices(self) -> int:
        return int(self.frames.shape[2])

    @property
    def n_frames(self) -> int:
        return int(self.frames.shape[3])

    def __repr__(self) -> str:
        x, y, slices = self.geometry.shape
        size = f"{x} x {y} pixels, {slices} slice(s), {self.n_frames} frames"
        return f"<Series {self.name}: {size}, scheme {self.scheme}>"

    def _repr_png_(self) -> bytes:
        """The middle slice's frames, for a notebook."""
        from .pictures.drawing import frames_png

        return frames_png(np.abs(self.frames[:, :, self.n_slices // 2]), self.geometry)

    def real_frames(self) -> NDArray[np.float32]:
        """The frames as real numbers; complex ones take signs from the longest time's phase."""
        if not np.iscomplexobj(self.frames):
            return self.frames
        magnitude = np.abs(self.frames)
        if self.times_ms is None:
            return magnitude
        longest = self.frames[:, :, np.arange(self.n_slices), self.times_ms.argmax(axis=1)]
        return np.copysign(magnitude, (self.frames * longest.conj()[..., np.newaxis]).real)


def _times_per_slice(times_ms: ArrayLike, shape: tuple[int, ...]) -> NDArray[np.float64]:
    times = np.asarray(times_ms, dtype=np.float64)
    if times.shape not in {shape, shape[1:], (1, shape[1])}:
        raise InputError(
            f"{shape[1]} frames in {shape[0]} slice(s) need {shape[1]} times, or one such list "
            f"per slice, but the times have shape {times.shape}"
        )
    if not (times >= 0).all():
        raise InputError(f"times must be zero or more milliseconds, not {times.tolist()}")
    return np.broadcast_to(times, shape).copy()
