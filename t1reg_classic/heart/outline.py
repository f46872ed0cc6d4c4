"""What a user drew, and placing it on a result."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from ..geometry import Geometry
from ..io.formats.masks import is_whole_numbers, read_mask, read_masks
from ..io.formats.tables import Row, read_table
from ..io.results import Result

Level = Literal["basal", "mid", "apical"]
LEVELS = ("basal", "mid", "apical")


@dataclass(frozen=True, eq=False)
class Outline:
    """A mask, and for AHA segments the two RV insertion points and the level of its slice.

    Attributes:
        mask: A label image's file, matched by patient geometry, or an array on the result's grid.
        rv_anterior, rv_inferior: Voxel indices (i, j) on the result's grid.
        slice_index: Needed only where the mask marks several slices and there are points.
        frame: The source frame that mask and points were drawn on, whose saved motion then
            carries them along. None if they were drawn on the map or the corrected frames.
        endo_margin_pct, epi_margin_pct: The inner and outer share of the wall's thickness that is
            left out, against partial volume with blood and fat.
    """

    mask: Path | str | NDArray[Any]
    rv_anterior: tuple[float, float] | None = None
    rv_inferior: tuple[float, float] | None = None
    level: Level | None = None
    slice_index: int | None = None
    frame: int | None = None
    blood_label: int = 1
    wall_label: int = 2
    endo_margin_pct: float = 20.0
    epi_margin_pct: float = 20.0

    def __post_init__(self) -> None:
        given = [part is not None for part in (self.rv_anterior, self.rv_inferior, self.level)]
        if any(given) and not all(given):
            raise InputError("AHA segments need both RV insertion points and the level")
        if self.level not in (None, *LEVELS):
            raise InputError(f"the level must be basal, mid or apical, not {self.level!r}")
        if self.blood_label == self.wall_label or 0 in (self.blood_label, self.wall_label):
            raise InputError("blood and wall need two different labels, other than 0")
        margins = (self.endo_margin_pct, self.epi_margin_pct)
        if not (min(margins) >= 0 and sum(margins) <= 90):
            raise InputError(f"the margins must be 0% or more, and 90% together at most: {margins}")

    def error(self, cause: str) -> InputError:
        return InputError(f"{self.mask if isinstance(self.mask, str | Path) else 'mask'}: {cause}")


@dataclass(frozen=True, eq=False)
class Placed:
    """One slice of an outline, at the corrected position: (X, Y) labels and (2, 2) points."""

    outline: Outline
    slice_index: int
    labels: NDArray[Any]
    points: NDArray[np.float64] | None
    spacing_mm: tuple[float, float]


def place(outline: Outline, geometry: Geometry, result: Result | None) -> list[Placed]:
    """The outline on each slice that it marks."""
    if outline.frame is not None and result is None:
        raise outline.error("moving it from a frame takes a result, with its saved motion")
    motion = result.motion.of_frame(outline.frame) if result and outline.frame is not None else None
    labels = _labels(outline, geometry, result.motion.n_frames if result and motion else None)
    if motion:
        labels = motion.warp_labels(labels[..., np.newaxis])[..., 0]

    marked = np.flatnonzero(labels.any(axis=(0, 1))).tolist()
    if not marked:
        raise outline.error("it marks no pixel of this series; check that it belongs to it")
    listed = ", ".join(map(str, marked))
    if outline.slice_index is not None:
        if outline.slice_index not in marked:
            raise outline.error(
                f"it marks nothing in slice {outline.slice_index}, only in {listed}"
            )
        marked = [outline.slice_index]
    points = None
    if outline.level:
        if len(marked) > 1:
            raise outline.error(
                f"it marks the slices {listed}; name the points' slice with --slice, "
                "or give a row for each with --table"
            )
        points = np.array([outline.rv_anterior, outline.rv_inferior], float)
        last = np.array(geometry.shape[:2]) - 1
        if points.shape != (2, 2) or not ((points >= 0) & (points <= last)).all():
            raise InputError(
                f"the insertion points {points.tolist()} must be voxel indices "
                f"from 0,0 to {last[0]},{last[1]}"
            )
        if motion:
            points = motion.inverse().source_points(points, marked[0], 0)
    return [Placed(outline, k, labels[:, :, k], points, geometry.spacing_mm) for k in marked]


def _labels(outline: Outline, geometry: Geometry, n_frames: int | None) -> NDArray[Any]:
    if isinstance(outline.mask, str | Path):
        if outline.frame is None or n_frames is None:
            return read_mask(outline.mask, geometry)
        frames = read_masks(outline.mask, geometry, n_frames)
        return frames[..., outline.frame if frames.shape[3] > 1 else 0]
    labels = np.atleast_3d(outline.mask)
    if labels.shape != geometry.shape:
        raise outline.error(f"its shape is {labels.shape}, but the series has {geometry.shape}")
    if not is_whole_numbers(labels):
        raise outline.error("labels must be whole numbers from 0")
    return np.rint(np.nan_to_num(labels.astype(float))).astype(np.int32)


def read_outlines(path: Path | str, **common: Any) -> list[tuple[str, Outline]]:
    """A table's outlines, each with its `result` cell. `common` sets fields of all of them."""
    return [(row["result"], outline_of(row, **common)) for row in read_table(path, ["mask"])]


def outline_of(row: Row, **common: Any) -> Outline:
    fields: dict[str, Any] = common | {"mask": row.file("mask")}
    if row["level"]:
        fields["level"] = row["level"].lower()
    for point in ("rv_anterior", "rv_inferior"):
        # A cell each, since a spreadsheet would take 100,80 for the number 100.8.
        if row[point] or row["level"] or row[f"{point}_i"] or row[f"{point}_j"]:
            fields[point] = (row.number(f"{point}_i"), row.number(f"{point}_j"))
    for column, name in (("slice", "slice_index"), ("frame", "frame")):
        if row[column]:
            if not row.number(column).is_integer():
                raise row.error(f"{column} must be a whole number, not {row[column]!r}")
            fields[name] = int(row.number(column))
    try:
        return Outline(**fields)
    except InputError as error:
        raise row.error(str(error)) from error
