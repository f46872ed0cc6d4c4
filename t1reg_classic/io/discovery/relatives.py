"""Finding what else the scanner made of a series: its phase, its corrected copy and its map."""

from collections.abc import Callable, Hashable, Sequence

from ..formats.frames import Frame, Part, Protocol, plain, seconds_after
from .group import Group, by, same_place
from .times import inversion_time

_SOURCES = {Part.MAGNITUDE, Part.REAL}
_SAME_SCAN_S = 30
_MOST_DERIVED_SERIES = 6  # that follow one scan: phase, corrected copies, map and errors


def attach_companions(groups: Sequence[Group]) -> list[Group]:
    """Give each group its phase, real and imaginary frames; return the groups that remain."""
    taken = set()
    for alike in by(groups, lambda group: (_layout(group), group.protocol.moco)):
        for lead_part, parts in (
            (Part.MAGNITUDE, (Part.PHASE, Part.REAL, Part.IMAGINARY)),
            (Part.REAL, (Part.IMAGINARY,)),
        ):
            for part in parts:
                leads = [g for g in alike if g.first.part is lead_part and g not in taken]
                others = [g for g in alike if g.first.part is part and g not in taken]
                for other, lead in _pairs([g for g in others if not g.problem], leads):
                    lead.companions[part] = list(
                        map(_matched, lead.slices, other.slices, strict=False)
                    )
                    taken.add(other)
    return [group for group in groups if group not in taken]


def corrected_copies(groups: Sequence[Group]) -> set[Group]:
    """The motion-corrected groups whose raw frames are there too."""
    copies: set[Group] = set()
    sources = [group for group in groups if group.first.part in _SOURCES]
    for alike in by(sources, _layout):
        for kind in by(alike, lambda g: (g.first.part, g.protocol.moco, g.protocol.names)):
            raw = [group for group in alike if _is_copy(kind[0].protocol, group.protocol)]
            copies.update(copy for copy, _ in _pairs(kind, raw))
    # Our own derived frames have their times in InversionTime, wherever the source had them.
    for alike in by(sources, lambda g: (g.study, g.first.grid.shape, len(g.frames))):
        ours = [group for group in alike if group.is_ours]
        raw = [group for group in alike if group not in ours and group not in copies]
        copies.update(group for group in ours if _pairs([group], raw))
    return copies


def is_corrected(protocol: Protocol) -> bool:
    """Siemens marks the type, and adds MOCO to the protocol's name, which may hold it already."""
    names = dict(protocol.names)
    usual = plain(names.get("ProtocolName", "moco"))
    return protocol.moco or _description(protocol).count("moco") > usual.count("moco")


def attach_maps(sources: Sequence[Group], groups: Sequence[Group]) -> None:
    """Give each of `sources` the scanner's T1 maps that can only be its own."""
    maps = dict.fromkeys(g for g in groups if g.first.part is Part.T1_MAP and not g.problem)
    for kin in by([*sources, *maps], lambda group: (group.study, group.first.grid.shape[:2])):
        claims: dict[tuple[Group, int], list[list[Frame]]] = {}
        for row, owner in ((row, g) for g in kin if g in maps for row in g.slices):
            here = {
                source: index
                for source in kin
                for index, frames in enumerate(source.slices)
                if source not in maps and same_place(frames[0], row[0])
            }
            if source := _source_of(owner, row[0], here):
                claims.setdefault((source, here[source]), []).append(row)
        for (source, index), rows in claims.items():
            source.maps = source.maps or [[] for _ in source.slices]
            # A later map may be that of a repeat whose frames were not exported.
            source.maps[index] = min(rows, key=lambda row: row[0].number or 0)
            if len({row[0].number for row in rows}) < len(rows):
                source.maps[index] = [frame for row in rows for frame in row]


def _source_of(t1_map: Group, image: Frame, here: dict[Group, int]) -> Group | None:
    """The one scan in this place that the map's series, clock and number allow."""

    def delay_s(source: Group) -> float:
        clocks = [frame.clock_s for frame in source.slices[here[source]]]
        if image.clock_s is None:
            return 0
        return min((abs(seconds_after(image.clock_s, c)) for c in clocks if c), default=0)

    def steps(source: Group) -> int:
        """How many series later the map is; XA counts in thousands."""
        if image.number is None or not source.numbers:
            return 0
        is_split = len(source.numbers) > 1 and source.numbers[0] > 1000 < image.number
        unit = 1000 if is_split or image.number % 1000 == source.numbers[0] % 1000 else 1
        return image.number // unit - source.numbers[-1] // unit

    allowed = [source for source in here if delay_s(source) < _SAME_SCAN_S]
    allowed = [source for source in allowed if 0 <= steps(source) <= _MOST_DERIVED_SERIES]
    allowed = _nearest_folder(t1_map, _least(allowed, steps))
    if len(allowed) > 1:
        allowed = _least(allowed, delay_s)
    return allowed[0] if len(allowed) == 1 else None


def _is_copy(copy: Protocol, raw: Protocol) -> bool:
    if copy.moco != raw.moco:
        return copy.moco
    return not raw.moco and _description(copy) == f"{_description(raw)} moco"


def _description(protocol: Protocol) -> str:
    return plain(dict(protocol.names).get("SeriesDescription", ""))


def _layout(group: Group) -> Hashable:
    """What a series shares with its phase and its corrected copy."""
    times = tuple(tuple(sorted(map(inversion_time, row))) for row in group.slices)
    return group.study, group.first.grid.shape, times


def _pairs(others: Sequence[Group], leads: Sequence[Group]) -> list[tuple[Group, Group]]:
    """Each of `others` with the lead that it was reconstructed with, if that is there.

    Native and post-contrast series can agree in place and times, so the clock must agree too.
    Scanners number what they derive after its source.
    """
    pairs: dict[Group, Group] = {}
    for other in others:
        alike = [lead for lead in leads if _coincide(lead, other)]
        own = [lead for lead in alike if lead.first.series == other.first.series]
        own = [lead for lead in own if lead.protocol.echo_ms == other.protocol.echo_ms]
        earlier = [lead for lead in alike if other.numbers and lead.numbers <= other.numbers]
        latest = [lead for lead in earlier if lead.numbers == earlier[-1].numbers]
        is_known = other.numbers or other.clock_s is not None or len(others) == len(leads) == 1
        choice = _nearest_folder(other, own or latest or (alike if is_known else []))
        if len(choice) == 1:
            pairs.setdefault(choice[0], other)
    return [(other, lead) for lead, other in pairs.items()]


def _coincide(first: Group, second: Group) -> bool:
    clocks = [group.clock_s for group in (first, second) if group.clock_s is not None]
    if clocks and abs(seconds_after(clocks[0], clocks[-1])) >= _SAME_SCAN_S:
        return False
    return all(same_place(a[0], b[0]) for a, b in zip(first.slices, second.slices, strict=True))


def _nearest_folder(group: Group, others: Sequence[Group]) -> list[Group]:
    above = set(group.first.path.parents)
    return _least(others, lambda other: -len(above.intersection(other.first.path.parents)))


def _least(groups: Sequence[Group], measure: Callable[[Group], float]) -> list[Group]:
    least = min(map(measure, groups), default=0)
    return [group for group in groups if measure(group) == least]


def _matched(lead: Sequence[Frame], other: Sequence[Frame]) -> list[Frame]:
    """`other` in the order of `lead`'s times."""
    waiting = {inversion_time(same[0]): same for same in by(other, inversion_time)}
    return [waiting[inversion_time(frame)].pop(0) for frame in lead]
