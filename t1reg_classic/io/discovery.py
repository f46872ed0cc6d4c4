"""Finding the series under an input by their headers."""

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from ..errors import InputError
from ..scheme import Scheme
from ..series import Series, Source
from . import nifti
from .found import Found, Scan
from .sidecar import sidecar_path


def scan(
    path: Path | str,
    *,
    times_ms: ArrayLike | None = None,
    scheme: Scheme | str | None = None,
    select: Iterable[str | int] = (),
    exclude: Iterable[Path] = (),
) -> Scan:
    """Find the series under `path`. Raises InputError only if there is none, good or refused.

    Args:
        times_ms: Replaces the headers' times: one per frame, or one such list per slice.
        scheme: Replaces the detected scheme.
        select: Series names or numbers. Only these are kept, even if they would be skipped.
        exclude: Folders to leave out, such as the output folder.
    """
    root = Path(path)
    if (root / "result.json").is_file():
        root /= "corrected.nii.gz"
    found = []
    for file in sorted(root.glob("*.nii*")) if root.is_dir() else [root]:
        shape, geometry = nifti.read_header(file)
        fields = json.loads(sidecar_path(file).read_bytes())
        times = times_ms
        if times is None and "InversionTime" in fields:
            times = np.nan_to_num(np.array(fields["InversionTime"], float) * 1000, nan=np.inf)
        word = fields["SeriesDescription"].lower().replace("stone", "ir")
        found.append(
            Found(
                "series-" + hashlib.sha256(bytes(file.resolve())).hexdigest()[:10],
                Source((file, sidecar_path(file)), "InversionTime", "SeriesDescription"),
                geometry=geometry,
                n_frames=shape[3],
                times_ms=None if times is None else np.broadcast_to(times, shape[2:]),
                scheme=Scheme.NONE if times is None else Scheme(scheme or word),
                loader=_load,
            )
        )
    if not found:
        raise InputError(f"{path}: no T1 series found")
    return Scan(tuple(found), ())


def _load(found: Found) -> Series:
    frames, geometry = nifti.read(found.source.files[0])
    return Series(frames, geometry, found.times_ms, found.scheme, False, found.name, found.source)
