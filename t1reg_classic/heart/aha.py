"""Dividing a short-axis slice into the wall's AHA segments, its septum and the blood pool."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from ..errors import InputError
from .outline import Placed

Mask = NDArray[np.bool_]

_SIX = ("anteroseptal", "inferoseptal", "inferior", "inferolateral", "anterolateral", "anterior")
# Each level's segments, from the anterior RV insertion through the septum.
SEGMENTS = {
    "basal": dict(zip((2, 3, 4, 5, 6, 1), _SIX, strict=True)),
    "mid": dict(zip((8, 9, 10, 11, 12, 7), _SIX, strict=True)),
    "apical": {14: "septal", 15: "inferior", 16: "lateral", 13: "anterior"},
}
_BLOOD_MARGIN_MM = 3.0
_FARTHEST_POINT_MM = 20.0
_SEPTUM_DEG = (30, 172)


@dataclass(frozen=True, eq=False)
class Region:
    """The (X, Y) pixels behind one row of a table. `segment` is set for AHA segments."""

    name: str
    pixels: Mask
    segment: int | None = None


def wall_and_cavity(placed: Placed) -> tuple[Mask, Mask]:
    """The wall within its margins, and the cavity with any papillary muscles.

    Without insertion points, two separate patches will do; they are taken as they are.
    """
    outline = placed.outline
    wall, blood = placed.labels == outline.wall_label, placed.labels == outline.blood_label
    heart = ndimage.binary_fill_holes(wall | blood)
    # Islands with the wall's label are papillary muscles.
    wall = ndimage.binary_propagation(
        wall & ndimage.binary_dilation(~heart, border_value=1), np.ones((3, 3)), wall
    )
    cavity = heart & ~wall
    found = ", ".join(f"{label:g}" for label in np.unique(placed.labels)[:12] if label)
    remedy = f"its labels are {found}; name the right ones with --blood-label and --wall-label"
    if (placed.labels == outline.wall_label).any() and blood.any() and not wall.any():
        raise outline.error(f"the blood surrounds the wall; {remedy}")
    if not (wall.any() and cavity.any()):
        missing = "blood, nor a closed wall" if wall.any() else "wall"
        raise outline.error(f"slice {placed.slice_index} has no {missing}; {remedy}")
    if not _surrounds(wall, blood if blood.any() else cavity, placed.spacing_mm):
        if placed.points is not None:
            raise outline.error(f"the wall does not lie around the blood; {remedy}")
        return wall, blood if blood.any() else cavity
    # The boundaries lie half a pixel short of the nearest pixel beyond them.
    inward, outward = (
        ndimage.distance_transform_edt(away, placed.spacing_mm)[wall] - min(placed.spacing_mm) / 2
        for away in (~cavity, heart)
    )
    depth_pct = np.round(100 * inward / (inward + outward), 6)
    wall[wall] = (depth_pct >= outline.endo_margin_pct) & (
        100 - depth_pct >= outline.epi_margin_pct
    )
    if not wall.any():
        raise outline.error("the margins leave nothing of the wall; make them smaller")
    return wall, cavity


def wall_regions(placed: Placed, wall: Mask, cavity: Mask) -> list[Region]:
    """The segments and the septum where there are insertion points, then the whole wall."""
    level = placed.outline.level
    if placed.points is None or level is None:
        return [Region("wall", wall)]
    centre = np.argwhere(cavity).mean(axis=0)
    _check_points(placed, placed.points, wall, centre)
    offsets = np.moveaxis(np.indices(wall.shape), 0, -1) - centre
    anterior, inferior = _complex_mm(placed.points - centre, placed.spacing_mm)
    septum_deg = np.angle(inferior / anterior, deg=True)
    if not _SEPTUM_DEG[0] <= abs(septum_deg) <= _SEPTUM_DEG[1]:
        raise InputError(
            f"the insertion points lie {abs(septum_deg):.0f} degrees apart around the cavity, "
            "which does not show where the septum is; mark the two places where the RV meets the LV"
        )
    # The short way from one point to the other crosses the septum, however the image is stored.
    angle_deg = np.angle(_complex_mm(offsets, placed.spacing_mm) / anterior, deg=True)
    angle_deg *= np.sign(septum_deg)
    if level == "apical":
        angle_deg -= abs(septum_deg) / 2 - 45
    names = SEGMENTS[level]
    sector = np.round(angle_deg, 6) % 360 // (360 / len(names))
    regions = [
        Region(f"{level} {name}", wall & (sector == index), number)
        for index, (number, name) in enumerate(names.items())
    ]
    septum = np.any([region.pixels for region in regions if "septal" in region.name], axis=0)
    regions.sort(key=lambda region: region.segment or 0)
    return [*regions, Region("septum", septum), Region("wall", wall)]


def blood_pool(
    placed: Placed, wall: Mask, cavity: Mask, *maps: tuple[NDArray[Any], NDArray[Any]]
) -> Region:
    """The cavity's blood, clear of the wall and of whatever looks like muscle in any (T1, SD)."""
    blood = cavity & (placed.labels == placed.outline.blood_label)
    blood = blood if blood.any() else cavity
    depth_mm = ndimage.distance_transform_edt(blood, placed.spacing_mm)
    pool = depth_mm > min(_BLOOD_MARGIN_MM, depth_mm.max() / 2)
    for t1_ms, sd_ms in maps:
        valid = np.isfinite(t1_ms)
        if not ((valid & pool).any() and (valid & wall).any()):
            continue
        muscle_ms = np.median(t1_ms[valid & wall])
        # Muscle may fill half the cavity, so blood is the quartile that is least like it.
        quartiles = np.percentile(t1_ms[valid & pool], [25, 75])
        blood_ms = quartiles[np.abs(quartiles - muscle_ms).argmax()]
        if abs(blood_ms - muscle_ms) < 3 * np.median(sd_ms[valid & pool]):
            continue  # too alike to tell apart, and so to matter
        muscle = cavity & (np.abs(t1_ms - muscle_ms) < np.abs(t1_ms - blood_ms))
        clear = pool & ~ndimage.binary_dilation(muscle)
        pool = clear if clear.sum() >= 10 else pool & ~muscle
    return Region("blood", pool)


def _complex_mm(offsets: NDArray[Any], spacing_mm: tuple[float, float]) -> NDArray[Any]:
    return offsets[..., 0] * spacing_mm[0] + 1j * offsets[..., 1] * spacing_mm[1]


def _surrounds(wall: Mask, blood: Mask, spacing_mm: tuple[float, float]) -> bool:
    """Whether the wall lies outside the blood, and more than halfway round it."""
    centre = np.argwhere(blood).mean(axis=0)
    outer, inner = (_complex_mm(np.argwhere(part) - centre, spacing_mm) for part in (wall, blood))
    directions = np.unique(np.angle(outer, deg=True) % 360 // 30).size
    return bool(directions > 7 and np.abs(outer).mean() > np.abs(inner).mean())


def _check_points(placed: Placed, points: NDArray[Any], wall: Mask, centre: NDArray[Any]) -> None:
    ring = np.argwhere(wall)
    inner_mm = np.abs(_complex_mm(ring - centre, placed.spacing_mm)).min()
    for name, point in zip(("anterior", "inferior"), points, strict=True):
        gap_mm = np.abs(_complex_mm(ring - point, placed.spacing_mm)).min()
        central = abs(_complex_mm(point - centre, placed.spacing_mm)) <= inner_mm / 2
        if central or gap_mm > _FARTHEST_POINT_MM:
            raise InputError(
                f"the {name} insertion point {point[0]:.0f},{point[1]:.0f} is {gap_mm:.0f} mm from "
                f"the wall, whose centre is {centre[0]:.0f},{centre[1]:.0f}; give voxel indices "
                "from 0, along the first and then the second array axis"
            )
