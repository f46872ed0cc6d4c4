"""Dividing a short-axis slice into the wall's AHA segments, its septum and the blood pool."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..contours import BLOOD, MYOCARDIUM, Contour, Heart
from ..geometry import Geometry
from .drawn import check_drawing, drawn_parts
from .outline import Placed
from .plane import Mask, as_complex_mm, grown

_SIX = ("anteroseptal", "inferoseptal", "inferior", "inferolateral", "anterolateral", "anterior")
# Each level's segments, from the anterior RV insertion through the septum.
SEGMENTS = {
    "basal": dict(zip((2, 3, 4, 5, 6, 1), _SIX, strict=True)),
    "mid": dict(zip((8, 9, 10, 11, 12, 7), _SIX, strict=True)),
    "apical": {14: "septal", 15: "inferior", 16: "lateral", 13: "anterior"},
}
_BLOOD_MARGIN_MM = 3.0


@dataclass(frozen=True, eq=False)
class Region:
    """The (X, Y) pixels behind one row of a table. `segment` is set for AHA segments."""

    name: str
    pixels: Mask
    segment: int | None = None


@dataclass(frozen=True, eq=False)
class Parts:
    """A slice's left ventricle, as (X, Y) pixels.

    Attributes:
        wall: Within its margins.
        cavity: With any papillary muscles.
        pool: The cavity's blood, clear of its border.
    """

    wall: Mask
    cavity: Mask
    pool: Mask
    centre: NDArray[np.float64]


def regions_of(heart: Heart, geometry: Geometry) -> list[Region]:
    """A heart's segments, septum and wall, within the usual margins."""
    placed = Placed.of_heart(heart, geometry)
    return wall_regions(placed, parts_of(placed))


def parts_of(placed: Placed) -> Parts:
    """From the user's mask if there is one, else from the contours. Refuses a wrong drawing."""
    outline, spacing_mm = placed.outline, placed.spacing_mm
    depth: NDArray[Any] | None
    if outline.mask is None:
        assert placed.heart is not None
        wall, cavity = placed.labels == MYOCARDIUM, placed.labels == BLOOD
        blood = cavity
        depth, blood_mm = _depths(placed.heart, wall.shape, spacing_mm)
    else:
        wall, cavity, blood, depth, blood_mm = drawn_parts(placed)
    if depth is not None:
        depth_pct = np.round(100 * depth, 6)
        wall[wall] = (depth_pct >= outline.endo_margin_pct) & (
            100 - depth_pct >= outline.epi_margin_pct
        )
    pool = blood.copy()
    pool[blood] = blood_mm > min(_BLOOD_MARGIN_MM, blood_mm.max(initial=0) / 2)
    # Hypertrophy can leave the cavity smaller than a pixel.
    centre = np.argwhere(cavity if cavity.any() else placed.labels == MYOCARDIUM).mean(axis=0)
    check_drawing(placed, wall, blood, centre)
    return Parts(wall, cavity, pool, centre)


def wall_regions(placed: Placed, parts: Parts, excluded: Collection[int] = ()) -> list[Region]:
    """The segments and the septum where there are insertion points, then the whole wall."""
    level, wall = placed.level, parts.wall
    if placed.points is None or level is None:
        return [Region("wall", wall)]
    anterior, inferior = as_complex_mm(placed.points - parts.centre, placed.spacing_mm)
    septum_deg = np.angle(inferior * anterior.conjugate(), deg=True)
    offsets = as_complex_mm(np.argwhere(wall) - parts.centre, placed.spacing_mm)
    # The short way from one point to the other crosses the septum, however the image is stored.
    angle_deg = np.angle(offsets * anterior.conjugate(), deg=True) * np.sign(septum_deg)
    if level == "apical":
        angle_deg -= abs(septum_deg) / 2 - 45
    names = SEGMENTS[level]
    sector = np.full(wall.shape, -1, np.int8)
    sector[wall] = np.round(angle_deg, 6) % 360 // (360 / len(names))
    sector[np.isin(sector, [k for k, number in enumerate(names) if number in excluded])] = -1
    regions = [
        Region(f"{level} {name}", sector == index, number)
        for index, (number, name) in enumerate(names.items())
    ]
    septum = np.any([region.pixels for region in regions if "septal" in region.name], axis=0)
    regions.sort(key=lambda region: region.segment or 0)
    return [*regions, Region("septum", septum), Region("wall", sector >= 0)]


def blood_pool(parts: Parts, *maps: tuple[NDArray[Any], NDArray[Any]]) -> Region:
    """The cavity's blood, clear of the wall and of whatever looks like muscle in any (T1, SD)."""
    pool = parts.pool
    for t1_ms, sd_ms in maps:
        valid = np.isfinite(t1_ms)
        if not ((valid & pool).any() and (valid & parts.wall).any()):
            continue
        muscle_ms = np.median(t1_ms[valid & parts.wall])
        # Muscle may fill half the cavity, so blood is the quartile that is least like it.
        quartiles = np.percentile(t1_ms[valid & pool], [25, 75])
        blood_ms = quartiles[np.abs(quartiles - muscle_ms).argmax()]
        if abs(blood_ms - muscle_ms) < 3 * np.median(sd_ms[valid & pool]):
            continue  # too alike to tell apart, and so to matter
        muscle = parts.cavity & (np.abs(t1_ms - muscle_ms) < np.abs(t1_ms - blood_ms))
        clear = pool & ~grown(muscle)
        pool = clear if clear.sum() >= 10 else pool & ~muscle
    return Region("blood", pool)


@lru_cache(maxsize=8)  # the verdict and the table both ask
def _depths(
    heart: Heart, shape: tuple[int, ...], spacing_mm: tuple[float, float]
) -> tuple[NDArray[Any], NDArray[Any]]:
    """Each wall pixel's depth from 0 to 1, and each blood pixel's in mm."""
    labels, lines = heart.labels(shape), (heart.endocardium, heart.epicardium)
    inward, outward = (_distances_mm(labels == MYOCARDIUM, line, spacing_mm) for line in lines)
    return inward / (inward + outward + 1e-9), _distances_mm(labels == BLOOD, lines[0], spacing_mm)


def _distances_mm(pixels: Mask, contour: Contour, spacing_mm: tuple[float, float]) -> NDArray[Any]:
    """From each of the pixels to the nearest point of a closed polygon."""
    origin = np.mean(contour, axis=0)  # near it, single precision is enough
    points, corners = (
        ((at - origin) * spacing_mm).astype(np.float32) for at in (np.argwhere(pixels), contour)
    )
    edges = np.roll(corners, -1, axis=0) - corners
    x, y = points[:, :1] - corners[:, 0], points[:, 1:] - corners[:, 1]
    reach = edges / np.maximum(np.square(edges).sum(axis=1, keepdims=True), 1e-12)
    along = np.clip(x * reach[:, 0] + y * reach[:, 1], 0, 1)
    return np.sqrt(((x - along * edges[:, 0]) ** 2 + (y - along * edges[:, 1]) ** 2).min(axis=1))
