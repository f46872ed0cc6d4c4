"""An examination's row of patients.csv."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..analysis.segments import Measured
from ..verdict import Verdict
from .choosing import Slice
from .rows import Cells, Examination

SEGMENTS = range(1, 17)
MID_SEPTUM = (8, 9)
# Each quantity's unit, and its title in the bull's-eye.
QUANTITIES = {
    "native_t1": ("ms", "Native T1, ms"),
    "post_t1": ("ms", "Post-contrast T1, ms"),
    "ecv": ("pct", "ECV, %"),
}
_UNITS = [(name, unit) for name, (unit, _) in QUANTITIES.items()]
_PARTS = ("global", "septum", *(f"{number:02}" for number in SEGMENTS))
COLUMNS = (
    *("study", "verdict", "review", "reason"),
    *(
        f"{name}_{cell}"
        for name, unit in _UNITS
        for cell in (f"global_{unit}", f"septum_{unit}", "segments", "verdict")
    ),
    *("native_t1_blood_ms", "post_t1_blood_ms", "haematocrit", "haematocrit_from"),
    *("scanner_native_t1_global_ms", "scanner_post_t1_global_ms"),
    *("field_strength_t", "vendor", "model", "scheme", "post_scheme"),
    *("heart_rate_bpm", "post_heart_rate_bpm", "minutes_since_contrast"),
    *(f"{name}_{part}_{unit}" for name, unit in _UNITS for part in _PARTS[2:]),
    *(f"{name}_{part}_uncertainty_{unit}" for name, unit in _UNITS for part in _PARTS),
    *(f"{name}_{part}_verdict" for name, _ in _UNITS for part in _PARTS[1:]),
    *(
        "native_results",
        "post_results",
        "contours",
        "endo_margin_pct",
        "epi_margin_pct",
        "bullseye",
    ),
)


class _Reading(NamedTuple):
    """One region of one slice: its row, and its pixels in the map that was measured."""

    owner: Slice
    row: Cells
    pixels: NDArray[np.bool_]
    image: NDArray[Any]

    @property
    def counts(self) -> bool:
        """A region that failed is left out, unless a reader has accepted the slices to blame."""
        partner = self.owner.partner if "haematocrit" in self.row else None
        both = [self.owner, *filter(None, [partner])]
        blamed = [one for one in both if one.has_failed] or both
        return self.row["verdict"] != Verdict.FAIL or all(one.is_accepted for one in blamed)


def patient_row(examination: Examination, slices: Sequence[Slice]) -> Cells:
    used = [one for one in slices if not one.why_not]
    natives, posts = ([one for one in used if one.contrast == c] for c in ("native", "post"))
    t1_of = {one: list(_readings(one, one.table.slices)) for one in used}
    ecv = [r for one in natives if one.ecv for r in _readings(one, one.ecv.table.slices)]
    after = [reading for one in posts for reading in t1_of[one]]
    for reading in ecv:  # a partner with no contours of its own takes the native ones
        one = reading.owner
        if one.ecv and one.partner not in posts:
            image = one.ecv.post_t1_ms[:, :, one.index]
            after.append(reading._replace(image=image))
    row = _cells("native_t1", [reading for one in natives for reading in t1_of[one]])
    row |= _cells("post_t1", after) | _cells("ecv", ecv)
    verdicts = [verdict for name in QUANTITIES if (verdict := row.get(f"{name}_verdict"))]
    states = {one.scan.standing.state(one.index) for one in used or slices}
    row |= {
        "verdict": str(Verdict.worst(verdicts)) if verdicts else None,
        "review": next((s for s in ("stale", "open", "accepted", "rejected") if s in states), None),
        "haematocrit": _mean([r.row["haematocrit"] for r in ecv], 4) or examination.haematocrit,
        "haematocrit_from": ecv[0].row["haematocrit_from"] if ecv else None,
        "contours": _listed(one.contours for one in used),
    }
    for outline in [one.outline for one in used if one.outline][:1]:
        row |= {name: getattr(outline, name) for name in ("endo_margin_pct", "epi_margin_pct")}
    return {
        name: cell
        for name, cell in (row | _covariates(slices, natives, posts)).items()
        if cell is not None
    }


def _readings(one: Slice, measured: Sequence[Measured]) -> Iterator[_Reading]:
    for part in measured:
        if part.placed.slice_index == one.index:
            for region, row in zip(part.regions, part.rows, strict=True):
                if row["pixels"]:
                    yield _Reading(one, row, region.pixels, part.image)


def _cells(name: str, readings: Sequence[_Reading]) -> Cells:
    unit = QUANTITIES[name][0]
    segments = [reading for reading in readings if reading.row["segment"]]
    divided = {reading.owner for reading in segments}
    # A mask with no insertion points has a wall but no segments.
    walls = [
        r
        for r in readings
        if r.owner not in divided
        and r.owner.outline
        and r.row["region"] in {"wall", f"label {r.owner.outline.wall_label}"}
    ]
    parts = {f"{n:02}": [r for r in segments if r.row["segment"] == n] for n in SEGMENTS}
    parts["septum"] = [reading for reading in segments if reading.row["segment"] in MID_SEPTUM]
    parts["global"] = segments + walls
    cells: Cells = {}
    for part, own in parts.items():
        kept = [reading for reading in own if reading.counts]
        verdicts = [reading.row["verdict"] for reading in kept or own]
        cells[f"{name}_{part}_{unit}"] = _median([r.image[r.pixels] for r in kept])
        cells[f"{name}_{part}_verdict"] = str(Verdict.worst(verdicts)) if own else None
        column = f"{name.split('_')[-1]}_uncertainty_{unit}"
        cells[f"{name}_{part}_uncertainty_{unit}"] = _mean([r.row.get(column) for r in kept], 2)
    cells[f"{name}_verdict"] = cells.pop(f"{name}_global_verdict")
    cells[f"{name}_segments"] = sum(cells[f"{name}_{n:02}_{unit}"] is not None for n in SEGMENTS)
    if unit == "ms":
        blood = [r.image[r.pixels] for r in readings if r.row["region"] == "blood"]
        cells[f"{name}_blood_ms"] = _median(blood)
        scanner = [
            image[:, :, r.owner.index][r.pixels]
            for r in parts["global"]
            if r.counts and "scanner_t1_median_ms" in r.row
            if (image := r.owner.result.scanner_t1_ms) is not None
        ]
        cells[f"scanner_{name}_global_ms"] = _median(scanner)
    return cells


def _covariates(slices: Sequence[Slice], natives: Sequence[Slice], posts: Sequence[Slice]) -> Cells:
    posts = posts or [one.partner for one in natives if one.ecv and one.partner]
    first = natives or posts or slices
    facts = [one.result.meta.acquisition for one in first]
    later = [one.result.meta.acquisition for one in posts]
    return {
        "field_strength_t": _mean([own.field_strength_t for own in facts], 2),
        "vendor": _listed(own.vendor for own in facts),
        "model": _listed(own.model for own in facts),
        "scheme": _listed(one.result.meta.series.scheme for one in first),
        "post_scheme": _listed(one.result.meta.series.scheme for one in posts),
        "heart_rate_bpm": _mean([own.heart_rate_bpm for own in facts], 1),
        "post_heart_rate_bpm": _mean([own.heart_rate_bpm for own in later], 1),
        "minutes_since_contrast": _mean([own.minutes_since_contrast for own in later], 1),
        "native_results": _listed(one.name for one in sorted(natives, key=lambda s: s.order or 0)),
        "post_results": _listed(one.name for one in sorted(posts, key=lambda s: s.order or 0)),
    }


def _median(parts: Sequence[NDArray[Any]]) -> float | None:
    values = np.concatenate([*parts, []])
    values = values[np.isfinite(values)]
    return round(float(np.median(values)), 2) if values.size else None


def _mean(values: Sequence[float | None], digits: int) -> float | None:
    known = [value for value in values if value is not None]
    return round(sum(known) / len(known), digits) if known else None


def _listed(words: Iterator[str]) -> str:
    return " ".join(dict.fromkeys(str(word) for word in words if word))
