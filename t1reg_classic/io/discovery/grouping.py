"""Sorting frames into the sets that could be series, and those into stacks of slices."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TypeVar

import numpy as np

from ...geometry import Geometry
from ..formats.frames import TRIGGER_TIME, Frame, Grid, Part, Protocol
from .schemes import has_word, is_named_t1

T = TypeVar("T")
_SAME_PLACE_MM = 0.1
APART = "read their folders one at a time, or list them in a manifest for `t1moco batch`"
_LATE_ENHANCEMENT = r"\b(lge|m?de|scar|delayed)\b"


@dataclass(eq=False)
class Group:
    """The frames of one kind in one series, by slice, each slice's in the scanner's order.

    Attributes:
        separate: Whether each time came from a series of its own.
        companions: The phase, real or imaginary frames that match these one for one.
        has_gap: Whether the series skips an instance number, so that a file may be missing.
    """

    slices: list[list[Frame]]
    separate: bool = False
    companions: dict[Part, list[list[Frame]]] = field(default_factory=dict)
    problem: str | None = None
    has_gap: bool = False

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
        return min((f.clock_s for f in self.frames if f.clock_s is not None), default=None)

    @cached_property
    def layout(self) -> Hashable:
        """What a series shares with its phase and its corrected copy."""
        times = [sorted(_inversion_times(frame)[:1] for frame in row) for row in self.slices]
        return self.first.study, self.first.grid.shape, tuple(map(tuple, times))

    def only(self, index: int) -> "Group":
        companions = {part: [rows[index]] for part, rows in self.companions.items()}
        return replace(self, slices=[self.slices[index]], companions=companions)


def group_frames(frames: Iterable[Frame], numbers: Collection[int] = ()) -> list[Group]:
    """All groups, in a fixed order. If there are `numbers`, only those series are joined."""
    groups = []
    for members in _by(frames, lambda f: (f.series, f.part, f.protocol.moco)).values():
        echoes = _by(members, lambda frame: frame.protocol.echo_ms)
        is_multi_echo = len({len(e) for e in echoes.values()}) == 1 and all(
            len({_inversion_times(frame) for frame in echo}) > 1 for echo in echoes.values()
        )
        groups += [_group(echo) for echo in (echoes.values() if is_multi_echo else [members])]
    instances: dict[str, set[int]] = defaultdict(set)
    for group in groups:
        instances[group.first.series].update(frame.instance for frame in group.frames)
    for group in groups:
        seen = instances[group.first.series]
        group.has_gap = group.first.dicom and max(seen) - min(seen) >= len(seen)
    groups.sort(
        key=lambda g: (
            g.first.study,
            g.numbers,
            g.first.series,
            g.first.part,
            g.first.protocol.moco,
            g.first.protocol.echo_ms or 0,
        )
    )
    return _join_times(groups, numbers)


def attach_companions(groups: Sequence[Group]) -> list[Group]:
    """Give each group its phase, real and imaginary frames; return the groups that remain."""
    taken = set()
    for alike in _by(groups, lambda group: (group.layout, group.protocol.moco)).values():
        for lead_part, parts in (
            (Part.MAGNITUDE, (Part.PHASE, Part.REAL, Part.IMAGINARY)),
            (Part.REAL, (Part.IMAGINARY,)),
        ):
            for part in parts:
                leads = [g for g in alike if g.first.part is lead_part and g not in taken]
                others = [g for g in alike if g.first.part is part and g not in taken]
                for other, lead in _pairs([g for g in others if not g.problem], leads):
                    lead.companions[part] = list(map(_matched, lead.slices, other.slices))
                    taken.add(other)
    return [group for group in groups if group not in taken]


def corrected_copies(groups: Sequence[Group]) -> set[Group]:
    """The scanner's motion-corrected groups whose raw frames are there too."""
    copies: set[Group] = set()
    sources = [group for group in groups if group.first.part in {Part.MAGNITUDE, Part.REAL}]
    for alike in _by(sources, lambda group: group.layout).values():
        moco = [g for g in alike if g.protocol.moco or has_word(g.protocol, r"\bmoco\b")]
        raw = [group for group in alike if group not in moco]
        for kind in _by(moco, lambda group: (group.first.part, group.protocol.names)).values():
            copies.update(copy for copy, _ in _pairs(kind, raw))
    # Our own derived frames have their times in InversionTime, wherever the source had them.
    for alike in _by(
        sources, lambda g: (g.first.study, g.first.grid.shape, len(g.frames))
    ).values():
        ours = [group for group in alike if has_word(group.protocol, r"^t1moco .*frames")]
        raw = [group for group in alike if group not in ours and group not in copies]
        copies.update(group for group in ours if _pairs([group], raw))
    return copies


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
    expected = np.array([_corners(grids[0]) + k * affine[:3, 2] for k in range(len(slices))])
    apart = abs(np.linalg.det(affine)) > 0.5 * np.linalg.norm(affine[:3, :3], axis=0).prod()
    if not apart or np.abs(expected - [_corners(grid) for grid in grids]).max() > _SAME_PLACE_MM:
        return None
    return Geometry((x, y, len(slices)), affine)


def scanner_order(frame: Frame) -> tuple[float, ...]:
    return frame.number or 0, frame.instance, frame.index, frame.clock_s or 0


def _group(frames: Sequence[Frame], separate: bool = False) -> Group:
    numbered = len({frame.instance for frame in frames}) > 1
    places: dict[Grid, Grid] = {}
    seen = np.empty((len(frames), 3, 3))
    known: list[Grid] = []
    slices: dict[tuple[Grid, int], dict[Hashable, Frame]] = defaultdict(dict)
    for frame in sorted(frames, key=scanner_order):
        if (grid := frame.grid) not in places:
            # Positions are decimal text, and differ in their last digits within a slice.
            seen[len(known)] = corners = _corners(grid)
            near = np.abs(seen[: len(known)] - corners).max(axis=(1, 2)) <= _SAME_PLACE_MM
            twins = (known[i] for i in np.flatnonzero(near) if known[i].shape == grid.shape)
            places[grid] = next(twins, grid)
            known += [grid] * (places[grid] is grid)
        # An archive may give a copy a new UID, so the instance number is the better identity.
        own = (frame.number, frame.instance) if numbered else frame.uid or frame.path
        identity = (own, frame.index, frame.clock_s, *frame.times_ms.values())
        kept = slices[places[grid], frame.slice].setdefault(identity, frame)
        if kept is not frame:
            kept.copies += (frame,)
    normal = known[0].affine[2::4]

    def height(place: tuple[Grid, int]) -> tuple[float, int, Grid]:
        return sum(map(float.__mul__, normal, place[0].affine[3::4])), place[1], place[0]

    rows = [list(slices[place].values()) for place in sorted(slices, key=height)]
    return Group(rows, separate, problem=_mixed_up(rows) if numbered else None)


def _mixed_up(slices: Sequence[Sequence[Frame]]) -> str | None:
    """Anonymisers may give two scans one identity, and a fit through both would look sound."""
    for row in slices:
        for first, *others in _by(row, lambda f: (f.number, f.instance, f.index)).values():
            if other := next((f for f in others if f.path.parent != first.path.parent), None):
                return (
                    f"{first.path} and {other.path} claim to be the same image, but their times "
                    f"differ; {APART}"
                )
    return None


def _join_times(groups: Sequence[Group], numbers: Collection[int]) -> list[Group]:
    """Join series that hold one inversion time each, and are otherwise the same experiment."""

    def experiment(group: Group) -> Hashable:
        protocol = group.protocol
        times = {_inversion_times(frame)[:1] for frame in group.frames}
        if (
            len(times) > 1
            or times == {()}
            or any(len(row) > 1 for row in group.slices)
            or (numbers and not set(group.numbers) <= set(numbers))
            # Late-enhancement images are also repeated in one place with other times.
            or ("SE" not in protocol.sequence and has_word(protocol, _LATE_ENHANCEMENT))
        ):
            return group
        names = tuple(re.sub(r"[^a-z]", "", text.lower()) for _, text in protocol.names)
        places = tuple(round(value, 1) for row in group.slices for value in row[0].grid.affine)
        shape = (*group.first.grid.shape, len(group.slices))
        return (
            group.first.study,
            group.first.part,
            protocol._replace(names=()),
            names,
            shape,
            places,
        )

    joined = []
    for members in _by(groups, experiment).values():
        times = [_inversion_times(member.first)[:1] for member in members]
        distinct = len(set(times))
        protocol = members[0].protocol
        if distinct < 3 or not (
            is_named_t1(protocol) or "SE" in protocol.sequence or max(times)[0] >= 1000
        ):
            joined += members
            continue
        runs = [members[start : start + distinct] for start in range(0, len(members), distinct)]
        problem = None
        if any(len({_inversion_times(m.first)[:1] for m in run}) < distinct for run in runs):
            runs, problem = (
                [members],
                (
                    "these series hold one inversion time each, but some times were repeated; "
                    "choose one series for each time with --series NUMBER,NUMBER,..."
                ),
            )
        for run in runs:
            joined.append(_group([frame for member in run for frame in member.frames], True))
            joined[-1].problem = problem or joined[-1].problem
    return joined


def _pairs(others: Sequence[Group], leads: Sequence[Group]) -> list[tuple[Group, Group]]:
    """Each of `others` with the lead that it was reconstructed with, if that is there.

    Native and post-contrast series can agree in place and times, so the clock must agree too.
    Scanners number what they derive after its source.
    """
    pairs: dict[Group, Group] = {}
    for other in others:
        alike = [
            lead
            for lead in leads
            if (
                lead.clock_s is None
                or other.clock_s is None
                or abs(lead.clock_s - other.clock_s) < 30
            )
            and all(
                np.abs(_corners(a[0].grid) - _corners(b[0].grid)).max() <= _SAME_PLACE_MM
                for a, b in zip(lead.slices, other.slices, strict=True)
            )
        ]
        own = [lead for lead in alike if lead.first.series == other.first.series]
        own = [g for g in own if g.protocol.echo_ms == other.protocol.echo_ms]
        earlier = [lead for lead in alike if other.numbers and lead.numbers <= other.numbers]
        if choice := own or earlier[-1:] or (alike if len(alike) == 1 and other.numbers else []):
            pairs.setdefault(choice[0], other)
    return [(other, lead) for lead, other in pairs.items()]


def _matched(lead: Sequence[Frame], other: Sequence[Frame]) -> list[Frame]:
    """`other` in the order of `lead`'s times."""
    waiting = _by(other, lambda frame: _inversion_times(frame)[:1])
    return [waiting[_inversion_times(frame)[:1]].pop(0) for frame in lead]


def _inversion_times(frame: Frame) -> tuple[int, ...]:
    return tuple(
        round(time)
        for label, time in frame.times_ms.items()
        if label != TRIGGER_TIME and 0 < time < 1e9
    )


def _corners(grid: Grid) -> np.ndarray:
    x, y, _ = grid.shape
    return np.array([[0, 0, 0, 1], [x, 0, 0, 1], [0, y, 0, 1]]) @ np.reshape(grid.affine, (3, 4)).T


def _by(items: Iterable[T], key: Callable[[T], Hashable]) -> dict[Hashable, list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups
