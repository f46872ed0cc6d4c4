"""The motion of a series, and moving frames, masks and points with it."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _kernels
from .errors import InputError
from .geometry import Geometry
from .series import Series


@dataclass(frozen=True, eq=False, repr=False)
class Motion:
    """One in-plane displacement field per frame: `corrected[k](x) = frame[k](x + u[k](x))`.

    Attributes:
        displacement_mm: u as (X, Y, slices, frames, 2), along the first and second array axes.
        reference: The frame that does not move, or None for the series' mean position.
    """

    displacement_mm: NDArray[np.float32]
    geometry: Geometry
    reference: int | None = None

    def __post_init__(self) -> None:
        field = np.asfortranarray(self.displacement_mm, np.float32)
        if field.ndim != 5 or field.shape[:3] != self.geometry.shape or field.shape[4] != 2:
            raise InputError(
                "a displacement must be (X, Y, slices, frames, 2) on the grid "
                f"{self.geometry.shape}, not {field.shape}"
            )
        object.__setattr__(self, "displacement_mm", field)

    def __repr__(self) -> str:
        most_mm = np.linalg.norm(self.displacement_mm, axis=-1).max()
        return f"<Motion of {self.n_frames} frames on {self.geometry.shape}: to {most_mm:.1f} mm>"

    @classmethod
    def zero(cls, series: Series) -> Self:
        return cls(np.zeros((*series.frames.shape, 2), np.float32, order="F"), series.geometry)

    @property
    def n_frames(self) -> int:
        return int(self.displacement_mm.shape[3])

    def apply(self, series: Series) -> Series:
        """The corrected series. Samples from outside the field of view are NaN."""
        frames = self.warp(series.frames)
        if not series.signed:
            np.maximum(frames, 0, out=frames)  # cubic interpolation overshoots at dark edges
        return replace(series, frames=frames)

    def warp(self, images: NDArray[Any], *, cubic: bool = True) -> NDArray[Any]:
        """Move (X, Y, slices, frames) images, each with its frame, to the corrected position."""
        if images.shape != self.displacement_mm.shape[:4]:
            raise InputError(
                f"this motion moves images of shape {self.displacement_mm.shape[:4]}, "
                f"not {images.shape}"
            )
        if np.iscomplexobj(images):
            return self.warp(images.real, cubic=cubic) + 1j * self.warp(images.imag, cubic=cubic)
        return self._sample(images, cubic=cubic, extend=False)

    def warp_labels(self, labels: NDArray[Any]) -> NDArray[Any]:
        """As `warp` for label maps: each pixel takes the label that covers most of it."""
        moved = np.zeros_like(labels)
        best = np.zeros(labels.shape, np.float32, order="F")
        for label in np.unique(labels):
            share = self.warp(labels == label, cubic=False)
            moved[share > best] = label
            np.fmax(best, share, out=best)
        return moved

    def source_points(self, points: ArrayLike, slice_index: int, frame: int) -> NDArray[np.float64]:
        """Where corrected (n, 2) voxel positions lie in a source frame. See `inverse` too."""
        from scipy.ndimage import map_coordinates

        at = np.atleast_2d(np.asarray(points, dtype=float))
        field = np.moveaxis(self.displacement_mm[:, :, slice_index, self._frame(frame)], -1, 0)
        shift = [map_coordinates(u, at.T, order=1, mode="nearest") for u in field]
        return at + np.transpose(shift) / self.geometry.spacing_mm

    def of_frame(self, frame: int) -> Motion:
        """The motion of one frame alone, for an (X, Y, slices, 1) image drawn on it."""
        return Motion(self.displacement_mm[:, :, :, [self._frame(frame)]], self.geometry)

    def inverse(self) -> Motion:
        """The motion that takes corrected images back to each frame's own position."""
        field = _kernels.invert(self._planes(), self.geometry.spacing_mm)
        return Motion(field.reshape(self.displacement_mm.shape[::-1]).T, self.geometry)

    def then(self, later: Motion) -> Motion:
        """One motion that equals warping with this one, then with `later`."""
        field = np.broadcast_to(later.displacement_mm, self.displacement_mm.shape)
        step = Motion(field, self.geometry)
        moved = [step._sample(u.T, cubic=False, extend=True).T for u in self.displacement_mm.T]
        return Motion(step.displacement_mm + np.stack(moved).T, self.geometry)

    def on_frame(self, frame: int) -> Motion:
        """The same alignment, at the position of `frame`, which then does not move."""
        field = self.then(self.of_frame(frame).inverse()).displacement_mm
        field[:, :, :, frame] = 0
        return Motion(field, self.geometry, frame)

    def jacobian(self) -> NDArray[np.float32]:
        """The local change of area, (X, Y, slices, frames). A field folds where it is <= 0."""
        ratios = _kernels.jacobian(self._planes(), self.geometry.spacing_mm)
        return ratios.reshape(self.displacement_mm.shape[3::-1]).T

    def _frame(self, frame: int) -> int:
        if not 0 <= frame < self.n_frames:
            raise InputError(f"there is no frame {frame}; frames run from 0 to {self.n_frames - 1}")
        return frame

    def _planes(self) -> NDArray[np.float32]:
        """The field as the kernels take it, (2, images, Y, X), without a copy."""
        return self.displacement_mm.T.reshape(2, -1, *self.geometry.shape[1::-1])

    def _sample(self, images: NDArray[Any], *, cubic: bool, extend: bool) -> NDArray[np.float32]:
        planes = self._planes()
        stack = np.asfortranarray(images, np.float32).T.reshape(planes.shape[1:])
        moved = _kernels.resample(stack, planes, self.geometry.spacing_mm, cubic, extend)
        return moved.reshape(images.shape[::-1]).T


def resample(images: NDArray[Any], at: NDArray[Any], *, cubic: bool = True) -> NDArray[Any]:
    """(X, Y, n) images at the voxel positions `at`, which are (2, X', Y') for any other grid.

    As in `Motion.warp`, samples from outside the field of view are NaN.
    """
    size, wanted = np.array(images.shape[:2]), at.shape[1:]
    x, y = np.maximum(size, wanted)  # the kernel moves images within one grid
    padded = np.pad(images, ((0, x - size[0]), (0, y - size[1]), (0, 0)), mode="edge")
    field = np.zeros((x, y, 1, images.shape[2], 2), np.float32, order="F")
    inner = slice(wanted[0]), slice(wanted[1])
    field[*inner, 0] = np.moveaxis(at - np.indices(wanted), 0, -1)[:, :, None]
    moved = Motion(field, Geometry((x, y, 1), np.eye(4))).warp(padded[:, :, None], cubic=cubic)
    outside = (at > size[:, None, None] - 0.5).any(axis=0)
    return np.where(outside[..., None], np.nan, moved[*inner, 0])
