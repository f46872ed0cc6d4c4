"""Cutting a set of frames that shows more than one scan into whole scans."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from ... import timing
from . import schemes
from .group import Frames, Group, by, elapsed_s, is_numbered, scanner_order, shared
from .times import times_of

FEWEST_FRAMES = 4  # that a fit takes
_BETWEEN_FRAMES_S = 20  # at most, as a rule, within one scan
BETWEEN_SCANS_S = 8  # at least; longer than MOLLI's rest
_LONGEST_PAUSE_S = 90  # within one scan
_BEFORE_CONTRAST_S = 300  # at least, from a native scan to the next after contrast
APART = "put each scan in a folder of its own and read them one at a time"


def cut(frames: Frames) -> list[Group]:
    """A group for each scan, or one with a problem if no cut leaves whole scans."""
    ordered = sorted(frames, key=scanner_order)
    cause = two_scans(ordered)
    if not frames[0].self_contained:
        # Unless one series numbers them through, folders part whole scans.
        is_counted = is_numbered(frames) and len({frame.number for frame in frames}) == 1
        for parts in _cuts(ordered, frames) if cause else [_by_folder(ordered)]:
            if _are_whole(parts) and (cause or not is_counted):
                return [group for part in parts for group in cut(part)]
    elif frames[0].protocol.scheme or not schemes.is_named_molli(frames[0].protocol):
        cause = None  # whoever made the file put these frames together
    is_intact = frames[0].self_contained or _is_one_series(frames)
    if may_be_one := bool(cause and is_intact and len(_by_pause(frames)) == 1):
        cause = f"{cause}; or, if they are one experiment, say so by naming the `scheme=`"
    return [Group([ordered], cause, may_be_one=may_be_one)]


def _is_one_series(frames: Frames) -> bool:
    return is_numbered(frames) and shared(frame.series for frame in frames) is not None


def two_scans(frames: Frames) -> str | None:
    """The sign that these frames, in the scanner's order, come from more than one scan."""
    twins = by(frames, lambda frame: (frame.number, frame.instance, frame.index))
    for first, *others in twins if frames[0].dicom and len(twins) > 1 else ():
        for other in others:
            if other.path.parent != first.path.parent or len(twins) < 0.6 * len(frames):
                return (
                    f"{first.path} and {other.path} claim to be the same image, but differ, so "
                    f"they may be two acquisitions; remove a damaged one, or {APART}"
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
            return f"{where}: its frames lie minutes apart, so it may be two acquisitions; {APART}"
        if gaps.max() > _BEFORE_CONTRAST_S and _are_whole(_by_pause(frames)):
            return f"{where}: a long pause parts two acquisitions; {APART}"
    if not _times_repeat(frames):
        return None
    if len({frame.number for frame in frames}) == len(frames):
        return (
            f"{where}: these series hold one inversion time each, but some times were repeated, as "
            "in two acquisitions; choose one series for each time by its number with `select=`"
        )
    return f"{where}: its times repeat, so it may be two acquisitions; {APART}"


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
    if schemes.is_named_molli(protocol) and times.size <= 10 and _is_one_series(frames):
        return False  # too few frames for two, so its inversions have the same first time
    repeats = times[times > 0].size - np.unique(times[times > 0]).size
    if repeats >= (3 if shared(frame.series for frame in frames) else 1):
        return True
    first = times[(times > 0) & (times <= timing.FIRST_BEAT_MS)]
    if schemes.is_named_molli(protocol) and not timing.is_continuous(times):
        # A mouse has several beats in the time of a human's first.
        is_crowded = first.size > 3 and times.size >= 12 and np.diff(np.sort(times)).max() > 250
        return bool(np.unique(first).size < first.size or is_crowded)
    cycles = _by_cycle(frames) if times.size >= 12 else []
    return len(cycles) > 1 and all(map(has_molli_pattern, cycles))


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
    starts = np.flatnonzero(gaps > max(BETWEEN_SCANS_S, 3 * np.median(gaps))) + 1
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
    if len(parts) < 2 or min(map(len, parts)) < FEWEST_FRAMES:
        return False
    times = [times_of(part) for part in parts]
    if min(np.unique(row).size for row in times) < 2:
        return False
    patterned = list(map(has_molli_pattern, parts))
    if any(patterned) or schemes.is_named_molli(parts[0][0].protocol):
        return all(patterned) or all(map(timing.is_continuous, times))
    if any(saturated := [bool(timing.like_sasha(row)) for row in times]):
        return all(saturated)
    return bool(max(row.min() for row in times) < min(np.median(row) for row in times))


def has_molli_pattern(frames: Frames) -> bool:
    """Its loose form is also that of many lists of plain IR, so that counts only with its name."""
    protocol, times = frames[0].protocol, _prepared(frames)
    if schemes.is_named_molli(protocol):
        return timing.has_molli_pattern(times)
    return "SE" not in protocol.sequence and bool(timing.frames_per_inversion(times))


def _prepared(frames: Frames) -> timing.Times:
    times = times_of(frames)
    return times[(times > 0) & (times < 10_000)]
