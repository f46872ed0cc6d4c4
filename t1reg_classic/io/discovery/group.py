"""The frames of one series, and the small tools that sort frames."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ..formats.frames import Frame, Grid, Identity, Part, Protocol, seconds_after

Frames = list[Frame]
SAME_PLACE_MM = 0.1  # positions are decimal text, and differ in their last digits within a slice
_NOBODY = Identity((), (), "")


@dataclass(eq=False)
class Group:
    """The frames of one kind in one series, by slice, each slice's in the scanner's order.

    Attributes:
        companions: The phase, real or imaginary frames that match these one for one.
        maps: For each slice, the scanner's own T1 maps of it.
        may_be_one: Whether its only problem is times that repeat within one intact series.
        has_gap: Whether the series skips an instance number, so that a file may be missing.
        identity: The fields that its examination can be known by.
        keeps_uid: Whether its study UID is steady, though another series' is not.
        study: As in `Found`.
        folder: Set where only folders tell its examination from another.
    """

    slices: list[list[Frame]]
    problem: str | None = None
    companions: dict[Part, list[list[Frame]]] = field(default_factory=dict)
    maps: list[list[Frame]] = field(default_factory=list)
    may_be_one: bool = False
    has_gap: bool = False
    identity: Identity = _NOBODY
    keeps_uid: bool = False
    study: str = ""
    folder: str = ""

    @property
    def first(self) -> Frame:
        return self.slices[0][0]

    @cached_property
    def frames(self) -> list[Frame]:
        return [frame for row in self.slices for frame in row]

    @cached_property
    def protocol(self) -> Protocol:
        return Counter(frame.protocol for frame in self.frames).most_common(1)[0][0]

    @cached_property
    def files(self) -> tuple[Path, ...]:
        return tuple(dict.fromkeys(frame.path for frame in self.frames))

    @cached_property
    def numbers(self) -> tuple[int, ...]:
        return tuple(sorted({frame.number for frame in self.frames if frame.number is not None}))

    @cached_property
    def clock_s(self) -> float | None:
        """The time of day of the first frame, also where the scan ran past midnight."""
        known = [frame.clock_s for frame in self.frames if frame.clock_s is not None]
        return min(known, key=lambda clock_s: seconds_after(clock_s, known[0]), default=None)

    @property
    def is_joined(self) -> bool:
        """Whether each time came with a series number of its own."""
        return len({frame.number for frame in self.slices[0]}) == len(self.slices[0]) > 1

    @property
    def is_ours(self) -> bool:
        return self.protocol.has_word(r"^t1moco ")

    @property
    def is_derived(self) -> bool:
        return self.is_ours or self.first.part in {Part.MAP, Part.T1_MAP}

    def only(self, index: int) -> Group:
        one = slice(index, index + 1)
        companions = {part: rows[one] for part, rows in self.companions.items()}
        return replace(self, slices=self.slices[one], companions=companions, maps=self.maps[one])


def by[T](items: Iterable[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    """The items with equal keys, in the order in which they come."""
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())


def shared[T](values: Iterable[T]) -> T | None:
    """The value that all have, if there is one."""
    distinct = set(values)
    return distinct.pop() if len(distinct) == 1 else None


def scanner_order(frame: Frame) -> tuple[float, ...]:
    return frame.number or 0, frame.instance, frame.index, frame.clock_s or 0


def elapsed_s(frames: Sequence[Frame]) -> NDArray[np.float64] | None:
    """Each frame's clock, counted from the first frame's; None unless all have one."""
    known = [frame.clock_s for frame in frames if frame.clock_s is not None]
    if len(known) < len(frames):
        return None
    return np.array([seconds_after(clock_s, known[0]) for clock_s in known])


def is_numbered(frames: Sequence[Frame]) -> bool:
    """Whether instance numbers give each frame a place of its own."""
    places = {(frame.number, frame.instance, frame.index) for frame in frames}
    return frames[0].dicom and len(places) == len(frames)


def same_place(first: Frame, second: Frame) -> bool:
    gaps = corners(first.grid, first.slice) - corners(second.grid, second.slice)
    return first.grid.shape[:2] == second.grid.shape[:2] and np.abs(gaps).max() <= SAME_PLACE_MM


@lru_cache(maxsize=4096)
def corners(grid: Grid, slice_index: int = 0) -> NDArray[np.float64]:
    x, y, _ = grid.shape
    voxels = np.array([[0, 0, slice_index, 1], [x, 0, slice_index, 1], [0, y, slice_index, 1]])
    return voxels @ np.reshape(grid.affine, (3, 4)).T
