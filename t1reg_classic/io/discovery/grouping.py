"""Sorting frames by protocol and place, and stacking the scans there into series."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Sequence
from functools import lru_cache

import numpy as np

from ...geometry import Geometry
from ..formats.frames import Frame, Grid, Protocol, seconds_after
from . import acquisitions
from .group import SAME_PLACE_MM, Group, by, corners, is_numbered, same_place, scanner_order, shared

Place = tuple[Grid, int]
_BETWEEN_SLICES_S = 300  # at most, in one series


def group_frames(
    frames: Sequence[Frame], selected: Collection[int] = ()
) -> tuple[list[Group], list[Frame]]:
    """All groups, in a fixed order, and the frames that are duplicates.

    Args:
        selected: If there are any, only the series with these numbers are joined.
    """
    groups: list[Group] = []
    copies: list[Frame] = []
    for alike in _by_kind(frames):
        places = _places(alike)
        scans = []
        for pool in by(alike, lambda frame: places[frame.grid, frame.slice]):  # noqa: B023
            scans += acquisitions.separate(pool, selected, copies)
        for series in by(scans, _series_label):
            groups += [_stacked(stack, places) for stack in _stacks(series, places)]
    instances = defaultdict(set)
    for frame in frames:
        instances[frame.series].add(frame.instance)
    for group in groups:
        seen = set().union(*(instances[key] for key in {frame.series for frame in group.frames}))
        group.has_gap = group.first.dicom and max(seen) - min(seen) >= len(seen)
    return sorted(groups, key=_listing_order), copies


def stack_geometry(slices: Sequence[Sequence[Frame]]) -> Geometry | None:
    """The one grid that holds these slices in order, if there is one."""
    grids = [row[0].grid for row in slices]
    affines = np.array([(*grid.affine, 0, 0, 0, 1) for grid in grids]).reshape(-1, 4, 4)
    x, y, depth = grids[0].shape
    if len(set(grids)) == 1 and depth == len(slices):
        return Geometry((x, y, depth), affines[0])
    if any(grid.shape != (x, y, 1) for grid in grids):
        return None
    affine = affines[0].copy()
    affine[:3, 2] = (affines[-1, :3, 3] - affine[:3, 3]) / (len(slices) - 1)
    expected = np.array([corners(grids[0]) + k * affine[:3, 2] for k in range(len(slices))])
    apart = abs(np.linalg.det(affine)) > 0.5 * np.linalg.norm(affine[:3, :3], axis=0).prod()
    if not apart or np.abs(expected - [corners(grid) for grid in grids]).max() > SAME_PLACE_MM:
        return None
    return Geometry((x, y, len(slices)), affine)


def _by_kind(frames: Sequence[Frame]) -> list[list[Frame]]:
    """The frames of each part and protocol. One well-numbered series has one protocol."""
    usual = {}
    for series in by(frames, lambda frame: frame.series):
        if series[0].number is not None and is_numbered(series):
            kinds = Counter(_kind(frame.protocol) for frame in series)
            usual[series[0].series] = kinds.most_common(1)[0][0]
    return by(
        frames, lambda f: (f.dicom, f.part, f.protocol.moco, usual.get(f.series, _kind(f.protocol)))
    )


@lru_cache(maxsize=256)
def _kind(protocol: Protocol) -> Hashable:
    """A series for each time may have that time in its name, so digits do not count."""
    names = tuple(re.sub(r"[^a-z]", "", text.lower()) for _, text in protocol.names)
    return names, protocol.sequence


def _places(frames: Sequence[Frame]) -> dict[Place, Place]:
    """Each frame's place as that of the first frame that lies there."""
    places: dict[Place, Place] = {}
    cells: dict[int, list[Frame]] = defaultdict(list)
    for frame in frames:
        if (place := (frame.grid, frame.slice)) not in places:
            cell = round(float(corners(*place)[0] @ (1, 2, 3)))
            near = (other for step in (-1, 0, 1) for other in cells[cell + step])
            twins = (o for o in near if o.grid.shape == frame.grid.shape and same_place(o, frame))
            first = next(twins, frame)
            cells[cell] += [frame] * (first is frame)
            places[place] = (first.grid, first.slice)
    return places


def _series_label(scan: Group) -> Hashable:
    """What the slices of one series share, even if its UIDs change from one to the next."""
    first, frames = scan.first, scan.frames
    numbers = (len(scan.numbers) > 1 and acquisitions.thousands(frames)) or scan.numbers
    series = None if first.dicom and scan.numbers else shared(frame.series for frame in frames)
    visit = shared(frame.identity.visit for frame in frames)
    return first.identity.patient, visit, numbers, series, first.dicom or scan.files


def _stacks(scans: list[Group], places: dict[Place, Place]) -> list[list[Group]]:
    """Part slices that have one label, unless instance numbers show that they are one series."""
    where = [places[scan.first.grid, scan.first.slice] for scan in scans]
    frames = [frame for scan in scans for frame in scan.frames]
    repeated = len(set(where)) < len(where)
    apart = len(by(scans, _uid)) > 1 and len(by(scans, _folders)) > 1
    if len(scans) == 1 or not (
        repeated or (frames[0].dicom and (apart or not is_numbered(frames)))
    ):
        return [scans]
    keys: list[Callable[[Group], Hashable]] = [_uid, _folders, _contrast]
    if repeated:
        keys.append(lambda scan: scan.first.protocol.echo_ms)
    for parts in (*(by(scans, key) for key in keys), _in_turn(scans, places)):
        if len(parts) > 1:
            return [stack for part in parts for stack in _stacks(part, places)]
    return [scans]


def _uid(scan: Group) -> Hashable:
    return shared(frame.series for frame in scan.frames)


def _folders(scan: Group) -> Hashable:
    return frozenset(file.parent for file in scan.files)


def _contrast(scan: Group) -> Hashable:
    return scan.first.acquisition.after_contrast


def _in_turn(scans: list[Group], places: dict[Place, Place]) -> list[list[Group]]:
    """A new series starts after a long pause. Within one, a place's second scan is another's."""
    ordered = sorted(scans, key=lambda scan: (scan.clock_s or 0, scanner_order(scan.first)))
    turns: Counter[Hashable] = Counter()
    stacks = defaultdict(list)
    session = 0
    for earlier, scan in zip([ordered[0], *ordered], ordered, strict=False):
        session += abs(seconds_after(scan.clock_s or 0, earlier.clock_s or 0)) > _BETWEEN_SLICES_S
        turns[place := (session, places[scan.first.grid, scan.first.slice])] += 1
        stacks[session, turns[place]].append(scan)
    return list(stacks.values())


def _stacked(scans: list[Group], places: dict[Place, Place]) -> Group:
    normal = min((scan.first for scan in scans), key=scanner_order).grid.affine[2::4]

    def height(scan: Group) -> tuple[float, int, Grid]:
        grid, index = places[scan.first.grid, scan.first.slice]
        return float(np.dot(normal, grid.affine[3::4])), index, grid

    problem = next((scan.problem for scan in scans if scan.problem), None)
    may_be_one = all(scan.may_be_one or not scan.problem for scan in scans)
    slices = [scan.frames for scan in sorted(scans, key=height)]
    return Group(slices, problem, may_be_one=bool(problem) and may_be_one)


def _listing_order(group: Group) -> tuple[object, ...]:
    first = group.first
    study = shared(frame.study for frame in group.frames) or ""
    protocol = first.protocol
    return study, group.numbers, first.series, first.part, protocol.moco, protocol.echo_ms or 0
