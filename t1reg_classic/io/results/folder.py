"""Result folders: their files, and opening one again."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from ... import __version__
from ...errors import InputError
from ...geometry import Geometry
from ...maps import Maps
from ...motion import Motion
from ...series import Series
from ..discovery.search import scan
from ..formats import nifti
from ..formats.sidecar import write_series

FORMAT_VERSION = 1
RECORD = "result.json"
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
_PARTS = {"name": str, "notes": list} | dict.fromkeys(
    ("settings", "series", "motion", "quality", "files"), dict
)


@dataclass(frozen=True, eq=False)
class Result:
    """A result folder. `record` is its result.json; the images are read on first use."""

    folder: Path
    record: dict[str, Any]

    @property
    def name(self) -> str:
        return str(self.record["name"])

    @property
    def has_maps(self) -> bool:
        return MAP_FILES["t1_ms"] in self.record["files"]

    @cached_property
    def geometry(self) -> Geometry:
        return nifti.read_header(self.folder / CORRECTED)[1]

    @cached_property
    def corrected(self) -> Series:
        (found,) = scan(self.folder / CORRECTED).found
        return replace(found.load(), name=self.name)

    @cached_property
    def motion(self) -> Motion:
        field, geometry = nifti.read(self.folder / DISPLACEMENT)
        return Motion(field, geometry, self.record["motion"]["reference"])

    @cached_property
    def maps(self) -> Maps:
        if not self.has_maps:
            raise InputError(
                f"{self.folder}: this result has no T1 map, since it was not fitted; "
                "fit it with `t1moco fit`, giving --times and --scheme"
            )
        images = {key: nifti.read(self.folder / file)[0] for key, file in MAP_FILES.items()}
        return Maps(**images, geometry=self.geometry)

    def is_whole(self) -> bool:
        """Whether every file is still there, at the size that it was written with."""
        sizes = {self.folder / name: size for name, size in self.record["files"].items()}
        return all(file.is_file() and file.stat().st_size == size for file, size in sizes.items())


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
    try:
        record = json.loads((folder / RECORD).read_bytes())
        newer = record["format_version"] > FORMAT_VERSION
        if not newer and not all(isinstance(record[key], kind) for key, kind in _PARTS.items()):
            raise ValueError("a part has the wrong type")
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise InputError(
            f"{folder / RECORD}: damaged, or not written by t1moco; make the result again"
        ) from error
    if newer:
        raise InputError(
            f"{folder}: written in result format {record['format_version']}, but this t1moco reads "
            f"up to {FORMAT_VERSION}; upgrade t1reg-classic"
        )
    return Result(folder, record)


def write_frames(folder: Path, corrected: Series, motion: Motion) -> None:
    write_series(corrected, folder / CORRECTED)
    nifti.write(folder / DISPLACEMENT, motion.displacement_mm, motion.geometry)


def write_maps(folder: Path, maps: Maps) -> None:
    for key, file in MAP_FILES.items():
        nifti.write(folder / file, getattr(maps, key), maps.geometry)


def write_record(folder: Path, fields: Mapping[str, Any], name: str = RECORD) -> None:
    """Write the versions, `fields` and the size of every other file. It comes last."""
    files = sorted(file for file in folder.rglob("*") if file.is_file())
    sizes = {file.relative_to(folder).as_posix(): file.stat().st_size for file in files}
    record = {"format_version": FORMAT_VERSION, "tool_version": __version__, **fields}
    text = json.dumps(record | {"files": sizes}, indent=2, allow_nan=False)
    (folder / name).write_text(text + "\n", encoding="utf-8")
