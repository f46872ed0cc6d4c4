"""A measured examination as the page takes it: plain values, and the addresses of its images."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import binary_fill_holes

from ..analysis.segments import judged
from ..batch import Measurement
from ..batch.choosing import REPEAT, Slice
from ..batch.rows import SERIES
from ..contours import BLOOD, MYOCARDIUM, Heart, as_points
from ..decisions import Comment, Entry, slice_of
from ..errors import as_flags
from ..heart.aha import regions_of
from ..io.results import Result
from ..pictures.colours import lipari, noise
from ..pictures.view import View
from ..series import Series
from ..tissue import tissue
from ..verdict import Verdict
from .pictures import Pictures
from .queueing import Folders
from .wording import in_words, sentence

Json = dict[str, Any]
# Ours: they part myocardium from blood at 1.5 T and at 3 T, and are the same for every patient.
_RANGES = {"native": (400, 2000), "post": (100, 800), "ecv": (0, 80)}
_ANY_TISSUE = {"native": (0, 2500), "post": (0, 1000)}
_AIR: WeakKeyDictionary[Result, NDArray[np.bool_]] = WeakKeyDictionary()


def shown(out: Path, found: Measurement, pictures: Pictures, folders: Folders) -> Json:
    examination = found.examination
    slices = sorted(found.slices, key=lambda s: (s.order is None, s.order, s.contrast))
    in_use = {one.name for one in slices if not one.why_not}
    failed = [row for row in SERIES.read(out, examination.results).values() if row.status != "done"]
    sources, notes = folders.within(examination.results), []
    has_haematocrit = examination.haematocrit or examination.synthetic
    if any(one.partner for one in slices) and not has_haematocrit:
        notes.append("There is no ECV, since the manifest gives no haematocrit.")
    return {
        "key": examination.key,
        "study": examination.study,
        "patient": found.patient,
        "problems": [f"{row.result} has no result: {row.reason}" for row in failed],
        "ranges": _RANGES if any(one.level for one in slices) else _RANGES | _ANY_TISSUE,
        "colours": lipari().ravel().tolist(),
        "folder": folders.of(examination.results),
        "slices": [
            _slice(one, pictures, sources.get(one.name, one.name))
            | {"due": one.name in in_use or not in_use, "notes": [*_notes(one), *notes]}
            for one in slices
        ],
    }


def _slice(one: Slice, pictures: Pictures, source: str) -> Json:
    result, index, standing = one.result, one.index, one.scan.standing
    quality, numbers = result.meta.quality.slices[index], result.meta.acquisition.numbers
    series = f"Series {numbers[0]}" if numbers else source
    heart, found = _heart(one), one.scan.automatic.hearts[index]
    focus = heart and (found or heart)  # the view stays where it is while contours are edited
    rows = list(_rows(one))
    is_native = one.contrast != "post"
    decided = [e for e in standing.on(index) if not isinstance(e.decision, Comment)]
    return {
        "id": _id(one),
        "result": one.name,
        "index": index,
        "map": one.scan.automatic.meta.map_digest,
        "series": series,
        "title": series + f", slice {index}" * (len(result.hearts) > 1),
        "contrast": "native" if is_native else "post",
        "level": one.level,
        "why_not": "" if one.is_rejected else one.why_not,
        "partner": _id(one.partner) if one.partner and is_native else None,
        "candidates": list(dict.fromkeys(post.name for post in one.candidates)),
        "state": standing.state(index),
        "verdict": quality.verdict,
        "score": quality.score,
        "reasons": list(map(as_flags, _reasons(one, rows))),
        "problem": sentence(one.problem),
        "shape": result.geometry.shape[:2],
        "spacing_mm": result.geometry.spacing_mm,
        "view": View.of(result.geometry),
        "heart": heart,
        "focus": focus and focus.epicardium,
        "rows": rows,
        "regions": [region for region in standing.regions if region.slice_index == index],
        "suspect_frames": quality.suspect_frames,
        "excluded_frames": result.meta.fit.exclude,
        "fixed_frames": one.scan.automatic.meta.fit.exclude,
        "comment": standing.comments.get(index, ""),
        "decisions": list(map(_entry, decided)),
        "stale": [_entry(e) for e in standing.stale if slice_of(e.decision) in (index, None)],
        **_frames(one.scan.automatic.corrected, index),
        **_images(one, pictures),
    }


def _id(one: Slice) -> str:
    return f"{one.name}/{one.index}"


def _heart(one: Slice) -> Heart | None:
    """The contours that were measured, which may be those of a manifest's mask."""
    heart, parts = one.result.hearts[one.index], one.table.slices
    if one.contours != "mask" or not parts or parts[0].placed.points is None:
        return heart
    labels, points = one.labels(), parts[0].placed.points
    if one.drawn.labels is None and heart:
        anterior, inferior = as_points(points)
        return replace(heart, rv_anterior=anterior, rv_inferior=inferior)
    cavity = binary_fill_holes(labels > 0) & (labels != MYOCARDIUM)
    return Heart.from_labels(np.where(cavity, BLOOD, labels), points, one.level or "mid")


def _reasons(one: Slice, rows: Sequence[Json]) -> Sequence[str]:
    """The stored ones name the segments of the heart's own level, which may have been overruled."""
    heart, stored = one.result.hearts[one.index], one.result.meta.quality.slices[one.index].reasons
    if heart is None or heart.level == one.level:
        return stored
    doubtful = [row for row in rows if row["segment"] and row["reasons"]]
    return [
        f"{row['region'].capitalize()}: {' '.join(row['reasons'])}" for row in doubtful
    ] or stored


def _notes(one: Slice) -> Iterator[str]:
    if one.why_not and not one.is_rejected:
        advice = " Accept it, and not the other, to use it instead." * (one.why_not == REPEAT)
        yield f"This slice is not in patients.csv: {one.why_not}.{advice}"
    if one.contours == "mask":
        yield "The manifest's mask or points are used here. Editing the contours replaces them."
    fails = any(row["segment"] and row["verdict"] == Verdict.FAIL for row in one.table.rows)
    if fails and not (one.why_not or one.is_accepted):
        yield "Segments that fail are left out of patients.csv, unless you accept the slice."
    if (quality := one.result.meta.quality).refit_effect:
        frames = " and ".join(f"frame {frame}" for frame in quality.refit_exclude)
        yield f"Try excluding {frames}. {quality.refit_effect}"
    yield from map(sentence, one.notes)


def _rows(one: Slice) -> Iterator[Json]:
    index, standing = one.index, one.scan.standing
    ecv = {r["region"]: r for r in one.ecv.table.rows if r["slice"] == index} if one.ecv else {}
    exclusions = standing.segment_exclusions(index, one.level) if one.level else {}
    heart = _heart(one) if exclusions else None
    whole = (
        regions_of(replace(heart, level=one.level or "mid"), one.result.geometry) if heart else ()
    )
    left_out = {region.segment: region.pixels for region in whole}
    free = [part for part in one.scan.free_regions().slices if part.placed.slice_index == index]
    for part in [*one.table.slices, *free]:
        for region, row in zip(part.regions, part.rows, strict=True):
            excluded = exclusions.get(row["segment"])
            paired = {} if part in free else ecv.get(region.name, {})
            is_doubtful = row["verdict"] not in (None, Verdict.PASS)
            quality = judged(one.result, index, region.pixels) if is_doubtful else None
            pixels = left_out.get(region.segment, region.pixels) if excluded else region.pixels
            yield {
                "region": region.name,
                "segment": region.segment,
                "free": part in free,
                "t1_ms": row["t1_median_ms"],
                "uncertainty_ms": row["t1_uncertainty_ms"],
                "verdict": row["verdict"],
                "reasons": quality.reasons if quality else (),
                "ecv_pct": paired.get("ecv_median_pct"),
                "ecv_verdict": paired.get("verdict"),
                "excluded": excluded,
                "pixels": [] if part in free else np.argwhere(pixels).tolist(),
            }


def _entry(entry: Entry) -> Json:
    words = in_words(entry.decision)
    return {"text": words, "reader": entry.reader, "time": entry.time, "decision": entry.decision}


def _frames(series: Series, index: int) -> Json:
    if series.times_ms is None:
        return {"order": list(range(series.n_frames)), "frame_times": [""] * series.n_frames}
    times_ms = series.times_ms[index]
    return {
        "order": np.argsort(times_ms, kind="stable").tolist(),
        "frame_times": [f"{t:.0f} ms" if np.isfinite(t) else "no pulse" for t in times_ms],
    }


def _images(one: Slice, pictures: Pictures) -> Json:
    automatic, index, ecv = one.scan.automatic, one.index, one.ecv
    frames = automatic.corrected.frames[:, :, index]
    maps = one.result.maps if automatic.has_maps else None

    def cleaned(volume: NDArray[Any]) -> NDArray[Any]:
        return np.where(_air(automatic)[:, :, index], np.nan, volume[:, :, index])

    return {
        "frames": pictures.address((automatic, index), lambda: np.abs(frames)),
        "t1": maps and pictures.address((maps, index), lambda: cleaned(maps.t1_ms)),
        "ecv": ecv and pictures.address((ecv, index), lambda: cleaned(ecv.ecv_pct).clip(-100, 200)),
    }


def _air(result: Result) -> NDArray[np.bool_]:
    """Air and lung, whose random T1 would distract. Nothing in the heart is hidden."""
    if result not in _AIR:
        body = tissue(result.corrected.frames) | (result.labels() > 0)
        _AIR[result] = noise(body, result.maps.r_squared)
    return _AIR[result]
