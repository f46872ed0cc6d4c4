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
from ..reasons import Reason

RESULT_MARK = "result.json"
RESULT_FRAMES = "corrected.nii.gz"
_COMPANION_SUFFIXES = (".json", ".raw", ".zraw", ".raw.gz", ".bval", ".bvec")
_ARCHIVES = (".zip", ".tar", ".tgz", ".gz", ".bz2", ".xz", ".zst", ".7z", ".rar", ".iso")
_OTHER_FORMATS = (".par", ".rec", ".hdr", ".img")
# Old archives leave out the preamble, and begin with group 0002 or 0008.
_FIRST_TAG = re.compile(rb"\x02\0[\0\x01]\0|\x08\0[\0\x05\x08\x12\x16]\0")


@dataclass
class Inventory:
    """What the headers hold. `passed` lists the files that hold no frames, by reason."""

    frames: list[Frame] = field(default_factory=list)
    damaged: list[Damaged] = field(default_factory=list)
    results: list[Path] = field(default_factory=list)
    passed: dict[Reason, list[Path]] = field(default_factory=lambda: defaultdict(list))

    def add(self, path: Path, content: list[Frame] | Damaged | Reason) -> None:
        if isinstance(content, Reason):
            self.passed[content].append(path)
        elif isinstance(content, Damaged):
            self.damaged.append(content)
        else:
            self.frames += content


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
                inventory.add(item.path, item if isinstance(item, Damaged) else [item])
            for file in filter(may_be_dicom, files):
                inventory.add(file, _read_dicom(file))
    return inventory


def walk(
    roots: Collection[Path],
    exclude: Collection[Path],
    inventory: Inventory | None = None,
    recursive: bool = True,
) -> Iterator[tuple[Path, list[Path]]]:
    """Each folder with its files, less those in `exclude`. A root that is a file stands alone.

    A broken link comes as a folder with no files, as does a folder that cannot be read.
    """
    inventory = inventory or Inventory()
    visited = set(map(os.path.realpath, exclude)) - set(map(os.path.realpath, roots))
    unwanted = set(exclude)
    waiting = sorted(roots, reverse=True)
    while waiting:
        path = waiting.pop()
        files = [path]
        if os.path.isdir(path):  # noqa: PTH112, which would raise where it may not look
            if (real := os.path.realpath(path)) in visited:  # links may form a loop
                continue
            visited.add(real)
            folders, files = _listing(path, inventory)
            waiting += reversed(folders) if recursive else ()
        elif os.path.islink(path) and not os.path.exists(path):  # noqa: PTH110, PTH114
            inventory.add(path, Reason.BROKEN_LINK)
            files = []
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
    except OSError:
        inventory.add(folder, Reason.UNREADABLE)
        return [], []
    folders, files = [], []
    for entry in entries:
        try:
            is_file = entry.is_file()
            is_folder = entry.is_dir() or (entry.is_symlink() and not is_file)
        except OSError:  # a link in a loop
            is_file, is_folder = False, True
        # A dead link to one image is a hole in its series, not a folder that is missing.
        if is_file or (is_folder and _is_dead_image(folder / entry.name)):
            files.append(folder / entry.name)
        elif is_folder:
            folders.append(folder / entry.name)
    return folders, files


def _is_dead_image(path: Path) -> bool:
    is_image = images.is_image(path) or path.suffix.lower() in {".dcm", ".ima"}
    return is_image and not os.path.exists(path)  # noqa: PTH110


def _is_ours(folder: Path) -> bool:
    """Other programs write a result.json too, and theirs must not hide a folder's scans."""
    return any((folder / name).exists() for name in (RESULT_FRAMES, "t1.nii.gz", "ecv.nii.gz"))


def _read_dicom(path: Path) -> list[Frame] | Damaged | Reason:
    try:
        with path.open("rb", buffering=0) as file:
            start = file.read(132)
    except OSError as error:
        cause = Reason.BROKEN_LINK if os.path.islink(path) else error.strerror  # noqa: PTH114
        return Damaged(path, f"{path}: {cause}")
    suffix = path.suffix.lower()
    if start[128:] == b"DICM" or _FIRST_TAG.match(start):
        from ..formats.dicom.headers import read_frames

        return read_frames(path)
    if suffix in _ARCHIVES or (suffix in {"", ".dcm"} and start.startswith((b"PK\3", b"\x1f\x8b"))):
        return Reason.ARCHIVE
    if suffix in {".dcm", ".ima"}:
        cause = "it is truncated, or not DICOM at all; export or copy it again"
        return Damaged(path, f"{path}: damaged DICOM file: {cause}")
    return Reason.OTHER_FORMAT if suffix in _OTHER_FORMATS else Reason.NOT_AN_IMAGE
