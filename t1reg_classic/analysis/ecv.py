"""Extracellular volume from a native and a post-contrast result."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from ..geometry import Geometry
from ..heart.aha import Region, blood_pool, parts_of, wall_regions
from ..heart.outline import Outline, Placed
from ..io.results import Result
from ..verdict import SegmentQuality, Verdict
from .contrast import contrast_of
from .pairing import LEAST_LIKENESS, SURE_LIKENESS, Alignment, align_post, facing_slice
from .segments import (
    Exclusions,
    Measured,
    Row,
    Table,
    doubts,
    heading,
    judged,
    median,
    placed_on,
    statistics,
)

HAEMATOCRIT_RANGE = (0.1, 0.75)
# Contrast at least halves blood T1 in any usual dose and delay.
_MOST_POST_SHARE = 0.75
_SWAPPED = "they are swapped; give the native result first"

# By native and post-contrast slice.
Alignments = dict[tuple[int, int], Alignment]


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

    @property
    def title(self) -> str:
        return "Synthetic ECV" if "synthetic_haematocrit" in self.record else "ECV"

    def __repr__(self) -> str:
        return f"<Ecv of {self.record['native']} and {self.record['post']}>"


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
    native: Result,
    post: Result,
    outlines: Outline | Sequence[Outline] | None = None,
    haematocrit: float | str | SyntheticHaematocrit | None = None,
    *,
    exclude: Exclusions | None = None,
    exclude_post: Exclusions | None = None,
    alignments: Alignments | None = None,
) -> Ecv:
    """ECV = (1 - haematocrit) x the change in 1/T1, over that change in blood.

    Args:
        outlines: On the native result; by default its own contours.
        exclude, exclude_post: As for `segments`, by the native and the post-contrast slices.
        alignments: Keeps the slow part of the work between calls on the same two maps.

    Raises:
        InputError: The results are swapped, of two examinations, or of other slices.
    """
    if not isinstance(haematocrit, SyntheticHaematocrit):
        haematocrit = as_haematocrit("nothing" if haematocrit is None else haematocrit)
    examinations = {result.meta.acquisition.examination for result in (native, post)}
    if len(examinations - {""}) > 1:
        raise InputError(
            f"{native.name} and {post.name} come from different patients or examinations, "
            "by their headers; give a native and a post-contrast scan of one examination"
        )
    geometry = native.maps.geometry
    # Before any mask is placed, which would not fit the other scan and so take the blame.
    if contrast_of(native) == "post" and contrast_of(post) == "native":
        raise InputError(f"{native.name} is post-contrast and {post.name} native: {_SWAPPED}")
    given = outlines if isinstance(outlines, Sequence) else [outlines]
    marked = [placed for outline in given for placed in placed_on(native, outline)]
    if len({placed.slice_index for placed in marked}) < len(marked) or not marked:
        raise InputError("give one outline for each slice, and name its slice")

    pair = _Pair(native, post, haematocrit, {} if alignments is None else alignments)
    volumes = np.full((3, *geometry.shape), np.nan, np.float32)
    table, facts = Table((), tuple(_differences(native, post))), []
    refusals: list[str] = []
    for placed in marked:
        try:
            images, part, fact = _measure(pair, placed, exclude or {}, exclude_post or {})
        except InputError as error:
            # A stack's post-contrast scan often covers only some of the slices that have a heart.
            if placed.outline.mask is not None or len(refusals) == len(marked) - 1:
                raise
            refusals.append(f"slice {placed.slice_index} has no ECV, since {error}")
            continue
        volumes[..., placed.slice_index] = images
        table += part
        facts.append(fact)
    record: dict[str, Any] = {"native": native.name, "post": post.name, "slices": facts}
    if isinstance(haematocrit, SyntheticHaematocrit):
        record["synthetic_haematocrit"] = {"a_ms": haematocrit.a_ms, "b": haematocrit.b}
    table += Table((), tuple(refusals))
    return Ecv(volumes[0], volumes[1], volumes[2], geometry, table, record)


@dataclass(frozen=True, eq=False)
class _Pair:
    native: Result
    post: Result
    haematocrit: float | SyntheticHaematocrit
    alignments: Alignments

    @property
    def title(self) -> str:
        return f"the slices of {self.native.name} and {self.post.name}"

    def aligned(self, index: int, centre: NDArray[Any]) -> tuple[Alignment, int]:
        grids = self.native.maps.geometry, self.post.maps.geometry
        to_post, post_index = facing_slice(*grids, index, centre, self.title)
        if (index, post_index) not in self.alignments:
            found = align_post(self.native, index, self.post, post_index, to_post)
            self.alignments[index, post_index] = found
        return self.alignments[index, post_index], post_index


def _measure(
    pair: _Pair, placed: Placed, exclude: Exclusions, exclude_post: Exclusions
) -> tuple[list[NDArray[Any]], Table, dict[str, Any]]:
    native, post, index = pair.native, pair.post, placed.slice_index
    parts = parts_of(placed)
    ventricle = parts.wall | parts.cavity
    aligned, post_index = pair.aligned(index, parts.centre)
    own, other = exclude.get(index, ()), exclude_post.get(post_index, ())
    if own is None or other is None:
        raise InputError(f"one of {pair.title} was rejected in review")
    before, before_sd = native.maps.t1_ms[:, :, index], native.maps.t1_sd_ms[:, :, index]
    after, after_sd = aligned.t1_ms, aligned.t1_sd_ms
    blood = blood_pool(parts, (before, before_sd), (after, after_sd))
    blood_ms = _blood_t1_ms(pair, placed, before, after, blood, parts.wall)
    likeness = aligned.likeness(ventricle, placed.spacing_mm)
    if likeness < LEAST_LIKENESS:
        raise InputError(
            f"{pair.title} do not correspond: after alignment the hearts still differ "
            f"(likeness {likeness:.2f}); give the same slice of the same examination"
        )
    alike = Verdict.PASS if likeness >= SURE_LIKENESS else Verdict.REVIEW

    haematocrit = _haematocrit(pair.haematocrit, blood_ms[0])
    gain = 100 * (1 - haematocrit) / (1 / blood_ms[1] - 1 / blood_ms[0])
    ecv_pct = gain * (1 / after - 1 / before)
    sd_pct = gain * np.hypot(after_sd / after**2, before_sd / before**2)

    def qualities(region: Region) -> list[SegmentQuality | None]:
        there = aligned.in_post(region.pixels, post.maps.geometry.shape)
        return [judged(native, index, region.pixels), judged(post, post_index, there)]

    synthetic = isinstance(pair.haematocrit, SyntheticHaematocrit)
    common = {
        "haematocrit": round(haematocrit, 4),
        "haematocrit_from": "synthetic" if synthetic else "measured",
    }
    regions, rows = [*wall_regions(placed, parts, {*own, *other}), blood], []
    of_blood = qualities(blood)
    for region in regions:
        row = heading(native, placed, region) | statistics(ecv_pct, sd_pct, region, "ecv", "pct")
        row["t1_native_median_ms"] = median(before, region)
        row["t1_post_median_ms"] = median(after, region)
        four = [*qualities(region), *of_blood]
        row["ecv_uncertainty_pct"] = _uncertainty_pct(row, blood_ms, gain, four)
        verdict = Verdict.worst([alike, *(quality.verdict for quality in four if quality)])
        rows.append(row | common | {"verdict": str(verdict) if row["pixels"] else None})
    fact = common | {
        "verdict": str(Verdict.worst(str(row["verdict"]) for row in rows if row["verdict"])),
        "slice": index,
        "post_slice": post_index,
        "blood_t1_native_ms": blood_ms[0],
        "blood_t1_post_ms": blood_ms[1],
        "shift_mm": round(float(aligned.shift_mm[ventricle].mean()), 2),
        "likeness": round(likeness, 3),
        "endo_margin_pct": placed.outline.endo_margin_pct,
        "epi_margin_pct": placed.outline.epi_margin_pct,
    }
    unlike = f"{pair.title} match poorly (likeness {likeness:.2f}); see the overlay"
    warnings = doubts(rows) if alike is Verdict.PASS else (unlike,)
    measured = Measured(placed, regions, rows, ecv_pct)
    return [ecv_pct, sd_pct, after], Table((measured,), warnings), fact


def _haematocrit(given: float | SyntheticHaematocrit, native_blood_ms: float) -> float:
    if not isinstance(given, SyntheticHaematocrit):
        return given
    haematocrit = given.a_ms / native_blood_ms + given.b
    if not HAEMATOCRIT_RANGE[0] <= haematocrit <= HAEMATOCRIT_RANGE[1]:
        raise InputError(
            f"a native blood T1 of {native_blood_ms:.0f} ms gives a synthetic haematocrit of "
            f"{haematocrit:.3g}; give A and B for T1 in ms and haematocrit as a fraction"
        )
    return haematocrit


def _uncertainty_pct(
    row: Row, blood_ms: tuple[float, float], gain: float, four: list[SegmentQuality | None]
) -> float | None:
    """The uncertainties of the region's and the blood's two T1 values, added in quadrature."""
    t1_ms = [row["t1_native_median_ms"], row["t1_post_median_ms"], *blood_ms]
    uncertainties_ms = [quality and quality.uncertainty_ms for quality in four]
    if None in (*t1_ms, *uncertainties_ms) or row["region"] == "blood":
        return None
    rates = np.divide(np.array(uncertainties_ms), np.square(t1_ms))
    rates[2:] *= (1 / t1_ms[1] - 1 / t1_ms[0]) / (1 / t1_ms[3] - 1 / t1_ms[2])
    return round(gain * float(np.linalg.norm(rates)), 2)


def _differences(native: Result, post: Result) -> Iterator[str]:
    if (first := native.meta.series.scheme) != (second := post.meta.series.scheme):
        yield f"the schemes differ ({first} and {second}), which biases ECV"
    if (a := native.meta.fit.efficiency_factor) != (b := post.meta.fit.efficiency_factor):
        yield f"the efficiency factors differ ({a:g} and {b:g}), which biases ECV"


def _blood_t1_ms(
    pair: _Pair,
    placed: Placed,
    before: NDArray[Any],
    after: NDArray[Any],
    blood: Region,
    wall: NDArray[np.bool_],
) -> tuple[float, float]:
    native, post = pair.native, pair.post
    first, second = median(before, blood), median(after, blood)
    if first is None or second is None:
        empty = native if first is None else post
        raise placed.outline.error(f"its blood pool has no valid T1 in {empty.name}")
    if second > _MOST_POST_SHARE * first:
        cause = (
            _SWAPPED
            if first < _MOST_POST_SHARE * second
            else "they are not a native and a post-contrast scan; give one of each"
        )
        raise InputError(
            f"blood T1 is {first:.0f} ms in {native.name} and {second:.0f} ms in {post.name}, "
            f"but contrast shortens it severalfold: {cause}"
        )
    wall_ms = median(before, Region("wall", wall))
    if wall_ms is not None and wall_ms >= first:
        raise placed.outline.error(
            f"its blood has a T1 of {first:.0f} ms in {native.name} and its wall {wall_ms:.0f} "
            "ms, but native blood has the longer T1; check that the scan is native and the mask "
            "its own, or name the labels with `blood_label=` and `wall_label=`"
        )
    return first, second
