"""The JSON file beside an image, with BIDS names and units."""

import json
import math
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...errors import InputError
from ...series import Series
from . import nifti
from .frames import TRIGGER_TIME
from .tables import read_text

VERSION = 1
# dcm2niix writes TriggerDelayTime in milliseconds, and everything else in seconds.
_TIME_FIELDS = {"InversionTime": ("InversionTime", 1000), "TriggerDelayTime": (TRIGGER_TIME, 1)}


def sidecar_path(image: Path) -> Path:
    plain = image.with_suffix("") if image.suffix.lower() == ".gz" else image
    upper = plain.with_suffix(".JSON")
    usual = plain.with_suffix(".json")
    return upper if not usual.exists() and upper.exists() else usual


def read_sidecar(path: Path) -> dict[str, Any]:
    """The fields, by their names in lower case."""

    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        fields = {name.strip().lower(): value for name, value in pairs}
        if len({repr(v) for name, v in pairs if name.strip().lower() == "inversiontime"}) > 1:
            raise InputError(f"{path}: InversionTime is given twice; remove one")
        return fields

    try:
        fields = json.loads(read_text(path, "replace"), object_pairs_hook=unique)
    except json.JSONDecodeError as error:
        raise InputError(
            f"{path}, line {error.lineno}: not valid JSON ({error.msg}); correct the sidecar"
        ) from None
    except RecursionError:
        fields = None
    if not isinstance(fields, dict):
        raise InputError(f'{path}: a sidecar looks like {{"InversionTime": [0.1, 1.1, ...]}}')
    if fields.get("sidecarversion", VERSION) != VERSION:
        raise InputError(f"{path}: written by a later version of t1moco; upgrade to read it")
    return fields


def sidecar_times(fields: dict[str, Any]) -> dict[str, NDArray[np.float64]]:
    """Each source of times that is there, in ms. A null, or anything unreadable, is NaN."""
    times = {}
    for field, (label, ms_per_unit) in _TIME_FIELDS.items():
        value = fields.get(field.lower())
        if value is not None and value != []:
            try:
                times[label] = np.round(np.array(value, dtype=float) * ms_per_unit, 9)
            except (TypeError, ValueError, OverflowError):
                times[label] = np.array([math.nan] * 2).reshape(1, 1, 2)  # fits no image
    return times


def write_series(series: Series, path: Path | str) -> None:
    """Write `path` (.nii.gz) and its sidecar, which `read` turns back into the same series."""
    path = Path(path)
    fields: dict[str, object] = {"SeriesDescription": str(series.scheme), "Signed": series.signed}
    if series.times_ms is not None:
        # JSON has no infinity, so an unprepared frame has the time null.
        seconds = np.round(series.times_ms / 1000, 12).tolist()
        rows = [[time if time < np.inf else None for time in row] for row in seconds]
        fields["InversionTime"] = rows[0] if all(row == rows[0] for row in rows) else rows
    fields |= {"Scheme": str(series.scheme), "SidecarVersion": VERSION}
    nifti.write(path, series.frames, series.geometry)
    sidecar_path(path).write_text(json.dumps(fields, indent=2) + "\n", encoding="utf-8")
