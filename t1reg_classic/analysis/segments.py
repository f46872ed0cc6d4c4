"""T1 by AHA segment, or by label."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..heart.aha import Region, blood_pool, parts_of, wall_regions
from ..heart.outline import Outline, Placed, place
from ..io.results import Result
from ..maps import Maps
from ..verdict import SegmentQuality, Verdict
from .quality import judge

MAX_LABELS = 1000

Row = dict[str, Any]
# By slice, the AHA segments to leave out, or None for all of it.
Exclusions = Mapping[int, Collection[int] | None]


@dataclass(frozen=True, eq=False)
class Measured:
    """One slice's regions, a table row for each, and the (X, Y) map that they were measured on."""

    placed: Placed
    regions: list[Region]
    rows: list[Row]
    image: NDArray[Any]


@dataclass(frozen=True, eq=False)
class Table:
    """Measurements of one or more slices. Tables can be added together.

    Attributes:
        warnings: Sentences on what makes some rows doubtful. They hold no path.
    """

    slices: tuple[Measured, ...] = ()
    warnings: tuple[str, ...] = ()

    @property
    def rows(self) -> list[Row]:
        return [row for part in self.slices for row in part.rows]

    def by_segment(self, column: str) -> dict[int, float]:
        """Each AHA segment's value. Slices that share a level count by their pixels."""
        rows = [row for row in self.rows if row["segment"] and row[column] is not None]
        values = {}
        for number in sorted({row["segment"] for row in rows}):
            own = np.array([(r[column], r["pixels"]) for r in rows if r["segment"] == number])
            values[number] = float(np.average(own[:, 0], weights=own[:, 1]))
        return values

    def flagged(self) -> set[int]:
        """The AHA segments whose verdict is not pass."""
        doubtful = (Verdict.REVIEW, Verdict.FAIL)
        return {r["segment"] for r in self.rows if r["segment"] and r["verdict"] in doubtful}

    def __add__(self, other: Table) -> Table:
        return Table(self.slices + other.slices, self.warnings + other.warnings)

    def __repr__(self) -> str:
        return f"<Table of {len(self.rows)} rows in {len(self.slices)} slice(s)>"


def segments(
    source: Result | Maps, outline: Outline | None = None, *, exclude: Exclusions | None = None
) -> Table:
    """T1 in each AHA segment, the septum, the whole wall and the blood pool.

    A mask with neither points nor a level is a plain label map, and gives a row for each label.
    An excluded segment keeps an empty row, and its pixels leave the septum and the wall.
    """
    maps, table = source.maps if isinstance(source, Result) else source, Table()
    for placed in placed_on(source, outline):
        index = placed.slice_index
        if (excluded := (exclude or {}).get(index, ())) is None:
            table += Table((), (f"slice {index} was rejected in review, so it has no rows",))
            continue
        if placed.points is None:
            regions = _by_label(placed)
        else:
            parts = parts_of(placed)
            regions = wall_regions(placed, parts, excluded)
            regions.append(blood_pool(parts, (maps.t1_ms[:, :, index], maps.t1_sd_ms[:, :, index])))
        table += _measure(source, placed, regions)
    return table


def of_regions(result: Result, index: int, regions: list[Region]) -> Table:
    """A row for each of one slice's regions, which may be any pixels."""
    marked = np.any([region.pixels for region in regions], axis=0)
    return _measure(result, Placed(Outline(), index, marked, None, None, result.geometry), regions)


def _measure(source: Result | Maps, placed: Placed, regions: list[Region]) -> Table:
    result, maps = (source, source.maps) if isinstance(source, Result) else (None, source)
    index, rows = placed.slice_index, []
    t1_ms, sd_ms = maps.t1_ms[:, :, index], maps.t1_sd_ms[:, :, index]
    for region in regions:
        quality = judged(result, index, region.pixels) if result else None
        row = heading(result, placed, region) | statistics(t1_ms, sd_ms, region, "t1", "ms")
        row["t1_uncertainty_ms"] = quality and quality.uncertainty_ms
        row["verdict"] = quality and str(quality.verdict)
        if result and result.scanner_t1_ms is not None:
            row["scanner_t1_median_ms"] = median(result.scanner_t1_ms[:, :, index], region)
        rows.append(row)
    return Table((Measured(placed, regions, rows, t1_ms),), doubts(rows))


def placed_on(source: Result | Maps, outline: Outline | None) -> list[Placed]:
    outline = outline or Outline()
    if isinstance(source, Maps):
        return place(outline, source.geometry, [None] * source.geometry.shape[2])
    motion = None if outline.frame is None else source.motion
    return place(outline, source.maps.geometry, source.hearts, motion)


def heading(result: Result | None, placed: Placed, region: Region) -> Row:
    return {
        "result": result and result.name,
        "slice": placed.slice_index,
        "level": placed.level,
        "segment": region.segment,
        "region": region.name,
    }


def statistics(image: NDArray[Any], sd: NDArray[Any], region: Region, what: str, unit: str) -> Row:
    """Figures over the region's valid pixels; None where there are too few."""
    values = image[region.pixels].astype(float)
    count, values = values.size, values[np.isfinite(values)]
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
    values = image[region.pixels]
    values = values[np.isfinite(values)]
    return round(float(np.median(values)), 2) if values.size else None


def judged(result: Result, index: int, pixels: NDArray[np.bool_]) -> SegmentQuality | None:
    """None for a region with no pixels, which has no value to distrust."""
    if not pixels.any():
        return None
    return judge(result.meta.quality.slices[index], result.maps, index, pixels)


def doubts(rows: list[Row]) -> tuple[str, ...]:
    """A sentence for each verdict other than pass, naming one slice's regions that have it."""
    return tuple(
        f"{rows[0]['result']}, slice {rows[0]['slice']}: the verdict is {verdict} for {names}"
        for verdict in (Verdict.FAIL, Verdict.REVIEW)
        if (names := ", ".join(row["region"] for row in rows if row["verdict"] == verdict))
    )


def _by_label(placed: Placed) -> list[Region]:
    labels = np.unique(placed.labels[placed.labels != 0])
    if labels.size > MAX_LABELS:
        raise placed.outline.error(f"it has over {MAX_LABELS} values, so it is not a label map")
    return [Region(f"label {label}", placed.labels == label) for label in labels]
