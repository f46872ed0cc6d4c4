"""Result folders: their files, and opening one again."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from msgspec import structs
from numpy.typing import NDArray

from ...contours import Heart
from ...errors import InputError
from ...fit_options import FitOptions
from ...geometry import Geometry
from ...maps import Maps
from ...motion import Motion
from ...scheme import Scheme
from ...series import Series, Source
from ...verdict import Quality
from ..formats import nifti
from ..formats.sidecar import read_series, write_series
from .digits import significant, whole_steps
from .record import RECORD, Record, array_digest, is_unedited, read_record
from .staging import digest

CORRECTED = "corrected.nii.gz"
DISPLACEMENT = "displacement.nii.gz"
MAP_FILES = {
    "t1_ms": "t1.nii.gz",
    "t1_sd_ms": "t1_sd.nii.gz",
    "t1_star_ms": "t1_star.nii.gz",
    "a": "a.nii.gz",
    "b": "b.nii.gz",
    "r_squared": "r_squared.nii.gz",
    "status": "status.nii.gz",
}
SCANNER_T1 = "scanner_t1.nii.gz"
LABELS = "labels.nii.gz"
SEGMENTS = "segments.csv"
REPORT = "report.html"
PICTURE = "before_after.png"
THUMBNAIL = "thumbnail.jpg"
DICOM = "dicom"
FIRST_RECORD = "result-format-1.json"
# The files that are read again. The others are for the user, who may edit or delete them.
_DATA_FILES = {CORRECTED, "corrected.json", DISPLACEMENT, SCANNER_T1, *MAP_FILES.values()}
_IMAGES = ("geometry", "corrected", "motion", "maps", "scanner_t1_ms")


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """A result folder. `meta` is its result.json; the images are read on first use."""

    folder: Path
    meta: Record

    def __repr__(self) -> str:
        size, worst = " x ".join(map(str, self.meta.series.shape)), self.meta.quality.worst
        return f"<Result {self.name}: {self.meta.series.scheme}, {size}, {worst.verdict}>"

    def _repr_png_(self) -> bytes | None:
        file = self.folder / PICTURE
        return file.read_bytes() if file.is_file() else None

    @cached_property
    def record(self) -> dict[str, Any]:
        """`meta` as plain JSON."""
        return self.meta.as_dict()

    @property
    def name(self) -> str:
        return self.meta.name

    @property
    def has_maps(self) -> bool:
        return self.meta.series.scheme is not Scheme.NONE

    @property
    def hearts(self) -> tuple[Heart | None, ...]:
        """Each slice's contours, or None where none were found. See `pipeline.complete` too."""
        return self.meta.heart or (None,) * self.meta.series.shape[2]

    @cached_property
    def geometry(self) -> Geometry:
        return nifti.read_header(self.folder / CORRECTED)[1]

    @cached_property
    def corrected(self) -> Series:
        file, facts = self.folder / CORRECTED, self.meta.series
        source = Source(
            (file,), facts.times_from, facts.scheme_from, self.meta.notes, self.meta.acquisition
        )
        return replace(read_series(file), name=self.name, source=source)

    @cached_property
    def motion(self) -> Motion:
        return Motion(*nifti.read(self.folder / DISPLACEMENT), self.meta.motion.reference)

    @cached_property
    def maps(self) -> Maps:
        if not self.has_maps:
            raise InputError(
                f"{self.folder}: this result has no T1 map, since it was not fitted; "
                "fit it, giving `times_ms=` and `scheme=`"
            )
        images = {key: nifti.read(self.folder / file)[0] for key, file in MAP_FILES.items()}
        return Maps(**images, geometry=self.geometry)

    @cached_property
    def scanner_t1_ms(self) -> NDArray[np.float32] | None:
        """The scanner's own map, aligned to ours, where the export had one."""
        return nifti.read(self.folder / SCANNER_T1)[0] if SCANNER_T1 in self.meta.files else None

    def labels(self) -> NDArray[np.uint8]:
        """The (X, Y, slices) label map of `hearts`."""
        empty = np.zeros(self.meta.series.shape[:2], np.uint8)
        return np.dstack([heart.labels(empty.shape) if heart else empty for heart in self.hearts])

    def with_changes(
        self,
        *,
        maps: Maps | None = None,
        hearts: Sequence[Heart | None] | None = None,
        quality: Quality | None = None,
        fit: FitOptions | None = None,
    ) -> Result:
        """The result with these parts replaced, in memory. Its files stay as they are."""
        meta = structs.replace(
            self.meta,
            heart=self.meta.heart if hearts is None else tuple(hearts),
            quality=quality or self.meta.quality,
            settings=structs.replace(self.meta.settings, fit=fit or self.meta.fit),
            map_digest=array_digest(maps.t1_ms) if maps else self.meta.map_digest,
        )
        held = {name: image for name, image in vars(self).items() if name in _IMAGES}
        return replace(self, meta=meta).holding(**held | ({"maps": maps} if maps else {}))

    def holding(self, **images: object) -> Result:
        """Take these images as read, which saves reading them."""
        vars(self).update(images)
        return self

    def wrote(self, file: Path) -> bool:
        """Whether `file` is one of this result's, and is as t1moco wrote it."""
        name = file.relative_to(self.folder).as_posix()
        if name == RECORD:
            return self.meta.format_version == 1 or is_unedited(file)
        if not file.is_file() or file.stat().st_size != self.meta.files.get(name):
            return False
        if name in self.meta.sha256:
            return digest(file) == self.meta.sha256[name]
        # Format 1 has only sizes, which no edit of a compressed file keeps; its record came last.
        last = (self.folder / RECORD).stat().st_mtime_ns
        return file.suffix == ".gz" or file.stat().st_mtime_ns <= last

    def is_whole(self) -> bool:
        """Whether the frames, the motion and the maps are there, at the size that they had."""
        sizes = {self.folder / name: size for name, size in self.meta.files.items()}
        return all(
            file.is_file() and file.stat().st_size == size
            for file, size in sizes.items()
            if file.name in _DATA_FILES
        )

    def is_unchanged(self) -> bool:
        """As `is_whole`, by their content where the record has digests."""
        known = _DATA_FILES.intersection(self.meta.sha256)
        return self.is_whole() and all(self.wrote(self.folder / name) for name in known)

    def digests(self) -> dict[str, str]:
        """Of its files as they are now; empty for one that the user may have edited."""
        files = {name: self.folder / name for name in self.meta.files}
        return {
            name: digest(file) if name in _DATA_FILES or self.wrote(file) else ""
            for name, file in files.items()
        }


def is_result(path: Path) -> bool:
    return (path / RECORD).is_file()


def open_result(path: Path | str) -> Result:
    """Open a result folder, or an output folder that holds just one result."""
    folder = Path(path)
    if not is_result(folder):
        inside = sorted(file.parent for file in folder.glob(f"[!.]*/{RECORD}"))
        if len(inside) > 1:
            raise InputError(f"{folder} holds {len(inside)} results; name one, such as {inside[0]}")
        if not inside:
            raise InputError(
                f"{folder}: not a result folder, as it has no {RECORD}; "
                "give a folder that `t1moco register` wrote"
            )
        folder = inside[0]
    return Result(folder, read_record(folder / RECORD))


def write_frames(folder: Path, corrected: Series, motion: Motion) -> None:
    write_series(replace(corrected, frames=significant(corrected.frames)), folder / CORRECTED)
    steps, step_mm = whole_steps(motion)
    nifti.write(folder / DISPLACEMENT, steps, motion.geometry, step_mm)


def write_maps(folder: Path, maps: Maps) -> None:
    for key, file in MAP_FILES.items():
        nifti.write(folder / file, getattr(maps, key), maps.geometry)


def seal(folder: Path, record: Record) -> list[str]:
    """Write `record`, with the sizes and digests of the files in `folder`. Returns their names."""
    files = {f.relative_to(folder).as_posix(): f for f in sorted(folder.rglob("*")) if f.is_file()}
    sizes = record.files | {name: file.stat().st_size for name, file in files.items()}
    digests = record.sha256 | {name: digest(file) for name, file in files.items()}
    structs.replace(record, files=sizes, sha256=digests).write(folder / RECORD)
    return list(files)
