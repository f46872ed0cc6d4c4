"""What the pictures and the page show of a result: the part around the heart, with its contours."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import fitting
from ..analysis.segments import Measured, Table
from ..geometry import Geometry
from ..io.results import Result
from ..pictures.colours import Scale, noise
from ..pictures.view import View
from ..series import Series
from ..tissue import tissue
from ..verdict import Verdict

# The side of the window, in widths of the left ventricle: room for the right one and for breathing.
_SPAN = 1.7
_LEAST_PIXELS = 32


@dataclass(frozen=True)
class Line:
    """`points` are (column, row) in the window. `tone` is a verdict, or "heart" or "right"."""

    points: list[list[float]]
    tone: str


@dataclass(frozen=True)
class Mark:
    at: list[float]
    text: str
    tone: str


@dataclass(frozen=True, eq=False)
class Scene:
    """`before` is the uncorrected series, if there was one, and `table` the result's segments."""

    result: Result
    before: Series | None
    table: Table

    @cached_property
    def window(self) -> tuple[slice, slice]:
        """A square around the hearts; or the whole image, unless every slice has a heart."""
        hearts = [heart for heart in self.result.hearts if heart]
        shape = np.array(self.result.geometry.shape[:2])
        if len(hearts) < len(self.result.hearts):
            return slice(0, int(shape[0])), slice(0, int(shape[1]))
        spacing_mm = self.result.geometry.spacing_mm
        wall = np.vstack([heart.epicardium for heart in hearts])
        both = np.vstack([heart.epicardium + heart.right_ventricle for heart in hearts])
        widths_mm = [(np.ptp(points, axis=0) * spacing_mm).max() for points in (wall, both)]
        side_mm = max(_SPAN * widths_mm[0], 1.1 * widths_mm[1])
        size = np.minimum(np.maximum(np.ceil(side_mm / np.array(spacing_mm)), _LEAST_PIXELS), shape)
        centre = (both.min(axis=0) + both.max(axis=0)) / 2
        start = np.clip(np.round(centre - (size - 1) / 2), 0, shape - size)
        first, second = (slice(int(a), int(a + n)) for a, n in zip(start, size, strict=True))
        return first, second

    @property
    def origin(self) -> NDArray[np.intp]:
        return np.array([part.start for part in self.window])

    @cached_property
    def whole_view(self) -> View:
        return View.of(self.result.geometry)

    @cached_property
    def view(self) -> View:
        axes, spacing_mm = self.whole_view.axes, self.result.geometry.spacing_mm
        columns, rows = (self.window[axis].stop - self.window[axis].start for axis in axes)
        size_mm = columns * spacing_mm[axes[0]], rows * spacing_mm[axes[1]]
        return replace(self.whole_view, size=(columns, rows), size_mm=size_mm)

    @cached_property
    def after(self) -> Series:
        return self._cropped(self.result.corrected)

    @cached_property
    def uncorrected(self) -> Series | None:
        return self._cropped(self.before) if self.before else None

    @cached_property
    def body(self) -> NDArray[np.bool_]:
        return tissue(self.after.frames)

    @cached_property
    def air(self) -> NDArray[np.bool_]:
        return noise(self.body, self.result.maps.r_squared[self.window])

    @cached_property
    def t1_before_ms(self) -> NDArray[np.float32] | None:
        if not (self.uncorrected and self.result.has_maps):
            return None
        return fitting.fit(self.uncorrected, self.result.meta.fit).t1_ms

    @cached_property
    def scale(self) -> Scale:
        has_maps = self.result.has_maps
        return Scale.for_t1(self.result.maps.t1_ms[self.window][self.body] if has_maps else [])

    @property
    def worst_slice(self) -> int:
        quality = self.result.meta.quality
        return quality.slices.index(quality.worst)

    def measured(self, index: int) -> Measured | None:
        return next((part for part in self.table.slices if part.placed.slice_index == index), None)

    def place(self, voxels: Any) -> Any:
        """Voxel positions as (column, row) in the window."""
        return self.view.place(voxels - self.origin).round(2).tolist()

    @cached_property
    def overlays(self) -> list[tuple[list[Line], list[Mark]]]:
        """Each slice's contours, with each segment's number and its arc in its verdict's colour."""
        return [self._overlay(index) for index in range(len(self.result.hearts))]

    def _overlay(self, index: int) -> tuple[list[Line], list[Mark]]:
        if not (heart := self.result.hearts[index]):
            return [], []
        tones = {"heart": [heart.endocardium, heart.epicardium], "right": [heart.right_ventricle]}
        lines = [
            Line(self.place(contour + contour[:1]), tone)
            for tone, contours in tones.items()
            for contour in filter(None, contours)
        ]
        marks, centre, wall = [], heart.centre, np.array(heart.epicardium)
        if measured := self.measured(index):
            for region, row in zip(measured.regions, measured.rows, strict=True):
                if region.segment and len(arc := _arc(wall, centre, self._voxels(region.pixels))):
                    beside = centre + 1.25 * (arc[len(arc) // 2] - centre)
                    marks.append(Mark(self.place(beside), str(region.segment), row["verdict"]))
                    if row["verdict"] != Verdict.PASS:
                        lines.append(Line(self.place(arc), row["verdict"]))
        return lines, marks

    def _voxels(self, pixels: NDArray[np.bool_]) -> NDArray[Any]:
        return np.argwhere(pixels[self.window]) + self.origin

    def _cropped(self, series: Series) -> Series:
        frames = series.frames[self.window]
        x, y, slices, _ = frames.shape
        return replace(
            series, frames=frames, geometry=Geometry((x, y, slices), series.geometry.affine)
        )


def _arc(points: NDArray[Any], centre: NDArray[Any], pixels: NDArray[Any]) -> NDArray[Any]:
    """A contour's points that lie in the directions of these (n, 2) pixels, in order."""
    if not len(pixels):
        return pixels
    wall, own = ((at - centre) @ [1, 1j] for at in (points, pixels))
    angles, covered = (np.angle(at * own.mean().conjugate()) for at in (wall, own))
    inside = np.flatnonzero((angles >= covered.min()) & (angles <= covered.max()))
    return points[inside[np.argsort(angles[inside])]]
