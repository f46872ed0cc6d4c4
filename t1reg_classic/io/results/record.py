"""result.json: its types, its format version, and the migrations from earlier ones."""

import hashlib
import json
import os
import shlex
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from ...acquisition import Acquisition
from ...contours import Heart
from ...errors import InputError
from ...fit_options import FitOptions
from ...scheme import Scheme
from ...series import Series
from ...verdict import Quality

FORMAT_VERSION = 2
RECORD = "result.json"
# The networks' weights that came with 0.1.0.
_SHIPPED_IN_1 = {
    "1ed4193308a4d3f9a8b66aedae257d42cf4f1160e1d28b6f9f623d1f2a9a0e35",
    "844f389618fa30d6500c9ac44e9371cfb8fc4f2b574bfffb76e14200557b3c4e",
}


class RunSettings(Struct, frozen=True, kw_only=True):
    """The options of the run. A file among them counts by its content, never by its path."""

    method: str | None
    reference: int | None
    mask: bool
    fit: FitOptions
    dicom: bool
    report: bool
    registration: dict[str, str] | None
    mask_sha256: str | None = None
    contour_weights_sha256: str | None = None


class SeriesFacts(Struct, frozen=True, kw_only=True):
    shape: tuple[int, int, int, int]
    spacing_mm: tuple[float, float]
    scheme: Scheme
    scheme_from: str
    times_from: str
    signed: bool


class MotionFacts(Struct, frozen=True, kw_only=True):
    """What is behind displacement.nii.gz, also after a refit."""

    method: str | None
    settings: dict[str, str] | None
    reference: int | None


class Record(Struct, frozen=True, kw_only=True):
    """All that a result holds besides its images.

    Attributes:
        tool_version: Of the release that made the maps.
        heart: For each slice. None as a whole in a result of format 1, until it is completed.
        fingerprint: A digest of the input and the settings.
        input_digest: Of the frames, their grid, times and scheme; empty in a result of format 1.
        map_digest: Changes when the map does, and only then.
        files: The size of each file that t1moco wrote, by its path in the folder.
        sha256: Their digests, by which an edited file is known. Format 1 has none.
    """

    format_version: int = FORMAT_VERSION
    tool_version: str
    name: str
    settings: RunSettings
    series: SeriesFacts
    acquisition: Acquisition = Acquisition()
    motion: MotionFacts
    quality: Quality
    heart: tuple[Heart | None, ...] | None = None
    notes: tuple[str, ...] = ()
    long_t1_ms: float | None = None
    fingerprint: str
    input_digest: str = ""
    map_digest: str
    timings_s: dict[str, float] = {}
    files: dict[str, int] = {}
    sha256: dict[str, str] = {}

    def __post_init__(self) -> None:
        for part in (self.quality.slices, self.heart):
            if part is not None and len(part) != self.series.shape[2]:
                raise ValueError("`quality` and `heart` need an entry for each slice")
        if any(Path(name).anchor or ".." in Path(name).parts for name in self.files):
            raise ValueError("`files` names a file outside the folder")

    @property
    def fit(self) -> FitOptions:
        return self.settings.fit

    def as_dict(self) -> dict[str, Any]:
        """As in result.json, whose `quality` also sums up the slices."""
        fields = msgspec.json.decode(msgspec.json.encode(self))
        worst = self.quality.worst
        summary = {"verdict": str(worst.verdict), "score": worst.score}
        command = refit_command(Path(self.name), self.quality.refit_exclude)
        return fields | {"quality": summary | fields["quality"] | {"refit_command": command}}

    def write(self, file: Path) -> None:
        fields: dict[str, Any] = self.as_dict() | {"format_version": FORMAT_VERSION}
        fields["sha256"][RECORD] = _own_digest(fields)
        file.write_bytes(msgspec.json.format(msgspec.json.encode(fields), indent=1) + b"\n")


def read_record(file: Path) -> Record:
    """The record of any format so far, checked against its types."""
    try:
        fields = msgspec.json.decode(file.read_bytes())
        version = fields["format_version"]
        if version <= FORMAT_VERSION:
            return msgspec.convert(_from_1(fields) if version == 1 else fields, Record)
    except (msgspec.MsgspecError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(
            f"{file}: damaged, or not written by t1moco ({error}); make the result again"
        ) from error
    raise InputError(
        f"{file.parent}: written in result format {version}, but this t1moco reads up to "
        f"{FORMAT_VERSION}; upgrade t1reg-classic"
    )


def is_unedited(file: Path) -> bool:
    """Whether a record still says what it said when it was written. Format 1 cannot tell."""
    fields = msgspec.json.decode(file.read_bytes())
    return fields.get("sha256", {}).get(RECORD) == _own_digest(fields)


def refit_command(folder: Path, exclude: Sequence[int]) -> str | None:
    """The command that fits the result in `folder` again without these frames, if there are any."""
    frames, out = ",".join(map(str, exclude)), folder.parent / "refit"
    words = ["t1moco", "fit", str(folder), "--exclude", frames, "-o", str(out)]
    join = subprocess.list2cmdline if os.name == "nt" else shlex.join
    return join(words) if exclude else None


def _from_1(fields: dict[str, Any]) -> dict[str, Any]:
    chosen = fields["settings"]["registration"] or {}
    if "weights_sha256" in chosen:
        chosen["weights"] = "shipped" if chosen["weights_sha256"] in _SHIPPED_IN_1 else "own"
    return fields | {"map_digest": fields["fingerprint"]}


def fingerprint_in_1(
    record: Record, series: Series, mask: NDArray[Any] | None, earlier: Record | None
) -> str:
    """The fingerprint that 0.1.0 would have given this input, with the settings of `record`."""
    chosen = record.settings
    kept = ("method", "reference", "mask", "fit", "dicom", "report")
    settings = {name: msgspec.to_builtins(getattr(chosen, name)) for name in kept}
    settings["registration"] = chosen.registration and {
        name: value for name, value in chosen.registration.items() if name != "weights"
    }
    facts = [series.frames.shape, series.scheme, series.signed, earlier and earlier.fingerprint]
    prefix = json.dumps([record.tool_version, settings, *facts]).encode()
    arrays = [series.frames, series.geometry.affine, series.times_ms, mask]
    if chosen.dicom:
        arrays += [np.fromfile(file, np.uint8) for file in series.source.files]
    return array_digest(*arrays, prefix=prefix)


def array_digest(*arrays: NDArray[Any] | None, prefix: bytes = b"") -> str:
    found = hashlib.sha256(prefix)
    for array in arrays:
        if array is not None:
            found.update(np.ascontiguousarray(array.T).data)
    return found.hexdigest()


def _own_digest(fields: dict[str, Any]) -> str:
    others = {name: value for name, value in fields.get("sha256", {}).items() if name != RECORD}
    return hashlib.sha256(msgspec.json.encode(fields | {"sha256": others})).hexdigest()
