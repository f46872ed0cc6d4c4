"""The JSON file beside an image, with BIDS names and units."""

import json
from pathlib import Path

import numpy as np

from ..scheme import Scheme
from ..series import Series
from . import nifti


def sidecar_path(image: Path) -> Path:
    plain = image.with_suffix("") if image.suffix.lower() == ".gz" else image
    return plain.with_suffix(".json")


def write_series(series: Series, path: Path | str) -> None:
    """Write `path` (.nii.gz) and its sidecar, which `read` turns back into the same series."""
    path = Path(path)
    fields: dict[str, object] = {"SeriesDescription": str(series.scheme), "Signed": series.signed}
    if series.times_ms is not None:
        # JSON has no infinity, so an unprepared frame has the time null.
        seconds = np.round(series.times_ms / 1000, 12).tolist()
        rows = [[time if time < np.inf else None for time in row] for row in seconds]
        fields["InversionTime"] = rows[0] if all(row == rows[0] for row in rows) else rows
    fields |= {"Scheme": str(series.scheme), "SidecarVersion": 1}
    nifti.write(path, series.frames, series.geometry)
    sidecar_path(path).write_text(json.dumps(fields, indent=2) + "\n", encoding="utf-8")
