"""Visiting the files under an input, and reading their headers."""

import os
import re
import warnings
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from ..formats import images, volumes
from ..formats.frames import Damaged, Frame

RESULT_MARK = "result.json"
RESULT_FRAMES = "corrected.nii.gz"
_COMPANION_SUFFIXES = (".json", ".raw", ".zraw", ".raw.gz")


@dataclass
class Inventory:
    """What the headers hold. `passed` lists the files that hold no frames, by reason."""

    frames: list[Frame] = field(default_factory=list)
    damaged: list[Damaged] = field(default_factory=list)
    results: list[Path] = field(default_factory=list)
    passed: dict[str, list[Path]] = field(default_factory=lambda: defaultdict(list))


def take_inventory(
    roots: Collection[Path],
    exclude: Collection[Path],
    n_times: int | None,
    timed: bool,
    recursive: bool = True,
) -> Inventory:
    """Read every header under `roots`. See `volumes.read_folder` for `n_times` and `timed`."""
    inventory = Inventory()
    with warnings.catch_warnings(action="ignore"):  # the parsers' warnings quote the headers
        for _, files in walk(roots, exclude, inventory, recursive):
            stacks = [file for file in files if images.is_image(file.name)]
            for item in volumes.read_folder(stacks, n_times, timed):
                (inventory.damaged if isinstance(item, Damaged) else inventory.frames).append(item)  # type: ignore[arg-type]
            for file in filter(may_be_dicom, files):
                _read_dicom(file, inventory)
    return inventory


def walk(
    roots: Collection[Path],
    exclude: Collection[Path],
    inventory: Inventory | None = None,
    recursive: bool = True,
) -> Iterator[tuple[Path, list[Path]]]:
    """Each folder with its files, less those in `exclude`. A root that is a file stands alone."""
    visited = {str(p.resolve()) for p in exclude} - {str(root.resolve()) for root in roots}
    unwanted = set(exclude)
    waiting = sorted(roots, reverse=True)
    while waiting:
        path = waiting.pop()
        files = [path]
        if os.path.isdir(path):  # noqa: PTH112, which would raise where it may not look
            if (real := str(path.resolve())) in visited:  # links may form a loop
                continue
            visited.add(real)
            folders, files = _listing(path, inventory or Inventory())
            waiting += reversed(folders) if recursive else ()
        yield path, [file for file in files if file not in unwanted]


def may_be_dicom(path: Path) -> bool:
    return not path.name.lower().endswith(images.SUFFIXES + _COMPANION_SUFFIXES)


def _listing(folder: Path, inventory: Inventory) -> tuple[list[Path], list[Path]]:
    """The folder's subfolders and files, with numbers in their names in numerical order."""
    try:
        with os.scandir(folder) as listing:
            entries = [entry for entry in listing if not entry.name.startswith(".")]
        if any(entry.name == RESULT_MARK for entry in entries) and _is_ours(folder):
            inventory.results.append(folder)
            return [], []
        entries.sort(key=lambda entry: re.sub(r"\d+", lambda n: n[0].zfill(20), entry.name))
        return (
            [folder / entry.name for entry in entries if entry.is_dir()],
            [folder / entry.name for entry in entries if entry.is_file()],
        )
    except OSError as error:
        inventory.damaged.append(Damaged(folder, f"{folder}: {error.strerror}", whole=True))
        return [], []


def _is_ours(folder: Path) -> bool:
    """Other programs write a result.json too, and theirs must not hide a folder's scans."""
    return any((folder / name).exists() for name in (RESULT_FRAMES, "t1.nii.gz", "ecv.nii.gz"))


def _read_dicom(path: Path, inventory: Inventory) -> None:
    try:
        with path.open("rb", buffering=0) as file:
            start = file.read(132)
            # Old archives leave out the preamble, and begin with group 0002 or 0008.
            if start[128:] == b"DICM" or start[:4] in {
                b"\2\0\0\0",
                b"\2\0\1\0",
                b"\x08\0\0\0",
                b"\x08\0\5\0",
                b"\x08\0\x08\0",
            }:
                from ..formats.dicom.headers import read_frames

                result = read_frames(path)
            elif path.suffix.lower() in {".dcm", ".ima"}:
                cause = "it is truncated, or not DICOM at all; export or copy it again"
                result = Damaged(path, f"{path}: damaged DICOM file: {cause}")
            else:
                inventory.passed["not DICOM, NIfTI, NRRD or MetaImage"].append(path)
                return
    except OSError as error:
        result = Damaged(path, f"{path}: {error.strerror}")
    if isinstance(result, Damaged):
        inventory.damaged.append(result)
    elif result:
        inventory.frames += result
    else:
        inventory.passed["DICOM, but not a greyscale MR image"].append(path)
