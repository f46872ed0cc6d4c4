"""One slice's verdict: its worst segment's, or else its tissue's."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from ...contours import Heart, as_points
from ...errors import InputError
from ...heart.aha import regions_of
from ...maps import Maps, Status
from ...tissue import tissue
from ...verdict import Site, SliceQuality, Verdict
from . import judging
from .examining import Findings, Scan, examine
from .frames import SURE
from .judging import PASS_PCT, Cause, Errors
from .layout import Array, Layout, Spacing
from .reasons import Part, cause_reasons, frame_reasons

# With no heart, tissue is judged as a usual segment of this size would be. Motion counts in the
# worst tenth, since most of a body lies still.
_SEGMENT_MM2, _MOTION_PERCENTILE = 150, 90

Judged = tuple[SliceQuality, Array]
"""A slice's verdict, and the median T1 of each region that it rests on."""


def judge_slice(scan: Scan, index: int, heart: Heart | None, mask: Array | None) -> Judged:
    maps, geometry = scan.maps, scan.series.geometry
    regions = []
    with suppress(InputError):  # contours that enclose no wall leave the tissue to judge
        regions = regions_of(heart, geometry) if heart else []
    if heart and regions:
        layout, region = Layout.of_heart(heart, geometry.spacing_mm, scan.scale), regions[-1].pixels
    else:
        heart, (body, region) = None, _tissue(scan, index, mask)
        if not body.any():
            return SliceQuality(Verdict.FAIL, 0.0, ("The slice is empty.",), (), {}), np.empty(0)
        layout = Layout.of_region(body, geometry.spacing_mm, scan.scale)
    findings = examine(scan, index, layout, heart)
    suspects = tuple(sorted(odd.frame for odd in findings.odd if odd.excess > 0))
    sites = _sites(layout, findings, geometry.spacing_mm) if maps else ()
    quality = SliceQuality(
        Verdict.PASS, 100, (), suspects, {}, (), sites, round(findings.noise_grain, 3)
    )

    if heart and maps:
        regions = [region for region in regions if region.segment]
        parts = [
            Part(r.name, *judging.region_errors(quality, maps, index, r.pixels)) for r in regions
        ]
        segments = tuple(
            replace(judging.rated(part.t1_ms, part.errors), name=part.name, segment=r.segment)
            for r, part in zip(regions, parts, strict=True)
        )
        oddness = 0.0
    else:
        parts, segments = [_tissue_part(scan, index, region, findings)], ()
        # With no segment to show whether a surely faulty frame matters, it is taken to.
        oddness = max((odd.excess / SURE for odd in findings.odd), default=0)
    worst = max((part.errors for part in parts), key=judging.total_pct)
    verdict, score = judging.graded(max(judging.total_pct(worst) / PASS_PCT, min(oddness, 3)))
    figures = findings.figures | (_fit_figures(maps, index, region, worst) if maps else {})
    quality = replace(
        quality,
        verdict=verdict,
        score=score,
        reasons=(*frame_reasons(findings, verdict), *cause_reasons(parts, findings, layout, scan)),
        figures={name: round(float(x), 4) for name, x in figures.items() if np.isfinite(x)},
        segments=segments,
    )
    return quality, np.array([part.t1_ms for part in parts], float)


def _tissue(scan: Scan, index: int, mask: Array | None) -> tuple[Array, Array]:
    """Where to compare the frames, and where to judge the fit."""
    brightest = np.fmax.reduce(np.abs(scan.series.frames[:, :, index].T[scan.kept])).T
    body = tissue(brightest[..., None])
    if not body.any():
        return body, body
    if mask is not None and mask[:, :, index].any():
        return mask[:, :, index], mask[:, :, index]
    # Nobody measures lung, and the rim that motion takes out of view is no fault of the fit.
    bright = body & (brightest >= np.median(brightest[body]))
    if scan.maps is None:
        return body, bright
    seen = bright & (scan.maps.status[:, :, index] != Status.MISSING_SAMPLE)
    return body, seen if seen.sum() > 0.75 * bright.sum() else bright


def _tissue_part(scan: Scan, index: int, region: Array, findings: Findings) -> Part:
    errors = {
        cause: float(np.percentile(x, _MOTION_PERCENTILE if cause is Cause.MOTION else 50))
        for cause, x in findings.errors.items()
    }
    if scan.maps is None:
        return Part("", None, errors)
    count = _SEGMENT_MM2 * scan.scale**2 / float(np.prod(scan.series.geometry.spacing_mm))
    i, j = np.nonzero(region)
    t1_ms, own = judging.pixel_errors(scan.maps, (i, j, index), findings.noise_grain, count)
    return Part("", t1_ms, errors | own)


def _sites(layout: Layout, findings: Findings, spacing_mm: Spacing) -> tuple[Site, ...]:
    """As they are stored. The many sites of sound tissue are left out."""
    sites = []
    positions = as_points(np.column_stack([layout.centres.real, layout.centres.imag]) / spacing_mm)
    for k, at in enumerate(positions):
        errors = {str(c): round(float(x[k]), 2) for c, x in findings.errors.items() if x[k] > 0.05}
        if layout.has_heart or max(errors.values(), default=0) > PASS_PCT / 2:
            sites.append(Site(at, round(float(layout.reach_mm[k]), 3), errors))
    return tuple(sites)


def _fit_figures(maps: Maps, index: int, region: Array, worst: Errors) -> dict[str, float]:
    i, j = np.nonzero(region)
    at = i, j, index
    fitted = maps.status[at] == Status.OK
    if not fitted.any():
        return {"fitted_pct": 0.0}
    return {
        "t1_uncertainty_pct": judging.uncertainty_pct(worst),
        "fitted_pct": 100 * fitted.mean(),
        "r_squared": np.median(maps.r_squared[at][fitted]),
        "t1_sd_pct": 100 * np.median((maps.t1_sd_ms[at] / maps.t1_ms[at])[fitted]),
    }
