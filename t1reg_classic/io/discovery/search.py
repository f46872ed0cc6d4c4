"""Finding the T1 series under an input by their headers."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ...errors import InputError
from ...geometry import Geometry
from ...scheme import Scheme, check_times
from ...series import Source, check_size
from ..formats.frames import Damaged, Part
from ..reasons import Reason
from . import identifying, relatives
from .examinations import identify_examinations, search_keys
from .found import Found, Scan, Skipped, digest
from .group import Group
from .grouping import group_frames, stack_geometry
from .identifying import Candidate, Overrides
from .loading import read_values
from .schemes import is_named_t1
from .times import inversion_time
from .walk import RESULT_FRAMES, Inventory, take_inventory

_NOT_SOURCE = {
    Part.MAP: Reason.MAP,
    Part.T1_MAP: Reason.MAP,
    Part.PHASE: Reason.LONE_PHASE,
    Part.IMAGINARY: Reason.LONE_IMAGINARY,
}
# These are known to be no T1 mapping, so they are not taken just because nothing else is there.
_ONLY_ON_REQUEST = {Reason.CINE, Reason.SCOUT, Reason.OTHER_SEQUENCE}


def scan(
    path: Path | str,
    *,
    times_ms: ArrayLike | None = None,
    scheme: Scheme | str | None = None,
    select: Iterable[str | int] = (),
    exclude: Iterable[Path] = (),
    allow_none: bool = False,
) -> Scan:
    """Find the series under `path`. Raises InputError only if there is none, good or refused.

    Args:
        times_ms: Replaces the headers' times: one per frame, or one such list per slice.
        scheme: Replaces the detected scheme.
        select: Series names or numbers. Only these are kept, even if they would be skipped.
        exclude: Folders to leave out, such as the output folder.
        allow_none: Return a scan with no series rather than raise.
    """
    root = Path(path)
    if not os.path.lexists(root):
        raise InputError(f"{root}: no such file or folder")
    overrides = Overrides(_as_times(times_ms), None if scheme is None else Scheme(scheme))
    choices = [select] if isinstance(select, str) else select
    wanted = [word for choice in choices for word in str(choice).replace(",", " ").split()]
    inventory = _inventory(root, list(exclude), overrides)
    candidates, skipped = _sort_out(inventory, overrides, wanted)
    chosen = _selected(root, candidates, wanted) if wanted else _likely(candidates, overrides)
    result = _scan_of(candidates, chosen, skipped)
    if not chosen and not allow_none:
        raise InputError(nothing_found(root, result.skipped))
    return result


def scan_parts(
    parts: Sequence[Path],
    times_ms: ArrayLike | None,
    scheme: Scheme | str | None,
    doubtful: bool,
    exclude: Sequence[Path] = (),
) -> Scan:
    """As `scan`, for one study of a cohort: files, and folders without their subfolders.

    Args:
        doubtful: Whether series that may not be T1 mapping count, where there is no other.
    """
    overrides = Overrides(_as_times(times_ms), None if scheme is None else Scheme(scheme))
    inventory = take_inventory(parts, exclude, *_needs(overrides), recursive=False)
    candidates, skipped = _sort_out(inventory, overrides, ())
    sure = [candidate for candidate in candidates if candidate.doubt is None]
    return _scan_of(candidates, _likely(candidates, overrides) if doubtful else sure, skipped)


def study_keys(folder: Path) -> list[str]:
    """Folders that share one of these keys may hold one examination, so are searched together."""
    return sorted(search_keys(take_inventory([folder], (), None, False, recursive=False).frames))


def verify(found: Found) -> Found:
    """The series with the notes, or the problem, that show only once its pixels are read."""
    try:
        series = found.load()
        if series.times_ms is not None and series.scheme is not Scheme.NONE:
            check_times(series.times_ms, series.scheme, signed=series.signed)
    except InputError as error:
        return replace(found, problem=str(error))
    return replace(found, source=series.source)


def read_frames(path: Path) -> tuple[NDArray[Any], Geometry]:
    """The scaled values of the one set of images under `path`, whatever they show."""
    inventory = take_inventory([path], (), None, timed=False)
    if inventory.damaged:
        raise InputError(inventory.damaged[0].message)
    groups, _ = group_frames(inventory.frames)
    if len(groups) != 1:
        raise InputError(f"{path}: it holds {len(groups)} sets of images; give exactly one")
    slices = groups[0].slices
    if len(set(map(len, slices))) > 1 or (geometry := stack_geometry(slices)) is None:
        raise InputError(f"{path}: its slices are not one stack; give one slice at a time")
    check_size((*geometry.shape, len(slices[0])))
    return read_values(slices), geometry


def nothing_found(root: Path, skipped: Sequence[Skipped]) -> str:
    if not skipped:
        return (
            f"{root}: no T1 series found, since it holds no DICOM, NIfTI, NRRD or MetaImage file; "
            "give the folder of an export"
        )
    counts = Counter(part.reason for part in skipped)
    likeliest = sorted(counts, key=lambda reason: (not reason.may_hide_scans, -counts[reason]))
    return (
        f"{root}: no T1 series found. Skipped: {'; '.join(likeliest[:4])}. Give the folder with "
        "all frames; `t1moco inspect` lists what is there"
    )


def _as_times(times_ms: ArrayLike | None) -> NDArray[np.float64] | None:
    try:
        return None if times_ms is None else np.array(times_ms, dtype=float, ndmin=1)
    except TypeError, ValueError:
        raise InputError("times must be a list of numbers, or one such list per slice") from None


def _scan_of(
    candidates: Sequence[Candidate], chosen: Sequence[Candidate], skipped: Sequence[Skipped]
) -> Scan:
    kept = {candidate.found.name for candidate in chosen}
    rest = [
        Skipped(f.source.files, doubt or Reason.NOT_SELECTED, f.name, f.numbers, f.study)
        for f, doubt in ((candidate.found, candidate.doubt) for candidate in candidates)
        if f.name not in kept
    ]
    return Scan(tuple(candidate.found for candidate in chosen), (*skipped, *rest))


def _needs(overrides: Overrides) -> tuple[int | None, bool]:
    """The number of times that the user gave, and whether the sidecars' times are needed."""
    n_times = None if overrides.times_ms is None else overrides.times_ms.shape[-1]
    return n_times, n_times is None and overrides.scheme is not Scheme.NONE


def _inventory(root: Path, exclude: Sequence[Path], overrides: Overrides) -> Inventory:
    n_times, timed = _needs(overrides)
    inventory = take_inventory([root], exclude, n_times, timed)
    # Results are input only when they are asked for: a result, or a folder with nothing else.
    asked = [folder for folder in inventory.results if root in {folder, folder.parent}]
    if asked and not inventory.frames and not inventory.damaged:
        files = [folder / RESULT_FRAMES for folder in asked]
        if missing := [file for file in files if not file.is_file()]:
            raise InputError(f"{missing[0]}: no such file, so this result has no frames to read")
        return take_inventory(files, (), n_times, timed)
    if inventory.results:
        inventory.passed[Reason.RESULT] = inventory.results
    return inventory


def _sort_out(
    inventory: Inventory, overrides: Overrides, wanted: Sequence[str]
) -> tuple[list[Candidate], list[Skipped]]:
    skipped = [Skipped(tuple(files), reason) for reason, files in inventory.passed.items()]
    numbers = {int(word) for word in wanted if word.isdecimal()}
    groups, duplicates = group_frames(inventory.frames, numbers)
    if duplicates:
        skipped.append(Skipped(tuple({frame.path: 0 for frame in duplicates}), Reason.DUPLICATE))
    intact = {frame.uid for frame in inventory.frames if frame.uid} if inventory.damaged else set()
    if spare := tuple(file.path for file in inventory.damaged if file.uid in intact):
        skipped.append(Skipped(spare, Reason.DAMAGED_COPY))
    orphans = _blame([file for file in inventory.damaged if file.uid not in intact], groups)
    if clutter := tuple(file.path for file in orphans if _is_clutter(file)):
        skipped.append(Skipped(clutter, Reason.UNUSABLE_CLUTTER))
    candidates = [_orphan(file) for file in orphans if not _is_clutter(file)]
    identify_examinations(groups)
    groups = relatives.attach_companions(groups)
    copies = relatives.corrected_copies(groups)
    sources = []
    for group in groups:
        if reason := _NOT_SOURCE.get(group.first.part):
            skipped.append(Skipped(group.files, reason, None, group.numbers, group.study))
        elif len(group.frames) == len(group.slices) and not _may_be_scattered(group):
            skipped.append(
                Skipped(group.files, Reason.SINGLE_FRAME, None, group.numbers, group.study)
            )
        else:
            sources.append(group)
    relatives.attach_maps([group for group in sources if group not in copies], groups)
    for group in sources:
        for candidate in identifying.candidates(group, overrides, len(groups) <= 3 or bool(wanted)):
            is_copy = group in copies
            candidates.append(replace(candidate, doubt=Reason.MOCO_COPY) if is_copy else candidate)
    return _with_unique_names(candidates), skipped


def _is_clutter(file: Damaged) -> bool:
    """Whether what was read of an unusable file shows that it is no T1 source anyway."""
    protocol = file.protocol
    if protocol is None or is_named_t1(protocol):
        return False
    return protocol.other or bool(protocol.names or protocol.sequence)


def _blame(damaged: Sequence[Damaged], groups: Sequence[Group]) -> list[Damaged]:
    """Refuse the series that each damaged file belongs to; return the files that fit none."""
    by_series, by_folder = defaultdict(list), defaultdict(list)
    for group in groups if damaged else ():
        for series in {frame.series for frame in group.frames}:
            by_series[series].append(group)
        if group.first.dicom or len(group.files) > 1:
            for folder in {file.parent for file in group.files}:
                by_folder[folder].append(group)
    orphans = []
    for file in damaged:
        owners = by_series.get(file.series)
        if not owners and not file.whole:
            # The header broke off before it named its series.
            neighbours = by_folder[file.path.parent]
            several = len({group.first.series for group in neighbours}) > 1
            owners = [group for group in neighbours if not several or group.has_gap]
        for group in owners or ():
            if group.may_be_one or not group.problem:
                group.problem, group.may_be_one = file.message, False
        if not owners:
            orphans.append(file)
    return orphans


def _orphan(file: Damaged) -> Candidate:
    name = f"file-{digest(os.path.realpath(file.path))}"
    return Candidate(Found(name, Source((file.path,), "none", "none"), file.message), None, name)


def _may_be_scattered(group: Group) -> bool:
    """Refuse, rather than skip, a series that damage or slice tracking left in single frames."""
    if not is_named_t1(group.protocol) or (group.protocol.derived and not group.problem):
        return False
    times = set(map(inversion_time, group.frames))
    if len(times) > 2 and not group.problem:
        group.problem = (
            f"{group.first.path} and its series: its frames lie in different places, as with slice "
            "tracking; convert it to one 4D NIfTI file with a sidecar"
        )
    return group.problem is not None


def _with_unique_names(candidates: Sequence[Candidate]) -> list[Candidate]:
    uses: Counter[str] = Counter()
    renamed = []
    for candidate in candidates:
        uses[name := candidate.found.name] += 1
        if uses[name] > 1:
            unique = f"{name}-{uses[name]}"
            stack = unique if candidate.stack == name else candidate.stack
            candidate = Candidate(replace(candidate.found, name=unique), candidate.doubt, stack)
        renamed.append(candidate)
    return renamed


def _selected(
    root: Path, candidates: Sequence[Candidate], wanted: Sequence[str]
) -> list[Candidate]:
    def matches(candidate: Candidate, word: str) -> bool:
        if word.isdecimal():
            return int(word) in candidate.found.numbers
        return word.lower() in {candidate.found.name, candidate.stack}

    for word in wanted:
        if not any(matches(candidate, word) for candidate in candidates):
            raise InputError(
                f"{root}: no series with several frames has the name or number {word}; "
                "`t1moco inspect` lists them"
            )
    return [c for c in candidates if any(matches(c, word) for word in wanted)]


def _likely(candidates: Sequence[Candidate], overrides: Overrides) -> list[Candidate]:
    """The sure series; failing those, the ones that the user can only have meant."""
    sure = [candidate for candidate in candidates if candidate.doubt is None]
    if any(candidate.found.geometry for candidate in sure):
        return sure
    insists = overrides.times_ms is not None or overrides.scheme is Scheme.NONE
    unwanted = {Reason.MOCO_COPY, *(() if insists else _ONLY_ON_REQUEST)}
    rest = [c for c in candidates if c.doubt is not None and c.doubt not in unwanted]
    series = {c.stack for c in rest if c.found.numbers}
    if len(series) > 1 and not insists:
        return sure  # a study without T1 mapping
    return sure + ([candidate for candidate in rest if not candidate.found.problem] or rest)
