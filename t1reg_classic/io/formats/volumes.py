"""From NIfTI, NRRD and MetaImage headers and their sidecars to frames."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...errors import InputError
from ...series import check_size
from . import images
from .frames import Damaged, Frame, Grid, Part, Protocol, clock_seconds, part_of
from .sidecar import read_sidecar, sidecar_path, sidecar_times

_NAME_FIELDS = ("SeriesDescription", "ProtocolName", "SequenceName", "PulseSequenceName")
_PART_IN_NAME = re.compile(r"_(?:part-(mag|phase|real|imag)(?=_)|(ph|real|imaginary)$)")
_PARTS = {"ph": Part.PHASE, "re": Part.REAL, "im": Part.IMAGINARY, "ma": Part.MAGNITUDE}
_BIDS_MAP = re.compile(r"_(T1|R1|T2|R2|T2star|R2star|M0|S0|TB1)map$")


@dataclass
class _File:
    path: Path
    stem: str
    shape: tuple[int, ...]
    grid: Grid
    fields: dict[str, Any]
    times_ms: dict[str, NDArray[np.float64]]
    sidecar: Path | None

    @property
    def is_irt1(self) -> bool:
        return self.stem.upper().endswith("_IRT1")

    @property
    def family(self) -> tuple[str, Grid]:
        """What the files of a numbered sequence share."""
        return re.sub(r"\d+(?=\D*$)", "#", self.stem), self.grid


def read_folder(
    paths: Sequence[Path], n_times: int | None, timed: bool
) -> Iterator[Frame | Damaged]:
    """The frames of one folder's image files, which may each hold a series or a single frame.

    Args:
        n_times: The number of times that the user gave.
        timed: Whether the sidecars' times are needed, so that a wrong count is a refusal.
    """
    files = []
    for path in paths:
        try:
            files.append(_open(path))
        except InputError as error:
            yield Damaged(path, str(error), _irt1_key(path))
    families = Counter(file.family for file in files)
    for position, file in enumerate(files):
        try:
            yield from _frames(file, position, families[file.family], n_times, timed)
        except InputError as error:
            yield Damaged(file.path, f"{file.path}: {error}", whole=True)


def _open(path: Path) -> _File:
    shape, geometry = images.read_header(path)
    while len(shape) > 3 and shape[-1] == 1:
        shape = shape[:-1]
    if len(shape) == 5 and shape[3] == 1:  # ITK keeps a list of volumes on NIfTI's fifth axis
        shape = (*shape[:3], shape[4])
    grid = Grid(geometry.shape, tuple(geometry.affine[:3].ravel().tolist()))
    sidecar = sidecar_path(path)
    if not sidecar.is_file():
        return _File(path, sidecar.stem, shape, grid, {}, {}, None)
    fields = read_sidecar(sidecar)
    return _File(path, sidecar.stem, shape, grid, fields, sidecar_times(fields), sidecar)


def _frames(
    file: _File, position: int, family_size: int, n_times: int | None, timed: bool
) -> Iterator[Frame]:
    if len(file.shape) > 4:
        if file.sidecar is None:
            return
        raise InputError(f"a series is (X, Y, slices, frames), but this image is {file.shape}")
    x, y, slices, count = (*file.shape, 1)[:4]
    grid = file.grid
    if len(file.shape) == 3 and _third_axis_is_time(file, family_size, n_times):
        slices, count, grid = 1, slices, grid._replace(shape=(x, y, 1))
    try:
        check_size((x, y, slices, count))
    except InputError:
        if file.times_ms or n_times:
            raise
        if slices * count > 100_000:
            return
    times = {}
    for label, values in file.times_ms.items():
        if values.size == 1 or values.shape in {(count,), (1, count), (slices, count)}:
            times[label] = np.broadcast_to(values, (slices, count)).tolist()
        elif timed:
            raise InputError(
                f"{count} frames in {slices} slice(s) need {count} inversion times, or one such "
                f"list per slice, but the sidecar's {label} has {_amount(values)}; "
                "correct it, or give --times"
            )
    fields = file.fields
    number = fields.get("seriesnumber") if isinstance(fields.get("seriesnumber"), int) else None
    series = _series_key(file, count)
    study = f"{file.path.parent.resolve()} {fields.get('studyinstanceuid')}"
    part, protocol = _part(file), _protocol(file)
    clock_s = clock_seconds(str(fields.get("acquisitiontime")))
    for index in range(slices * count):
        frame, slice_index = divmod(index, slices)
        yield Frame(
            file.path,
            index,
            series,
            study,
            grid,
            part,
            protocol,
            {label: values[slice_index][frame] for label, values in times.items()},
            number=number,
            instance=position,
            slice=slice_index,
            clock_s=clock_s,
            stray=file.sidecar is None,
            sidecar=file.sidecar,
        )


def _third_axis_is_time(file: _File, family_size: int, n_times: int | None) -> bool:
    depth = file.shape[2]
    if any(values.size > 1 for values in file.times_ms.values()):
        return True
    if file.is_irt1:
        return False
    if file.times_ms or "conversionsoftware" in file.fields:
        return depth == n_times and family_size == 1
    if family_size > 1 and family_size == n_times == depth:
        raise InputError(
            f"the {n_times} times could belong to the {family_size} files or to this file's third "
            "axis; give the file alone, or give each file a sidecar with its InversionTime"
        )
    return family_size == 1 or family_size != n_times


def _series_key(file: _File, count: int) -> str:
    folder = file.path.parent.resolve()
    if count > 1:
        return f"{folder / _PART_IN_NAME.sub('', file.stem)} {file.path.suffix.lower()}"
    if file.is_irt1:
        return _irt1_key(file.path)
    known = [file.fields.get(name) for name in ("seriesinstanceuid", "seriesnumber")]
    # dcm2niix adds _t<trigger time>, _i<instance> or a letter to the name that a series shares.
    stem = re.sub(r"_[ti]\d+(?=_|$)|(?<=\d)[a-z]$", "", _PART_IN_NAME.sub("", file.stem))
    if known == [None, None]:
        stem = re.sub(r"\d+(?=\D*$)", "#", stem)
    elif known[0] is not None:
        stem = ""
    return f"{folder} {known} {stem}"


def _irt1_key(path: Path) -> str:
    stem = sidecar_path(path).stem
    if not stem.upper().endswith("_IRT1"):
        return ""
    return str(path.parent.resolve() / re.sub(r"_(inv|part)-[^_]+", "", stem))


def _part(file: _File) -> Part:
    if _BIDS_MAP.search(file.stem) and not any(t.size > 1 for t in file.times_ms.values()):
        return Part.MAP
    match = _PART_IN_NAME.search(file.stem)
    if match and (match[1] or "conversionsoftware" in file.fields):
        return _PARTS[(match[1] or match[2])[:2]]
    return part_of(_words(file.fields.get("imagetype")))


def _protocol(file: _File) -> Protocol:
    fields = file.fields
    names = [(name, str(fields[name.lower()])) for name in _NAME_FIELDS if name.lower() in fields]
    sequence = _words(fields.get("scanningsequence"))
    echo_s, signed = fields.get("echotime"), fields.get("signed")
    return Protocol(
        names=(*names, *[("the BIDS suffix", "IRT1")] * file.is_irt1),
        sequence=sequence,
        prepared="IR" in sequence,
        moco="MOCO" in _words(fields.get("imagetype")),
        echo_ms=1000 * echo_s if isinstance(echo_s, float) else None,
        settings=(
            *(str(fields.get(name)) for name in ("echotrainlength", "flipangle")),
            *re.findall(r"(?:sub|ses|ce|run)-[^_]+", file.stem),
        ),
        scheme=str(fields["scheme"]).strip().lower() if fields.get("scheme") else None,
        signed=signed if isinstance(signed, bool) else None,
    )


def _words(value: object) -> tuple[str, ...]:
    """The values of a DICOM field, which dcm2niix writes as a list or joined in one string."""
    words = value if isinstance(value, list) else re.split(r"[\\_]", str(value or ""))
    return tuple(str(word).upper() for word in words if word)


def _amount(values: NDArray[np.float64]) -> str:
    if values.ndim > 2:
        return "text or lists of unequal length"
    return " lists of ".join(map(str, values.shape))
