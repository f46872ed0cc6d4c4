"""Telling apart the scans that one protocol made in one place.

Anonymisers and exports remove UIDs, numbers and clocks, make them equal for everyone or new for
each file, or change them half-way. So no label is taken on trust. Frames are first sorted by the
labels that several of them share. A set that still shows two scans is then cut by folder, clock or
the times themselves, and sets that are parts of one scan are joined. What stays unclear is refused.
"""

from collections.abc import Callable, Collection, Hashable, Iterator, Sequence
from itertools import combinations, pairwise

import numpy as np

from ... import timing
from ...errors import InputError
from ...series import MAX_FRAMES
from ..formats.frames import PATIENT_FIELDS, Frame
from ..formats.values import stored_values
from . import schemes
from .group import Group, by, elapsed_s, is_numbered, scanner_order, shared
from .times import times_of

Frames = list[Frame]
Key = Callable[[Frame], Hashable]

_FEWEST_FRAMES = 4  # that a fit takes
_BETWEEN_FRAMES_S = 20  # at most, as a rule, within one scan
_BETWEEN_SCANS_S = 8  # at least; longer than MOLLI's rest
_LONGEST_PAUSE_S = 90  # within one scan
_BEFORE_CONTRAST_S = 300  # at least, from a native scan to the next after contrast
_MOST_PARTS = 16  # that are tried in pairs
_APART = "put each scan in a folder of its own and read them one at a time"


def separate(frames: Frames, selected: Collection[int], copies: Frames) -> list[Group]:
    """A group of one slice for each scan. Exact duplicates are moved to `copies`.

    Args:
        selected: If there are any, only the series with these numbers are joined.
    """
    groups = []
    for labelled in _by_labels(_without_copies(frames, lambda f: f.series, copies), _LABELS):
        for members in _experiments(_without_copies(labelled, lambda _: 0, copies), selected):
            groups += _cut(members)
    unwanted = [g for g in groups if selected and g.numbers and g.numbers[0] not in selected]
    unwanted = [group for group in unwanted if len(group.frames) == 1]
    groups = _joined([group for group in groups if group not in unwanted]) + unwanted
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


# Sorting by labels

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
        yield from [members] if _is_recovery(members) else ([frame] for frame in members)


def _is_multi_echo(echoes: Sequence[Frames]) -> bool:
    times = {tuple(sorted(str(frame.times_ms) for frame in echo)) for echo in echoes}
    return len(times) == 1 and len(set(times.pop())) > 1


def _is_recovery(frames: Frames) -> bool:
    """Late-enhancement and dark-blood images are also repeated in one place with other times."""
    protocol, times = frames[0].protocol, times_of(frames)
    if "SE" not in protocol.sequence and protocol.has_word(r"\b(lge|m?de|scar|delayed)\b"):
        return False
    if schemes.is_named_t1(protocol):  # with no times, a few such images are rather its maps
        return np.unique(times).size >= 3 or len(frames) >= 7
    is_long = times.max() >= 1000 or timing.like_sasha(times)
    return np.unique(times).size >= _FEWEST_FRAMES and bool(
        schemes.is_spin_echo(protocol) or is_long
    )


# Cutting what holds several scans


def _cut(frames: Frames) -> list[Group]:
    ordered = sorted(frames, key=scanner_order)
    cause = _two_scans(ordered)
    if not frames[0].self_contained:
        # Unless one series numbers them through, folders part whole scans.
        is_counted = is_numbered(frames) and len({frame.number for frame in frames}) == 1
        for parts in _cuts(ordered, frames) if cause else [_by_folder(ordered)]:
            if _are_whole(parts) and (cause or not is_counted):
                return [group for part in parts for group in _cut(part)]
    elif frames[0].protocol.scheme or not schemes.is_named_molli(frames[0].protocol):
        cause = None  # whoever made the file put these frames together
    return [Group([ordered], cause)]


def _two_scans(frames: Frames) -> str | None:
    """The sign that these frames, in the scanner's order, come from more than one scan."""
    twins = by(frames, lambda frame: (frame.number, frame.instance, frame.index))
    for first, *others in twins if frames[0].dicom and len(twins) > 1 else ():
        for other in others:
            if other.path.parent != first.path.parent or len(twins) < 0.6 * len(frames):
                return (
                    f"{first.path} and {other.path} claim to be the same image, but differ, so "
                    f"they may be two acquisitions; remove a damaged one, or {_APART}"
                )
    where = f"{frames[0].path} and its series"
    if (seconds := elapsed_s(frames)) is not None and len(frames) > 2:
        gaps = np.diff(np.sort(seconds))
        is_quick = np.median(gaps) < _BETWEEN_FRAMES_S
        if (
            is_quick
            and gaps.max() > _LONGEST_PAUSE_S
            and not schemes.is_spin_echo(frames[0].protocol)
        ):
            return f"{where}: its frames lie minutes apart, so it may be two acquisitions; {_APART}"
        if gaps.max() > _BEFORE_CONTRAST_S and _are_whole(_by_pause(frames)):
            return f"{where}: a long pause parts two acquisitions; {_APART}"
    if not _times_repeat(frames):
        return None
    if len({frame.number for frame in frames}) == len(frames):
        return (
            f"{where}: these series hold one inversion time each, but some times were repeated, as "
            "in two acquisitions; choose one series for each time by its number with `select=`"
        )
    return f"{where}: its times repeat, so it may be two acquisitions; {_APART}"


def _times_repeat(frames: Frames) -> bool:
    times, protocol = times_of(frames), frames[0].protocol
    bare = timing.unprepared(times)
    if bare.all() or np.unique(times).size < 2:
        return False
    if (
        bare.any()
        and times[~bare].max() <= timing.ONE_BEAT_MS
        and not schemes.is_spin_echo(protocol)
    ):
        # SASHA repeats its saturation times. If it has several unsaturated frames, they adjoin.
        places = np.flatnonzero(bare)
        return places.size > 1 and not (is_numbered(frames) and np.ptp(places) < places.size)
    if np.unique(times).size < 3 or schemes.is_named_saturation(protocol):
        return False
    repeats = times[times > 0].size - np.unique(times[times > 0]).size
    if repeats >= (3 if shared(frame.series for frame in frames) else 1):
        return True
    first = times[(times > 0) & (times <= timing.FIRST_BEAT_MS)]
    if schemes.is_named_molli(protocol) and not timing.is_continuous(times):
        return np.unique(first).size < first.size or (first.size > 3 and times.size >= 12)
    cycles = _by_cycle(frames) if times.size >= 12 else []
    return len(cycles) > 1 and all(map(_has_molli_pattern, cycles))


def _cuts(ordered: Frames, as_filed: Frames) -> Iterator[list[Frames]]:
    """The ways to cut, the most trusted first."""
    yield by(ordered, lambda frame: frame.path)
    yield _by_folder(ordered)
    yield _by_pause(ordered)
    cycles = _by_cycle(ordered)
    if is_numbered(ordered) or all(map(_is_orderly, cycles)):
        yield cycles
    # The files' names count only if they put each scan's times in an order that is no chance.
    if all(map(_is_orderly, cycles := _by_cycle(as_filed))):
        yield cycles


def _by_folder(frames: Frames) -> list[Frames]:
    return by(frames, lambda frame: frame.path.parent)


def _by_pause(frames: Frames) -> list[Frames]:
    if (seconds := elapsed_s(frames)) is None or len(frames) < 2:
        return [frames]
    order = np.argsort(seconds, kind="stable")
    gaps = np.diff(seconds[order])
    starts = np.flatnonzero(gaps > max(_BETWEEN_SCANS_S, 3 * np.median(gaps))) + 1
    return [[frames[at] for at in sorted(part)] for part in np.split(order, starts)]


def _by_cycle(frames: Frames) -> list[Frames]:
    """Cut wherever the times start afresh."""
    times = times_of(frames)
    bare = timing.unprepared(times)
    starts = [0]
    for at in range(1, len(frames)):
        so_far = times[starts[-1] : at]
        if bare.sum() > 1 and (bare[0] or bare[-1]):
            afresh = bare[at] if bare[0] else bare[at - 1]
        elif timing.has_molli_pattern(so_far):
            afresh = times[at] <= so_far[so_far <= timing.FIRST_BEAT_MS].max()
        else:
            afresh = times[at] in so_far
        starts += [at] * bool(afresh)
    return [frames[start:end] for start, end in pairwise([*starts, len(frames)])]


def _is_orderly(frames: Frames) -> bool:
    times = _prepared(frames)
    falls = np.count_nonzero(np.diff(times) < 0)
    return bool(falls in {0, times.size - 1} or (falls <= 2 and timing.frames_per_inversion(times)))


def _are_whole(parts: Sequence[Frames]) -> bool:
    """Whether there are several parts that could each be a scan, by their pattern or range."""
    if len(parts) < 2 or min(map(len, parts)) < _FEWEST_FRAMES:
        return False
    times = [times_of(part) for part in parts]
    if min(np.unique(row).size for row in times) < 2:
        return False
    patterned = list(map(_has_molli_pattern, parts))
    if any(patterned) or schemes.is_named_molli(parts[0][0].protocol):
        return all(patterned) or all(map(timing.is_continuous, times))
    if any(saturated := [bool(timing.like_sasha(row)) for row in times]):
        return all(saturated)
    return bool(max(row.min() for row in times) < min(np.median(row) for row in times))


def _has_molli_pattern(frames: Frames) -> bool:
    """Its loose form is also that of many lists of plain IR, so that counts only with its name."""
    protocol, times = frames[0].protocol, _prepared(frames)
    if schemes.is_named_molli(protocol):
        return timing.has_molli_pattern(times)
    return "SE" not in protocol.sequence and bool(timing.frames_per_inversion(times))


def _prepared(frames: Frames) -> timing.Times:
    times = times_of(frames)
    return times[(times > 0) & (times < 10_000)]


# Joining the parts of one scan


def _joined(groups: list[Group]) -> list[Group]:
    """Look for a scan's other parts among its nearest kin first."""
    kinships: tuple[Callable[[Group], Hashable], ...] = (
        lambda group: (_visit(group), group.numbers, group.first.path.parent),
        lambda group: (_visit(group), group.numbers),
        lambda group: (_visit(group), group.first.path.parent),
        _visit,
        lambda group: group.first.path.parent,
    )
    for kinship in kinships if len(groups) > 1 else ():
        groups = [joined for kin in by(groups, kinship) for joined in _join(kin)]
    for kin in by(groups, _visit) if len(groups) > 1 else ():
        _refuse_unmatched(kin)
    return groups


def _visit(group: Group) -> Hashable:
    return group.first.identity.patient, shared(frame.identity.visit for frame in group.frames)


def _join(kin: list[Group]) -> list[Group]:
    """Join all of these, those that are not whole, or those that follow on, if they are a scan."""
    loose = [g for g in kin if not (g.problem or g.first.self_contained or g.first.stray)]
    if len(loose) < 2:
        return kin
    partial = [group for group in loose if not _is_complete(group.frames)]
    # Where two parts start with the same numbers, either could be the one that follows.
    starts = by(loose, lambda group: (group.numbers, group.first.instance))
    counted = _runs([same[0] for same in starts if len(same) == 1], _is_next_number)
    for parts in (loose, partial, *_runs(loose, _is_next_in_time), *counted):
        if len(parts) > 1 and set(parts) <= set(kin) and (scan := _one_scan(parts)):
            kin = [*(group for group in kin if group not in parts), scan]
    return kin


def _runs(groups: Sequence[Group], follows: Callable[[Group, Group], bool]) -> list[list[Group]]:
    runs: list[list[Group]] = []
    for group in sorted(groups, key=lambda g: (g.numbers, g.clock_s or 0, g.first.instance)):
        if runs and follows(runs[-1][-1], group):
            runs[-1].append(group)
        else:
            runs.append([group])
    return runs


def _is_next_in_time(earlier: Group, later: Group) -> bool:
    seconds = elapsed_s([earlier.frames[-1], later.first])
    return seconds is not None and 0 < seconds[1] < _BETWEEN_SCANS_S


def _is_next_number(earlier: Group, later: Group) -> bool:
    last, first = earlier.frames[-1], later.first
    if last.number is None or first.number is None:
        return False
    return first.number - last.number <= 1 and first.instance == last.instance + 1


def _refuse_unmatched(kin: Sequence[Group]) -> None:
    """Parts that are still apart, though two would make a scan, fit more than one scan."""
    loose = [g for g in kin if not (g.problem or g.first.self_contained or g.first.stray)]
    partial = [group for group in loose if not _is_complete(group.frames)]
    for pair in combinations(partial[:_MOST_PARTS], 2):
        for group in pair if _one_scan(pair) else ():
            group.problem = (
                f"{group.first.path} and its series: it is part of a scan whose UIDs change "
                f"half-way, and the other parts fit two acquisitions alike; {_APART}"
            )


def _is_complete(frames: Frames) -> bool:
    is_sasha = timing.like_sasha(times_of(frames)) and not schemes.is_spin_echo(frames[0].protocol)
    return bool(is_sasha) or _has_molli_pattern(frames)


def _one_scan(parts: Sequence[Group]) -> Group | None:
    """The parts as one, if nothing speaks against that and their numbers or times speak for it."""
    frames = sorted((frame for part in parts for frame in part.frames), key=scanner_order)
    settings = shared((frame.protocol.settings, frame.protocol.echo_ms) for frame in frames)
    if not settings or not len(parts) < len(frames) <= MAX_FRAMES or _two_scans(frames):
        return None
    if np.unique(times_of(frames)).size < 2:
        return None
    spans = sorted((row.min(), row.max()) for row in (times_of(part.frames) for part in parts))
    follow = all(earlier[1] < later[0] for earlier, later in pairwise(spans))
    counted = is_numbered(frames) and shared(frame.number for frame in frames) is not None
    restart = all(len(part.frames) >= _FEWEST_FRAMES and part.first.instance == 1 for part in parts)
    fits = counted or _is_complete(frames) or (follow and not restart and _is_recovery(frames))
    return Group([frames]) if fits else None


def _two_sweeps(frames: Frames) -> str | None:
    """Series whose times rise twice may be one experiment, or two with different times."""
    runs = timing.rising_runs(times_of(frames))
    if len(runs) < 2 or min(map(len, runs)) < _FEWEST_FRAMES or _is_complete(frames):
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
