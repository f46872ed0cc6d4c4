"""Dividing a cohort into studies: sets of folders that can be searched without the others.

A series may need files from other folders, such as its phase or its other inversion times, but
never from another DICOM study. So a tree is divided by the headers, whatever its layout.
"""

import os
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from ..io.discovery.judging import digest as opaque
from ..io.discovery.walk import may_be_dicom, take_inventory, walk
from ..io.formats import images
from .manifest import Plan
from .pools import Failure, Pool
from .store import Stored, digest, stamp

_SURVEYS = Stored("surveys", list[str])


@dataclass(frozen=True)
class Study:
    """Files to search together.

    Attributes:
        parts: Files, and folders without their subfolders.
        stamp: Changes when any of their files does.
        suffix: Ends its results' names, where another study of the manifest has the same UIDs.
    """

    parts: tuple[Path, ...]
    stamp: str
    plan: Plan | None = None
    suffix: str = ""


class _Part(NamedTuple):
    path: Path
    stamp: str = ""
    has_dicom: bool = False
    names: tuple[str, ...] = ()


def divide(root: Path, plans: Sequence[Plan] | None, pool: Pool) -> list[Study]:
    """The studies of a manifest, or else of a tree. Only new and changed folders are read."""
    listed = [_parts(p.paths, [pool.out, *p.masks]) or [_Part(p.paths[0])] for p in plans or ()]
    parts = [part for own in listed for part in own] if plans else _parts([root], [pool.out])
    keys = _SURVEYS.read(pool.out)
    unread = [part for part in parts if part.has_dicom and part.stamp not in keys]
    # Where this fails, the search of that folder will fail too, and say so.
    read = {p.stamp: got for p, got in pool.map(_keys, unread) if not isinstance(got, Failure)}
    _SURVEYS.write(pool.out, read)
    keys |= read
    links = {part: [*part.names, *keys.get(part.stamp, ())] for part in parts}
    if not plans:
        return [_study(own) for own in _linked(links)]
    owned = [{key for part in own for key in links[part]} for own in listed]
    uses = Counter(key for own in owned for key in own)
    return [
        _study(own, plan, any(uses[key] > 1 for key in its_keys))
        for own, plan, its_keys in zip(listed, plans, owned, strict=True)
    ]


def _study(parts: Sequence[_Part], plan: Plan | None = None, clashes: bool = False) -> Study:
    suffix = "-" + opaque(plan.label or str(plan.paths[0])) if plan and clashes else ""
    return Study(tuple(p.path for p in parts), digest([p.stamp for p in parts]), plan, suffix)


def _parts(roots: Sequence[Path], exclude: Sequence[Path]) -> list[_Part]:
    parts = []
    for path, files in walk(roots, exclude):
        if files or not os.access(path, os.R_OK | os.X_OK):
            # A series of image files takes its name from its path.
            real = (path if path.is_dir() else path.parent).resolve()
            names = tuple(str(real / file.name) for file in files if images.is_image(file))
            parts.append(_Part(path, stamp(files), any(map(may_be_dicom, files)), names))
    return parts


def _keys(part: _Part) -> list[str]:
    frames = take_inventory([part.path], (), None, timed=False, recursive=False).frames
    return sorted(map(opaque, {frame.study for frame in frames if frame.dicom}))


def _linked(links: dict[_Part, list[str]]) -> list[list[_Part]]:
    """The parts in groups, such that no two groups share a key."""
    leaders = list(range(len(links)))

    def leader(index: int) -> int:
        while leaders[index] != index:
            leaders[index] = leaders[leaders[index]]
            index = leaders[index]
        return index

    first: dict[str, int] = {}
    for index, keys in enumerate(links.values()):
        for key in keys:
            leaders[leader(index)] = leader(first.setdefault(key, index))
    groups = defaultdict(list)
    for index, part in enumerate(links):
        groups[leader(index)].append(part)
    return list(groups.values())
