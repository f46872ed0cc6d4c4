"""Telling apart the scans that one protocol made in one place.

Anonymisers and exports remove UIDs, numbers and clocks, make them equal for everyone or new for
each file, or change them half-way. So no label is taken on trust. Frames are first sorted by the
labels that several of them share. A set that still shows two scans is then cut by folder, clock or
the times themselves, and sets that are parts of one scan are joined. What stays unclear is refused.
"""

from collections.abc import Callable, Collection, Hashable, Iterator, Sequence

from ... import timing
from ...errors import InputError
from ..formats.frames import PATIENT_FIELDS, Frame
from ..formats.values import stored_values
from .cutting import FEWEST_FRAMES, cut
from .group import Frames, Group, by, scanner_order, shared
from .joining import is_complete, is_recovery, join
from .times import times_of

Key = Callable[[Frame], Hashable]


def separate(frames: Frames, selected: Collection[int], copies: Frames) -> list[Group]:
    """A group of one slice for each scan. Exact duplicates are moved to `copies`.

    Args:
        selected: If there are any, only the series with these numbers are joined.
    """
    groups = []
    for labelled in _by_labels(_without_copies(frames, lambda f: f.series, copies), _LABELS):
        for members in _experiments(_without_copies(labelled, lambda _: 0, copies), selected):
            groups += cut(members)
    unwanted = [g for g in groups if selected and g.numbers and g.numbers[0] not in selected]
    unwanted = [group for group in unwanted if len(group.frames) == 1]
    groups = join([group for group in groups if group not in unwanted]) + unwanted
    for group in groups:
        group.problem = group.problem or _two_patients(group.frames)
        if not (group.problem or selected) and group.is_joined:
            group.problem = _two_sweeps(group.frames)
    return groups


def thousands(frames: Sequence[Frame]) -> int | None:
    """XA's export numbers the frames of scan 7 as the series 7001, 7002 and so on."""
    numbers = [frame.number or 0 for frame in frames]
    return shared(number // 1000 for number in numbers) or None if _is_split(numbers) else None


def _is_split(numbers: Sequence[int]) -> bool:
    is_philips = all(number % 100 == 1 for number in numbers)  # it counts 901, 1001, 1101
    return not is_philips and all(number > 1000 and number % 1000 <= 256 for number in numbers)


_LABELS: tuple[Key, ...] = (
    lambda frame: frame.self_contained and frame.path,
    lambda frame: frame.identity.patient,
    lambda frame: frame.identity.visit,
    lambda frame: frame.study,
    lambda frame: None if frame.dicom else frame.series,
    lambda frame: frame.number,
    lambda frame: frame.series,
    lambda frame: frame.acquisition.after_contrast,
)


def _by_labels(frames: Frames, labels: Sequence[Key]) -> list[Frames]:
    """A label that only one or two frames have tells nothing, so such frames stay together."""
    if not labels or len(frames) < 2:
        return [frames] if frames else []
    parts = by(frames, labels[0])
    kept = [part for part in parts if len(part) > 2 or part[0].self_contained]
    placed = {id(frame) for part in kept for frame in part}
    lone = [frame for frame in frames if id(frame) not in placed]
    if len(kept) > 1 and all(_is_echoes(part) for part in kept):
        kept, lone = [], frames
    return [found for part in (*kept, lone) for found in _by_labels(part, labels[1:])]


def _is_echoes(frames: Frames) -> bool:
    """Whether these are one image at several echo times."""
    echoes = {frame.protocol.echo_ms for frame in frames}
    return len(echoes) == len(frames) and len({frame.series for frame in frames}) == 1


def _without_copies(frames: Frames, label: Key, copies: Frames) -> Frames:
    """An archive may give a copy a new UID, so copies are known by their times and pixels."""

    def claim(frame: Frame) -> Hashable:
        times = tuple(map(str, frame.times_ms.values()))
        return label(frame), frame.identity.patient, scanner_order(frame), frame.slope, times

    spare = set()
    for twins in by(frames, claim) if frames[0].dicom else ():
        if len(twins) > 1:
            try:
                pixels = [image.tobytes() for image in stored_values(twins)]
            except InputError:  # they are then refused as two images that claim to be one
                continue
            for equal in by(zip(pixels, twins, strict=True), lambda pair: pair[0]):
                spare |= {id(frame) for _, frame in equal[1:]}
    copies += [frame for frame in frames if id(frame) in spare]
    return [frame for frame in frames if id(frame) not in spare]


def _experiments(frames: Frames, selected: Collection[int]) -> Iterator[Frames]:
    """Part the echoes of one series, and keep series of one frame together only for T1 mapping."""
    echoes = by(frames, lambda frame: frame.protocol.echo_ms)
    if len(echoes) > 1 and _is_multi_echo(echoes):
        for echo in echoes:
            yield from _experiments(echo, selected)
        return
    same_number = shared((f.identity.patient, f.number) for f in frames) and frames[0].number
    if shared(frame.series for frame in frames) or (same_number and frames[0].dicom):
        yield frames
        return
    is_split = _is_split([frame.number or 0 for frame in frames])

    def experiment(frame: Frame) -> Hashable:
        if selected and frame.number not in selected and not is_split:
            return id(frame)
        return frame.protocol.settings, is_split and (frame.number or 0) // 1000

    for members in by(frames, experiment):
        yield from [members] if is_recovery(members) else ([frame] for frame in members)


def _is_multi_echo(echoes: Sequence[Frames]) -> bool:
    times = {tuple(sorted(str(frame.times_ms) for frame in echo)) for echo in echoes}
    return len(times) == 1 and len(set(times.pop())) > 1


def _two_sweeps(frames: Frames) -> str | None:
    """Series whose times rise twice may be one experiment, or two with different times."""
    runs = timing.rising_runs(times_of(frames))
    if len(runs) < 2 or min(map(len, runs)) < FEWEST_FRAMES or is_complete(frames):
        return None
    return (
        f"{frames[0].path} and its series: these series hold one inversion time each, and their "
        "times start afresh, as in two acquisitions; choose those of one by number with `select=`"
    )


def _two_patients(frames: Frames) -> str | None:
    patients = {frame.identity.patient for frame in frames}
    for field, values in zip(
        (*PATIENT_FIELDS, "subject"), zip(*patients, strict=True), strict=False
    ):
        if len(set(values)) > 1:
            return (
                f"{frames[0].path} and its series: its frames make one scan, but their {field} "
                "differs, as for two patients; anonymise the whole series at once"
            )
    return None
