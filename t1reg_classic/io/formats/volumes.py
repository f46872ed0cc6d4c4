"""From NIfTI, NRRD and MetaImage headers and their sidecars to frames."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...acquisition import Acquisition
from ...errors import InputError
from ...series import check_size
from . import bids, frames, images
from .frames import Damaged, Frame, Grid, Identity, Part, Protocol
from .sidecar import read_sidecar, sidecar_path, sidecar_repetition, sidecar_times
from .vendors import vendor_of

_PART_IN_NAME = re.compile(r"_(?:part-(mag|phase|real|imag)(?=_)|(ph|real|imaginary)$)")
_PARTS = {"ph": Part.PHASE, "re": Part.REAL, "im": Part.IMAGINARY, "ma": Part.MAGNITUDE}
_BIDS_MAP = re.compile(r"_(T1|R1|T2|R2|T2star|R2star|M0|S0|TB1|RB1|PD|MTR|T1rho|Chi|ECV)map$")
_BIDS_OTHER = re.compile(
    r"(^|_)(dwi|bold|sbref|asl|m0scan|cbf|epi|fieldmap|phasediff|(magnitude|phase)[12]|[dp]seg"
    r"|probseg|mask|T2w|T2starw|PDw|FLAIR|angio|MP2RAGE|UNIT1|ME(GRE|SE)|VFA|MT[RS]|MPM|pet)$"
)
_MAP_NAME = re.compile(r"(?i)(?<![a-z])((t[12]|r[12]|ecv|b[01])_?map|adc|ecv|mask|labels?|seg)")
_OTHER_FIELDS = ("arterialspinlabelingtype", "postlabelingdelay", "postlabeldelay", "taskname")


@dataclass
class _File:
    path: Path
    stem: str
    shape: tuple[int, ...]
    grid: Grid
    fields: dict[str, Any]
    times_ms: dict[str, NDArray[np.float64]]
    sidecars: tuple[Path, ...]

    @property
    def is_irt1(self) -> bool:
        return self.stem.upper().endswith("_IRT1")

    @property
    def family(self) -> tuple[str, Grid]:
        """What the files of a numbered sequence share."""
        return re.sub(r"\d+(?=\D*$)", "#", self.stem), self.grid

    def text(self, field: str) -> str:
        return str(self.fields.get(field.lower()) or "")

    def number(self, field: str) -> float | None:
        value = self.fields.get(field.lower())
        return float(value) if isinstance(value, int | float) and abs(value) < 1e30 else None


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
            stem = sidecar_path(path).stem
            is_clutter = _BIDS_OTHER.search(stem) or _is_derived(path, stem)
            protocol = Protocol(other=True) if is_clutter else None
            yield Damaged(path, str(error), _irt1_key(path), protocol=protocol)
    families = Counter(file.family for file in files)
    for position, file in enumerate(files):
        try:
            yield from _frames(file, position, families[file.family], n_times, timed)
        except InputError as error:
            protocol = _protocol(file)
            is_untimed = file.sidecars and not (file.times_ms or n_times)
            clutter = protocol._replace(other=True) if protocol.other or is_untimed else None
            yield Damaged(file.path, f"{file.path}: {error}", whole=True, protocol=clutter)


def _open(path: Path) -> _File:
    shape, geometry = images.read_header(path)
    while len(shape) > 3 and shape[-1] == 1:
        shape = shape[:-1]
    if len(shape) == 5 and shape[3] == 1:  # ITK keeps a list of volumes on NIfTI's fifth axis
        shape = (*shape[:3], shape[4])
    grid = Grid(geometry.shape, tuple(geometry.affine[:3].ravel().tolist()))
    own = sidecar_path(path)
    sidecars = (*bids.inherited(path, own.stem), *[own] * own.is_file())
    fields = {name: value for file in sidecars for name, value in read_sidecar(file).items()}
    return _File(path, own.stem, shape, grid, fields, sidecar_times(fields), sidecars)


def _frames(
    file: _File, position: int, family_size: int, n_times: int | None, timed: bool
) -> Iterator[Frame]:
    if len(file.shape) > 4:
        if not file.sidecars:
            return
        raise InputError(f"a series is (X, Y, slices, frames), but this image is {file.shape}")
    x, y, slices, count = (*file.shape, 1)[:4]
    grid, part, protocol = file.grid, _part(file), _protocol(file)
    is_map = part in {Part.MAP, Part.T1_MAP}
    if len(file.shape) == 3 and not is_map and _third_axis_is_time(file, family_size, n_times):
        slices, count, grid = 1, slices, grid._replace(shape=(x, y, 1))
    try:
        check_size((x, y, slices, count))
    except InputError:
        if not is_map and (file.times_ms or n_times):
            raise
        if slices * count > 100_000:
            return
    maps = _maps_among_frames(file, count) if protocol.with_maps else ()
    times = {}
    for label, values in file.times_ms.items():
        if (each := _per_image(values, slices, count, maps)) is not None:
            times[label] = each
        elif timed and not is_map:
            raise InputError(
                f"{count - len(maps)} frames in {slices} slice(s) need {count - len(maps)} "
                f"inversion times, or one such list per slice, but the sidecar's {label} has "
                f"{_amount(values)}; correct it, or give `times_ms=`"
            )
    repetitions = _per_image(sidecar_repetition(file.fields), slices, count, maps)
    number = file.number("SeriesNumber")
    series = _series_key(file, count, part)
    study = f"{file.path.parent.resolve()} {file.fields.get('studyinstanceuid')}"
    identity, acquisition = _identity(file), _acquisition(file)
    slope, divisor = _philips_scaling(file, is_map)
    for index in range(slices * count):
        frame, slice_index = divmod(index, slices)
        yield Frame(
            file.path,
            index,
            series,
            study,
            identity,
            grid,
            Part.T1_MAP if frame in maps else part,
            protocol,
            {label: values[slice_index][frame] for label, values in times.items()},
            acquisition,
            number=None if number is None else int(number),
            instance=position,
            slice=slice_index,
            repetition_ms=repetitions[slice_index][frame] if repetitions else None,
            slope=_philips_scaling(file, True)[0] if frame in maps else slope,
            divisor=divisor,
            self_contained=count > 1,
            stray=not file.sidecars,
            sidecars=file.sidecars,
        )


def _per_image(
    values: NDArray[np.float64], slices: int, count: int, maps: Sequence[int]
) -> list[list[float]] | None:
    """A sidecar's value for each slice and frame, if it has a shape that gives them."""
    if maps and values.shape[-1:] == (count - len(maps),):
        values = np.insert(values, np.subtract(maps, range(len(maps))), math.nan, axis=-1)
    if values.size == 1 or values.shape in {(count,), (1, count), (slices, count)}:
        return np.broadcast_to(values.squeeze(), (slices, count)).tolist()
    return None


def _maps_among_frames(file: _File, count: int) -> tuple[int, ...]:
    """Philips makes two maps, which are equal but for blanked pixels, as no two frames are."""
    if not 2 < count <= 64:
        return ()
    data = images.read(file.path)[0].reshape(-1, count, order="F")
    for first, second in combinations(range(count), 2):
        both = (data[:, first] > 0) & (data[:, second] > 0)
        if both.any() and np.mean(data[both, first] == data[both, second]) > 0.99:
            return first, second
    return ()


def _philips_scaling(file: _File, is_map: bool) -> tuple[float, float | None]:
    """The slope and divisor. dcm2niix stores comparable values, or with `-p n` displayed ones."""
    slopes = (file.number("PhilipsRescaleSlope") or 0) * (file.number("PhilipsScaleSlope") or 0)
    if not slopes:
        return 1.0, None
    is_displayed = file.number("UsePhilipsFloatNotDisplayScaling") == 0
    if is_map:  # its displayed value is in ms
        return 1.0 if is_displayed else slopes, None
    return 1.0, slopes if is_displayed else 1.0


def _third_axis_is_time(file: _File, family_size: int, n_times: int | None) -> bool:
    depth = file.shape[2]
    if any(values.size > 1 for values in file.times_ms.values()):
        return True
    if file.is_irt1 or file.stem.endswith("_T1w"):
        return False
    if file.times_ms or "conversionsoftware" in file.fields:
        return depth == n_times and family_size == 1
    if family_size > 1 and family_size == n_times == depth:
        raise InputError(
            f"the {n_times} times could belong to the {family_size} files or to this file's third "
            "axis; give the file alone, or give each file a sidecar with its InversionTime"
        )
    return family_size == 1 or family_size != n_times


def _series_key(file: _File, count: int, part: Part) -> str:
    folder, stem = file.path.parent.resolve(), file.stem
    if part is not Part.MAGNITUDE or "_part-" in stem:  # else _ph may stand for a phantom
        stem = _PART_IN_NAME.sub("", stem)
    if count > 1:
        return f"{folder / stem} {file.path.suffix.lower()}"
    if file.is_irt1:
        return _irt1_key(file.path)
    known = [file.fields.get(name) for name in ("seriesinstanceuid", "seriesnumber")]
    # dcm2niix adds _t<trigger time>, _i<instance> or a letter to the name that a series shares.
    stem = re.sub(r"_[ti]\d+(?=_|$)|(?<=\d)[a-z]$", "", stem)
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


def _is_derived(path: Path, stem: str) -> bool:
    return "derivatives" in path.parts and bool(_BIDS_MAP.search(stem))


def _part(file: _File) -> Part:
    image_type = _words(file.fields.get("imagetype"))
    # For want of a suffix, MOLLI's frames are stored as T1map too, but with a time for each.
    counts = {values.shape[-1] for values in file.times_ms.values() if values.size > 1}
    if (named := _BIDS_MAP.search(file.stem)) and file.shape[-1] not in counts:
        from_scanner = image_type and not _is_derived(file.path, file.stem)
        return Part.T1_MAP if named[1] == "T1" and from_scanner else Part.MAP
    description, comment = file.text("SeriesDescription"), file.text("ImageComments")
    part = frames.part_of(image_type, description, comment, "InversionTime" in file.times_ms)
    match = _PART_IN_NAME.search(file.stem)
    if part is Part.MAGNITUDE and match and (match[1] or "conversionsoftware" in file.fields):
        return _PARTS[(match[1] or match[2])[:2]]
    return part


def _identity(file: _File) -> Identity:
    entities = bids.parse(file.stem)[0]
    # Some datasets make sessions of the scans before and after contrast.
    session = re.sub(r"(?i)pre|post|native|contrast|gad|gd", "", entities.get("ses", ""))
    return Identity(
        (*map(file.text, frames.PATIENT_FIELDS), entities.get("sub", "")),
        (*map(file.text, frames.VISIT_FIELDS), session),
        file.text("StudyInstanceUID"),
    )


def _acquisition(file: _File) -> Acquisition:
    return frames.describe_scan(
        file.text("AcquisitionTime") or file.text("AcquisitionDateTime")[11:],
        file.text("ContrastBolusAgent") or file.text("ContrastBolusIngredient"),
        file.text("ContrastBolusStartTime"),
        file.number("MagneticFieldStrength"),
        file.text("Manufacturer"),
        file.text("ManufacturersModelName") or file.text("ManufacturerModelName"),
        file.number("HeartRate"),
        file.text("LossyImageCompression") in {"01", "1", "True"},
    )


def _protocol(file: _File) -> Protocol:
    fields = file.fields
    sequence, image_type = _words(fields.get("scanningsequence")), _words(fields.get("imagetype"))
    echo_s, signed = file.number("EchoTime"), fields.get("signed")
    preparations = [value for name, value in fields.items() if name.startswith("t2prep")]
    return Protocol(
        names=tuple((name, file.text(name)) for name in frames.NAME_FIELDS if file.text(name)),
        sequence=sequence,
        vendor=vendor_of(file.text("Manufacturer")),
        prepared="IR" in sequence,
        t2_prepared=bool(re.search(r"[1-9]|True|YES", str(preparations))),
        other=frames.is_other_type(image_type)
        or bool(_BIDS_OTHER.search(file.stem))
        or any(field in fields for field in _OTHER_FIELDS)
        or file.path.with_name(f"{file.stem}.bval").exists(),
        derived=image_type[:1] == ("DERIVED",)
        or (len(file.shape) == 3 and bool(_MAP_NAME.search(file.stem))),
        moco="MOCO" in image_type,
        echo_ms=echo_s and 1000 * echo_s,
        settings=(
            *(str(fields.get(name)) for name in ("echotrainlength", "flipangle")),
            *re.findall(r"(?:sub|ses|ce|run)-[^_]+", file.stem),
        ),
        with_maps=image_type[2:4] == ("T1", "MIXED"),
        scheme=file.text("Scheme").strip().lower() or None,
        signed=signed if isinstance(signed, bool) else None,
        irt1=file.is_irt1,
    )


def _words(value: object) -> tuple[str, ...]:
    """The values of a DICOM field, which dcm2niix writes as a list or joined in one string."""
    words = value if isinstance(value, list) else re.split(r"[\\_]", str(value or ""))
    return tuple(str(word).upper() for word in words if word)


def _amount(values: NDArray[np.float64]) -> str:
    if values.ndim > 2:
        return "text or lists of unequal length"
    return " lists of ".join(map(str, values.shape))
