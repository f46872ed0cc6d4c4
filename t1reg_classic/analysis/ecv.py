"""Extracellular volume from a native and a post-contrast result."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from ..geometry import Geometry
from ..heart.aha import Region, blood_pool, wall_and_cavity, wall_regions
from ..heart.outline import Outline, Placed, place
from ..io.results import Result, open_result
from .pairing import match_post
from .segments import Measured, Table, check_point_order, heading, median, statistics, verdict_of

HAEMATOCRIT_RANGE = (0.1, 0.75)
# Contrast at least halves blood T1 in any usual dose and delay.
_MOST_POST_SHARE = 0.75
_VERDICTS = ["pass", "review", "fail"]


@dataclass(frozen=True)
class SyntheticHaematocrit:
    """Haematocrit = `a_ms` / native blood T1 + `b`, a fraction, by a site's own calibration."""

    a_ms: float
    b: float


@dataclass(frozen=True, eq=False)
class Ecv:
    """Maps on the native grid, (X, Y, slices), NaN without a valid T1 or outside marked slices.

    Attributes:
        ecv_sd_pct: Propagated from both fits' SD; blood T1 and haematocrit count as exact.
        post_t1_ms: The post-contrast T1 after alignment.
        record: What went in, and each slice's haematocrit, blood T1 and alignment.
    """

    ecv_pct: NDArray[np.float32]
    ecv_sd_pct: NDArray[np.float32]
    post_t1_ms: NDArray[np.float32]
    geometry: Geometry
    table: Table
    record: dict[str, Any]


def as_haematocrit(value: float | str) -> float:
    """A measured haematocrit as a fraction, from 0.42, 42 or "42%". The ranges do not overlap."""
    text = str(value).strip()
    try:
        number = float(text.removesuffix("%").replace(",", "."))
    except ValueError:
        number = np.nan
    fraction = number / 100 if text.endswith("%") or number > 1 else number
    if not HAEMATOCRIT_RANGE[0] <= fraction <= HAEMATOCRIT_RANGE[1]:
        raise InputError(f"the haematocrit must be from 10% to 75%, as in 0.42 or 42%, not {text}")
    return fraction


def ecv(
    native: Result | Path | str,
    post: Result | Path | str,
    outlines: Outline | Sequence[Outline],
    haematocrit: float | str | SyntheticHaematocrit,
) -> Ecv:
    """ECV = (1 - haematocrit) x the change in 1/T1, over that change in blood.

    The outlines belong to the native result, and each slice that they mark is measured.

    Raises:
        InputError: The results are swapped, or their slices do not correspond.
    """
    if not isinstance(haematocrit, SyntheticHaematocrit):
        haematocrit = as_haematocrit(haematocrit)
    native, post = (r if isinstance(r, Result) else open_result(r) for r in (native, post))
    geometry = native.maps.geometry
    outlines = [outlines] if isinstance(outlines, Outline) else outlines
    marked = [placed for outline in outlines for placed in place(outline, geometry, native)]
    if len({placed.slice_index for placed in marked}) < len(marked) or not marked:
        raise InputError("give one outline for each slice, and name its slice")
    volumes = np.full((3, *geometry.shape), np.nan, np.float32)
    slices, facts = [], []
    for placed in marked:
        images, measured, fact = _one_slice(native, post, placed, haematocrit)
        volumes[..., placed.slice_index] = images
        slices.append(measured)
        facts.append(fact)
    record: dict[str, Any] = {"native": native.name, "post": post.name, "slices": facts}
    if isinstance(haematocrit, SyntheticHaematocrit):
        record["synthetic_haematocrit"] = {"a_ms": haematocrit.a_ms, "b": haematocrit.b}
    return Ecv(volumes[0], volumes[1], volumes[2], geometry, Table(tuple(slices)), record)


def _one_slice(
    native: Result, post: Result, placed: Placed, haematocrit: float | SyntheticHaematocrit
) -> tuple[list[NDArray[Any]], Measured, dict[str, Any]]:
    index, maps = placed.slice_index, native.maps
    wall, cavity = wall_and_cavity(placed)
    regions = wall_regions(placed, wall, cavity)
    check_point_order(placed, maps.geometry)
    match = match_post(native, post, index, wall | cavity)
    before, before_sd = maps.t1_ms[:, :, index], maps.t1_sd_ms[:, :, index]
    after, after_sd = match.t1_ms, match.t1_sd_ms
    blood = blood_pool(placed, wall, cavity, (before, before_sd), (after, after_sd))
    blood_before, blood_after = _blood_t1_ms(native, post, placed, before, after, blood, wall)
    verdicts = [match.verdict(), verdict_of(native, index), verdict_of(post, match.slice_index)]

    synthetic = isinstance(haematocrit, SyntheticHaematocrit)
    if isinstance(haematocrit, SyntheticHaematocrit):
        haematocrit = haematocrit.a_ms / blood_before + haematocrit.b
        if not HAEMATOCRIT_RANGE[0] <= haematocrit <= HAEMATOCRIT_RANGE[1]:
            raise InputError(
                f"a native blood T1 of {blood_before:.0f} ms gives a synthetic haematocrit of "
                f"{haematocrit:.3g}; give A and B for T1 in ms and haematocrit as a fraction"
            )
    gain = 100 * (1 - haematocrit) / (1 / blood_after - 1 / blood_before)
    ecv_pct = gain * (1 / after - 1 / before)
    sd_pct = gain * np.hypot(after_sd / after**2, before_sd / before**2)

    common = {
        "haematocrit": round(haematocrit, 4),
        "haematocrit_from": "synthetic" if synthetic else "measured",
        "verdict": max(map(str, verdicts), key=_VERDICTS.index),
    }
    regions.append(blood)
    rows = [
        heading(native, placed, region)
        | statistics(ecv_pct, sd_pct, region, "ecv", "pct")
        | {
            "t1_native_median_ms": median(before, region),
            "t1_post_median_ms": median(after, region),
        }
        | common
        for region in regions
    ]
    fact = common | {
        "slice": index,
        "post_slice": match.slice_index,
        "blood_t1_native_ms": blood_before,
        "blood_t1_post_ms": blood_after,
        "shift_mm": round(match.shift_mm, 2),
        "likeness": round(match.likeness, 3),
        "endo_margin_pct": placed.outline.endo_margin_pct,
        "epi_margin_pct": placed.outline.epi_margin_pct,
    }
    return [ecv_pct, sd_pct, after], Measured(placed, regions, rows, ecv_pct, maps.geometry), fact


def _blood_t1_ms(
    native: Result,
    post: Result,
    placed: Placed,
    before: NDArray[Any],
    after: NDArray[Any],
    blood: Region,
    wall: NDArray[np.bool_],
) -> tuple[float, float]:
    first, second = median(before, blood), median(after, blood)
    if first is None or second is None:
        empty = native if first is None else post
        raise placed.outline.error(f"its blood pool has no valid T1 in {empty.folder}")
    if second > _MOST_POST_SHARE * first:
        cause = (
            "they are swapped; give the native result first"
            if first < _MOST_POST_SHARE * second
            else "they are not a native and a post-contrast scan; give one of each"
        )
        raise InputError(
            f"blood T1 is {first:.0f} ms in {native.folder} and {second:.0f} ms in {post.folder}, "
            f"but contrast shortens it severalfold: {cause}"
        )
    wall_ms = median(before, Region("wall", wall))
    if wall_ms is not None and wall_ms >= first:
        raise placed.outline.error(
            f"its blood has a T1 of {first:.0f} ms in {native.folder} and its wall {wall_ms:.0f} "
            "ms, but native blood has the longer T1; check that the scan is native and the mask "
            "its own, or name the labels with --blood-label and --wall-label"
        )
    return first, second
