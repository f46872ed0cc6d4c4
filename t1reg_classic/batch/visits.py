"""Which series of a study are one examination, where the headers may not tell patients apart."""

import os
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from itertools import combinations
from pathlib import Path

import numpy as np

from ..analysis.contrast import MOST_DELAY_S
from ..analysis.pairing import MOST_TILT_DEG
from ..io import Found
from .store import digest

_MOST_VISIT_S, _DAY_S = 2 * 3600, 86_400


def visits_of(series: Sequence[Found]) -> dict[Found, str]:
    """A key for each series, which those of one examination share."""
    studies = defaultdict(list)
    for found in series:
        studies[found.study or found.name].append(found)
    visits = {}
    for key, own in studies.items():
        is_stated = own[0].dicom_frames or own[0].source.acquisition.examination
        for found, part in (_by_branch(own) if is_stated else _of_image_files(own)).items():
            visits[found] = digest(key, ascii(part))[:10] if part else key
    return visits


def _by_branch(series: Sequence[Found]) -> dict[Found, object]:
    """Series with the same headers are parted where two folders each hold a visit of their own.

    Such a folder has scanned some slice twice. The levels of one visit, in a folder each, have too,
    but those are parallel and lie in other places. Folders are also parted by their clocks, and by
    stacks that no one heart would give.
    """
    folders = {found: found.source.files[0].parent.parts for found in series}
    depth = len(Path(os.path.commonpath([Path(*parts) for parts in folders.values()])).parts)
    branches = defaultdict(list)
    for found in series:
        branches[folders[found][depth : depth + 1]].append(found)
    twice = [
        {place for place, count in Counter(map(_place, own)).items() if place and count > 1}
        for own in branches.values()
    ]
    planes = {place[:3] for own in twice for place in own}
    are_two = sum(map(bool, twice)) > 1 and (
        sum(map(len, twice)) > len(set().union(*twice)) or _are_alike(planes)
    )
    are_two = are_two or _are_hours_apart(branches.values()) or _are_other_stacks(branches.values())
    return {found: are_two and folders[found][: depth + 1] for found in series}


def _are_hours_apart(branches: Collection[Sequence[Found]]) -> bool:
    """Whether each could be a visit, and all together could not."""
    together = _span_s(found for own in branches for found in own)
    return max(map(_span_s, branches)) <= MOST_DELAY_S < together


def _are_other_stacks(branches: Iterable[Sequence[Found]]) -> bool:
    """A stack is planned again after contrast at most once, and then at nearly the same angle."""
    normals: set[tuple[float, ...]] = set()
    for own in branches:
        slices: Counter[tuple[float, ...]] = Counter()
        for place, found in {_place(found): found for found in own}.items():
            slices[place[:3]] += found.geometry.shape[2] if found.geometry else 0
        normals.update(normal for normal, count in slices.most_common(1) if count > 1)
    cosines = [abs(np.dot(*pair)) for pair in combinations(normals, 2)]
    alike = [cosine for cosine in cosines if cosine > np.sqrt(0.5)]
    return len(alike) > 2 or min(alike, default=1) < np.cos(np.radians(MOST_TILT_DEG))


def _of_image_files(series: Sequence[Found]) -> dict[Found, object]:
    """A folder may hold many patients. Only clocks or a doubly oblique plane join its series."""
    planes = {found: _place(found)[:3] for found in series}
    planes = {found: p for found, p in planes.items() if p and min(map(abs, p)) > 0.02}
    stacks = {plane for plane, count in Counter(planes.values()).items() if count > 1}
    numbers = [number for found in series for number in found.source.acquisition.numbers]
    are_two, has_clocks = _are_alike(stacks), _span_s(series) <= _MOST_VISIT_S
    is_one = not are_two and len(set(numbers)) == len(numbers)
    parts: dict[Found, object] = {}
    for found in series:
        is_timed = has_clocks and found.source.acquisition.acquired_s is not None
        if is_one and (is_timed or planes.get(found) in stacks):
            parts[found] = None
        else:
            parts[found] = planes.get(found, found.name) if are_two or is_one else found.name
    return parts


def _are_alike(normals: Collection[tuple[float, ...]]) -> bool:
    """A visit has one short axis. Its long-axis views cross that, and each other."""
    return any(abs(np.dot(*pair)) > np.sqrt(0.5) for pair in combinations(normals, 2))


def _span_s(series: Iterable[Found]) -> float:
    """From the first clock to the last, perhaps across midnight."""
    known = [found.source.acquisition.acquired_s for found in series]
    clocks = np.sort([clock for clock in known if clock is not None] or [0])
    return float(_DAY_S - np.diff(clocks, append=clocks[0] + _DAY_S).max())


def _place(found: Found) -> tuple[float, ...]:
    """The normal of its first slice, and then that slice's distance from the origin in mm."""
    if found.geometry is None:
        return ()
    normal = np.cross(*found.geometry.affine[:3, :2].T)
    normal /= np.linalg.norm(normal) * np.sign(normal[np.abs(normal).argmax()])
    return *normal.round(3).tolist(), round(float(normal @ found.geometry.affine[:3, 3]))
