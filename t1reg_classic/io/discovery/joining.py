"""Joining the parts of a scan whose labels change half-way."""

from collections.abc import Callable, Hashable, Sequence
from itertools import combinations, pairwise

import numpy as np

from ... import timing
from ...series import MAX_FRAMES
from . import schemes
from .cutting import APART, BETWEEN_SCANS_S, FEWEST_FRAMES, has_molli_pattern, two_scans
from .group import Frames, Group, by, elapsed_s, is_numbered, scanner_order, shared
from .times import times_of

_MOST_PARTS = 16  # that are tried in pairs


def join(groups: list[Group]) -> list[Group]:
    """Look for a scan's other parts among its nearest kin first."""
    kinships: tuple[Callable[[Group], Hashable], ...] = (
        lambda group: (_visit(group), group.numbers, group.first.path.parent),
        lambda group: (_visit(group), group.numbers),
        lambda group: (_visit(group), group.first.path.parent),
        _visit,
        lambda group: group.first.path.parent,
    )
    for kinship in kinships if len(groups) > 1 else ():
        groups = [joined for kin in by(groups, kinship) for joined in _join_kin(kin)]
    for kin in by(groups, _visit) if len(groups) > 1 else ():
        _refuse_unmatched(kin)
    return groups


def _visit(group: Group) -> Hashable:
    return group.first.identity.patient, shared(frame.identity.visit for frame in group.frames)


def _join_kin(kin: list[Group]) -> list[Group]:
    """Join all of these, those that are not whole, or those that follow on, if they are a scan."""
    loose = [g for g in kin if not (g.problem or g.first.self_contained or g.first.stray)]
    if len(loose) < 2:
        return kin
    partial = [group for group in loose if not is_complete(group.frames)]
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
    return seconds is not None and 0 < seconds[1] < BETWEEN_SCANS_S


def _is_next_number(earlier: Group, later: Group) -> bool:
    last, first = earlier.frames[-1], later.first
    if last.number is None or first.number is None:
        return False
    return first.number - last.number <= 1 and first.instance == last.instance + 1


def _refuse_unmatched(kin: Sequence[Group]) -> None:
    """Parts that are still apart, though two would make a scan, fit more than one scan."""
    loose = [g for g in kin if not (g.problem or g.first.self_contained or g.first.stray)]
    partial = [group for group in loose if not is_complete(group.frames)]
    for pair in combinations(partial[:_MOST_PARTS], 2):
        for group in pair if _one_scan(pair) else ():
            group.problem = (
                f"{group.first.path} and its series: it is part of a scan whose UIDs change "
                f"half-way, and the other parts fit two acquisitions alike; {APART}"
            )


def is_complete(frames: Frames) -> bool:
    is_sasha = timing.like_sasha(times_of(frames)) and not schemes.is_spin_echo(frames[0].protocol)
    return bool(is_sasha) or has_molli_pattern(frames)


def _one_scan(parts: Sequence[Group]) -> Group | None:
    """The parts as one, if nothing speaks against that and their numbers or times speak for it."""
    frames = sorted((frame for part in parts for frame in part.frames), key=scanner_order)
    settings = shared((frame.protocol.settings, frame.protocol.echo_ms) for frame in frames)
    if not settings or not len(parts) < len(frames) <= MAX_FRAMES or two_scans(frames):
        return None
    if np.unique(times_of(frames)).size < 2:
        return None
    spans = sorted((row.min(), row.max()) for row in (times_of(part.frames) for part in parts))
    follow = all(earlier[1] < later[0] for earlier, later in pairwise(spans))
    counted = is_numbered(frames) and shared(frame.number for frame in frames) is not None
    restart = all(len(part.frames) >= FEWEST_FRAMES and part.first.instance == 1 for part in parts)
    fits = counted or is_complete(frames) or (follow and not restart and is_recovery(frames))
    return Group([frames]) if fits else None


def is_recovery(frames: Frames) -> bool:
    """Late-enhancement and dark-blood images are also repeated in one place with other times."""
    protocol, times = frames[0].protocol, times_of(frames)
    if "SE" not in protocol.sequence and protocol.has_word(r"\b(lge|m?de|scar|delayed)\b"):
        return False
    if schemes.is_named_t1(protocol):  # with no times, a few such images are rather its maps
        return np.unique(times).size >= 3 or len(frames) >= 7
    is_long = times.max() >= 1000 or timing.like_sasha(times)
    return np.unique(times).size >= FEWEST_FRAMES and bool(
        schemes.is_spin_echo(protocol) or is_long
    )
