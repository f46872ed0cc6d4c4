"""T1 by AHA segment, or by label."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..geometry import Geometry
from ..heart.aha import Region, blood_pool, wall_and_cavity, wall_regions
from ..heart.outline import Outline, Placed, place
from ..io.results import Result, open_result
from ..maps import Maps

log = logging.getLogger(__name__)

MAX_LABELS = 1000

Row = dict[str, Any]


@dataclass(frozen=True, eq=False)
class Measured:
    """One slice's regions, a table row for each, and the (X, Y) map that they were measured on."""

    placed: Placed
    regions: list[Region]
    rows: list[Row]
    image: NDArray[Any]
    geometry: Geometry


@dataclass(frozen=True, eq=False)
class Table:
    """Measurements of one or more slices. Tables can be added together."""

    slices: tuple[Measured, ...] = ()

    @property
    def rows(self) -> list[Row]:
        return [row for part in self.slices for row in part.rows]

    def __add__(self, other: "Table") -> "Table":
        return Table(self.slices + other.slices)


def segments(source: Result | Maps | Path | str, outline: Outline) -> Table:
    """T1 in each AHA segment, the septum, the whole wall and the blood pool.

    An outline without insertion points is a plain label map, and gives a row for each label.
    """
    source = open_result(source) if isinstance(source, str | Path) else source
    result, maps = (source, source.maps) if isinstance(source, Result) else (None, source)
    slices = []
    for placed in place(outline, maps.geometry, result):
        t1_ms, sd_ms = (image[:, :, placed.slice_index] for image in (maps.t1_ms, maps.t1_sd_ms))
        if placed.points is None:
            regions = _by_label(placed)
        else:
            wall, cavity = wall_and_cavity(placed)
            regions = wall_regions(placed, wall, cavity)
            regions.append(blood_pool(placed, wall, cavity, (t1_ms, sd_ms)))
            check_point_order(placed, maps.geometry)
        verdict = {"verdict": verdict_of(result, placed.slice_index)}
        rows = [
            heading(result, placed, region) | statistics(t1_ms, sd_ms, region, "t1", "ms") | verdict
            for region in regions
        ]
        slices.append(Measured(placed, regions, rows, t1_ms, maps.geometry))
    return Table(tuple(slices))


def heading(result: Result | None, placed: Placed, region: Region) -> Row:
    return {
        "result": result and result.name,
        "slice": placed.slice_index,
        "level": placed.outline.level,
        "segment": region.segment,
        "region": region.name,
    }


def statistics(image: NDArray[Any], sd: NDArray[Any], region: Region, what: str, unit: str) -> Row:
    """Figures over the region's valid pixels; None where there are too few."""
    valid = region.pixels & np.isfinite(image)
    values, count = image[valid].astype(float), int(region.pixels.sum())
    figures = {
        "mean": values.mean() if values.size else None,
        "median": median(image, region),
        "spatial_sd": values.std(ddof=1) if values.size > 1 else None,
        "fit_sd": median(sd, region),
    }
    return {"pixels": count, "valid_share": round(values.size / count, 3) if count else None} | {
        f"{what}_{name}_{unit}": None if value is None else round(float(value), 2)
        for name, value in figures.items()
    }


def median(image: NDArray[Any], region: Region) -> float | None:
    values = image[region.pixels & np.isfinite(image)]
    return round(float(np.median(values)), 2) if values.size else None


def verdict_of(result: Result | None, slice_index: int) -> str | None:
    """The slice's quality verdict, with a warning unless it passed."""
    if result is None:
        return None
    verdict = str(result.record["quality"]["slices"][slice_index]["verdict"])
    if verdict != "pass":
        log.warning("%s, slice %d: the verdict is %s", result.folder, slice_index, verdict)
    return verdict


def check_point_order(placed: Placed, geometry: Geometry) -> None:
    """Warn of swapped points, which only a truly placed, doubly oblique slice can show."""
    axes = geometry.affine[:3, :2]
    normal = np.cross(*(axes / geometry.spacing_mm).T)
    if placed.points is None or np.abs(normal).min() < 0.2:
        return
    _, forward, headward = axes @ (placed.points[0] - placed.points[1])
    if forward + headward < 0:
        log.warning(
            "the anterior insertion point lies below and behind the inferior one in the patient; "
            "if they are swapped, so are the segments"
        )


def _by_label(placed: Placed) -> list[Region]:
    labels = np.unique(placed.labels[placed.labels != 0])
    if labels.size > MAX_LABELS:
        raise placed.outline.error(f"it has over {MAX_LABELS} values, so it is not a label map")
    return [Region(f"label {label}", placed.labels == label) for label in labels]
