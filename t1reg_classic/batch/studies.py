"""Dividing a cohort into studies: sets of folders that can be searched without the others.

A series may need files from other folders, such as its phase or its other inversion times, but
never from another examination. So a tree is divided by the headers, whatever its layout.
"""

import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from ..io.discovery.search import study_keys
from ..io.discovery.walk import walk
from .manifest import Plan
from .pools import Failure, Pool
from .store import Stored, digest, stamp

_SURVEYS = Stored("surveys", list[str])
_FILES_AS_A_SLICE = 1000


@dataclass(frozen=True, eq=False)
class Study:
    """Files to search together.

    Attributes:
        paths: Files, and folders without their subfolders.
        stamp: Changes when any of their files does.
    """

    paths: tuple[Path, ...]
    stamp: str
    n_files: int
    plan: Plan | None = None

    @property
    def size(self) -> int:
        """In units of the time that one slice is given."""
        return 1 + self.n_files // _FILES_AS_A_SLICE


class _Part(NamedTuple):
    path: Path
    stamp: str
    n_files: int


def divide(root: Path, plans: Sequence[Plan], pool: Pool) -> list[Study]:
    """The studies of a manifest, or else of a tree. Only new and changed folders are read."""
    if plans:
        return [_study(_parts(plan.paths, [pool.out, *plan.masks]), plan) for plan in plans]
    parts, keys = _parts([root], [pool.out]), _SURVEYS.read(pool.out)
    unread = [part for part in parts if part.n_files and part.stamp not in keys]
    # Where this fails, the search of that folder will fail too, and say so.
    surveys = pool.map(_keys, unread, lambda part: _study([part]).size)
    read = {part.stamp: got for part, got in surveys if not isinstance(got, Failure)}
    _SURVEYS.write(pool.out, read)
    keys |= read
    links = {part: keys.get(part.stamp, []) for part in parts}
    return [_study(own) for own in _linked(links)]


def _study(parts: Sequence[_Part], plan: Plan | None = None) -> Study:
    mark, n_files = digest([part.stamp for part in parts]), sum(part.n_files for part in parts)
    return Study(tuple(part.path for part in parts), mark, n_files, plan)


def _parts(roots: Sequence[Path], exclude: Sequence[Path]) -> list[_Part]:
    return [
        _Part(path, stamp(files or [path]), len(files))
        for path, files in walk(roots, exclude)
        if files or not os.access(path, os.R_OK | os.X_OK)
    ]


def _keys(part: _Part) -> list[str]:
    return sorted(map(digest, study_keys(part.path)))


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
