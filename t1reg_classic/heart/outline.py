"""What a user drew, and placing it on a result beside the contours that were found."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ..contours import BLOOD, LEVELS, MYOCARDIUM, Heart, Level
from ..errors import InputError
from ..geometry import Geometry
from ..io.formats.masks import is_whole_numbers, read_mask, read_masks
from ..io.formats.tables import Row, read_table
from ..motion import Motion


@dataclass(frozen=True, eq=False)
class Outline:
    """A mask, two RV insertion points and a level. Each replaces the result's own.

    A mask with neither points nor a level is a plain label map.

    Attributes:
        mask: A label image's file, matched by patient geometry, or an array on the result's grid.
        rv_anterior, rv_inferior: Voxel indices (i, j) on the result's grid.
        slice_index: Needed only where several slices are marked and there are points or a level.
        frame: The source frame that mask and points were drawn on, whose saved motion then
            carries them along. None if they were drawn on the map or the corrected frames.
        endo_margin_pct, epi_margin_pct: The inner and outer share of the wall's thickness that is
            left out, against partial volume with blood and fat.
    """

    mask: Path | str | NDArray[Any] | None = None
    rv_anterior: tuple[float, float] | None = None
    rv_inferior: tuple[float, float] | None = None
    level: Level | None = None
    slice_index: int | None = None
    frame: int | None = None
    blood_label: int = BLOOD
    wall_label: int = MYOCARDIUM
    endo_margin_pct: float = 20.0
    epi_margin_pct: float = 20.0

    def __post_init__(self) -> None:
        if (self.rv_anterior is None) != (self.rv_inferior is None):
            raise InputError("give both RV insertion points, or neither")
        if self.level not in (None, *LEVELS):
            raise InputError(f"the level must be basal, mid or apical, not {self.level!r}")
        if self.blood_label == self.wall_label or 0 in (self.blood_label, self.wall_label):
            raise InputError("blood and wall need two different labels, other than 0")
        margins = (self.endo_margin_pct, self.epi_margin_pct)
        if not (min(margins) >= 0 and sum(margins) <= 90):
            raise InputError(f"the margins must be 0% or more, and 90% together at most: {margins}")

    def error(self, cause: str) -> InputError:
        if self.mask is None:
            return InputError(cause)
        return InputError(f"{self.mask if isinstance(self.mask, str | Path) else 'mask'}: {cause}")


@dataclass(frozen=True, eq=False)
class Placed:
    """One slice of an outline at the corrected position, completed from the heart found there.

    Attributes:
        labels: (X, Y), the mask's, or else the heart's.
        points: The anterior and the inferior insertion point; None for a plain label map.
    """

    outline: Outline
    slice_index: int
    labels: NDArray[Any]
    points: NDArray[np.float64] | None
    level: Level | None
    geometry: Geometry
    heart: Heart | None = None

    @classmethod
    def of_heart(
        cls, heart: Heart, geometry: Geometry, index: int = 0, outline: Outline | None = None
    ) -> Self:
        outline, points = outline or Outline(), np.array([heart.rv_anterior, heart.rv_inferior])
        labels, level = heart.labels(geometry.shape), outline.level or heart.level
        return cls(outline, index, labels, points, level, geometry, heart)

    @property
    def spacing_mm(self) -> tuple[float, float]:
        return self.geometry.spacing_mm


def place(
    outline: Outline,
    geometry: Geometry,
    hearts: Sequence[Heart | None],
    motion: Motion | None = None,
) -> list[Placed]:
    """The outline on each slice that its mask marks, or else that has a heart.

    `motion` is the result's, and is needed only for an outline drawn on a source frame.
    """
    carrier = None
    if outline.frame is not None:
        if motion is None:
            raise outline.error("moving it from a frame takes a result, with its saved motion")
        carrier = motion.of_frame(outline.frame)
    if outline.mask is None:
        labels, marked = None, [index for index, heart in enumerate(hearts) if heart]
    else:
        labels = _labels(outline, outline.mask, geometry, motion)
        if carrier:
            labels = carrier.warp_labels(labels[..., np.newaxis])[..., 0]
        marked = np.flatnonzero(labels.any(axis=(0, 1))).tolist()

    placed = []
    for index in _chosen(outline, marked):
        heart, points = hearts[index], _points(outline, geometry, carrier, index)
        if labels is None:
            assert heart is not None
            own = Placed.of_heart(heart, geometry, index, outline)
            placed.append(own if points is None else replace(own, points=points))
            continue
        level = outline.level
        if (points is None) != (level is None):
            if heart is None:
                raise outline.error(
                    f"no heart was found in slice {index}, so AHA segments need both RV "
                    "insertion points and the level"
                )
            points = np.array([heart.rv_anterior, heart.rv_inferior]) if points is None else points
            level = level or heart.level
        placed.append(Placed(outline, index, labels[:, :, index], points, level, geometry, heart))
    return placed


def _chosen(outline: Outline, marked: list[int]) -> list[int]:
    listed, own = ", ".join(map(str, marked)), outline.mask is None
    if not marked:
        raise outline.error(
            "no short-axis heart was found in this series; give a mask, or draw it in the review"
            if own
            else "it marks no pixel of this series; check that it belongs to it"
        )
    subject = "the contours mark" if own else "it marks"
    if outline.slice_index is not None:
        if outline.slice_index not in marked:
            raise outline.error(
                f"{subject} nothing in slice {outline.slice_index}, only in {listed}"
            )
        return [outline.slice_index]
    if len(marked) > 1 and (outline.level or outline.rv_anterior is not None):
        raise outline.error(
            f"{subject} the slices {listed}; name the one that is meant with `slice_index=`"
        )
    return marked


def _points(
    outline: Outline, geometry: Geometry, carrier: Motion | None, index: int
) -> NDArray[np.float64] | None:
    if outline.rv_anterior is None:
        return None
    points = np.array([outline.rv_anterior, outline.rv_inferior], float)
    last = np.array(geometry.shape[:2]) - 1
    if points.shape != (2, 2) or not ((points >= 0) & (points <= last)).all():
        raise InputError(
            f"the insertion points {points.tolist()} must be voxel indices "
            f"from 0,0 to {last[0]},{last[1]}"
        )
    return carrier.inverse().source_points(points, index, 0) if carrier else points


def _labels(
    outline: Outline, mask: Path | str | NDArray[Any], geometry: Geometry, motion: Motion | None
) -> NDArray[Any]:
    if isinstance(mask, str | Path):
        if outline.frame is None or motion is None:
            return read_mask(mask, geometry)
        frames = read_masks(mask, geometry, motion.n_frames)
        return frames[..., outline.frame if frames.shape[3] > 1 else 0]
    labels = np.atleast_3d(mask)
    if labels.shape != geometry.shape:
        raise outline.error(f"its shape is {labels.shape}, but the series has {geometry.shape}")
    if not is_whole_numbers(labels):
        raise outline.error("labels must be whole numbers from 0")
    return np.rint(np.nan_to_num(labels.astype(float))).astype(np.int32)


def read_outlines(path: Path | str, **common: Any) -> list[tuple[str, Outline]]:
    """A table's outlines, each with its `result` cell. `common` sets fields of all of them."""
    return [(row["result"], outline_of(row, **common)) for row in read_table(path, ["mask"])]


def outline_of(row: Row, **common: Any) -> Outline:
    fields: dict[str, Any] = common | {"mask": row.file("mask") if row["mask"] else None}
    if row["level"]:
        fields["level"] = row["level"].lower()
    for point in ("rv_anterior", "rv_inferior"):
        # A cell each, since a spreadsheet would take 100,80 for the number 100.8.
        if row[point] or row[f"{point}_i"] or row[f"{point}_j"]:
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
