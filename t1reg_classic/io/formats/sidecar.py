"""The JSON file beside an image, with BIDS names and units."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...errors import InputError
from ...scheme import Scheme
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
        fields = json.loads(read_text(path), object_pairs_hook=unique)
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
    return {
        label: _in_ms(value, ms_per_unit)
        for field, (label, ms_per_unit) in _TIME_FIELDS.items()
        if (value := fields.get(field.lower())) not in (None, [])
    }


def sidecar_repetition(fields: dict[str, Any]) -> NDArray[np.float64]:
    """The time between inversions in ms, by BIDS' name or dcm2niix's; NaN if it is not there."""
    names = ("repetitiontimepreparation", "repetitiontime", "repetitiontimeexcitation")
    return _in_ms(next((fields[name] for name in names if name in fields), None), 1000)


def write_series(series: Series, path: Path | str) -> None:
    """Write `path` (.nii.gz) and its sidecar, which `read` turns back into the same series."""
    path = Path(path)
    fields: dict[str, object] = {"SeriesDescription": str(series.scheme), "Signed": series.signed}
    if series.times_ms is not None:
        fields["InversionTime"] = _in_seconds(series.times_ms)
    if series.repetition_ms is not None:
        fields["RepetitionTimePreparation"] = _in_seconds(series.repetition_ms)
    fields |= {"Scheme": str(series.scheme), "SidecarVersion": VERSION}
    nifti.write(path, series.frames, series.geometry)
    sidecar_path(path).write_text(json.dumps(fields, indent=2) + "\n", encoding="utf-8")


def read_series(path: Path) -> Series:
    """What `write_series` wrote, as it stands: nothing is detected, mended or checked."""
    frames, geometry = nifti.read(path)
    fields = read_sidecar(sidecar_path(path))
    times_ms, repetition_ms = (
        np.nan_to_num(_in_ms(fields[name], 1000), nan=np.inf) if name in fields else None
        for name in ("inversiontime", "repetitiontimepreparation")
    )
    return Series(
        frames.reshape((*geometry.shape, -1), order="F"),
        geometry,
        times_ms,
        Scheme(fields.get("scheme", Scheme.NONE)),
        fields.get("signed") is True,
        repetition_ms=repetition_ms,
    )


def _in_ms(value: object, ms_per_unit: float) -> NDArray[np.float64]:
    try:
        return np.round(np.array(value, dtype=float) * ms_per_unit, 9)
    except TypeError, ValueError, OverflowError:
        return np.full((1, 1, 2), np.nan)  # fits no image


def _in_seconds(times_ms: NDArray[np.float64]) -> list[Any]:
    """JSON has no infinity, so an unprepared frame has the time null."""
    seconds = np.round(times_ms / 1000, 12).tolist()
    rows = [[time if time < np.inf else None for time in row] for row in seconds]
    return rows[0] if all(row == rows[0] for row in rows) else rows
