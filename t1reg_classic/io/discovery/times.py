"""Choosing each frame's time among a header's candidates, and marking unprepared frames."""

from collections.abc import Sequence

import numpy as np

from ... import timing
from ...errors import InputError
from ...scheme import GIVE_TIMES, JITTER_MS, Scheme, check_times
from ...timing import Times
from ..formats.frames import TRIGGER_TIME, Frame

GIVEN = "given"
_USUAL_MS = (20, 30_000)


def candidates(slices: Sequence[Sequence[Frame]]) -> dict[str, Times]:
    """The (slices, frames) times of each source that has any, best first; NaN where absent."""
    frames = [frame for row in slices for frame in row]
    fullest = sorted(frames, key=lambda frame: -len(frame.times_ms))
    sources = {}
    for label in dict.fromkeys(label for frame in fullest for label in frame.times_ms):
        values = np.reshape([f.times_ms.get(label, np.nan) for f in frames], (len(slices), -1))
        if ((values != 0) & ~np.isnan(values)).any():
            sources[label] = values
    return dict(sorted(sources.items(), key=lambda source: source[0] == TRIGGER_TIME))


def varies(times_ms: Times) -> bool:
    spread = np.ptp(np.nan_to_num(times_ms).clip(0, 1e9), axis=1)
    return bool(spread.max() >= JITTER_MS)


def choose(sources: dict[str, Times]) -> str | None:
    """The first source that varies and is plausible, or else the one whose fault to report."""
    usable = [label for label, times in sources.items() if varies(times) and _is_usual(times)]
    if not usable:
        return next((label for label in sources if label != TRIGGER_TIME), None)
    best = sources[usable[0]]
    known = best > 0
    for label in usable:
        # A later source may fill gaps only if it agrees wherever the best one has a value.
        if (sources[label] > 0).all() and np.allclose(sources[label][known], best[known], atol=3):
            return label
    return usable[0]


def times_of(frames: Sequence[Frame]) -> Times:
    """One slice's likeliest times, with 0 for an absent one."""
    sources = candidates([frames])
    label = choose(sources)
    return np.nan_to_num(sources[label][0]).clip(0, 1e9) if label else np.zeros(len(frames))


def inversion_time(frame: Frame) -> int:
    """The frame's first time that is no trigger time, which its phase and copies share; or 0."""
    times = (time for label, time in frame.times_ms.items() if label != TRIGGER_TIME)
    return next((round(time) for time in times if 0 < time < 1e9), 0)


def settle(times_ms: Times, label: str, scheme: Scheme, stated: bool) -> Times:
    """The times to fit, with `inf` for unprepared frames. In `stated` times, 0 is no gap."""
    times, facts = times_ms.copy(), scheme.facts
    for row in times:
        gaps = np.isnan(row) if stated else ~(row > 0)
        if facts.unprepared and not facts.inverted:
            bare = timing.unprepared(row)
            # With a frame marked as unprepared, a frame with no time may be a saturated one.
            one_mark = len(set(map(str, row[bare]))) == 1 and np.isnan(row).sum() <= 1
            if stated or not gaps.any() or one_mark:
                row[bare], gaps = np.inf, np.zeros_like(gaps)
        elif facts.unprepared and stated:
            row[gaps], gaps = np.inf, np.zeros_like(gaps)
        elif label == TRIGGER_TIME and (row == 0).sum() == 1:
            gaps = np.isnan(row)
        if gaps.any():
            raise InputError(
                f"{gaps.sum()} of {row.size} frames have no inversion time in {label}, as the "
                f"scanner's maps have none: {timing.listed(row)}; {GIVE_TIMES}"
            )
        # A trigger time may count from the R wave rather than from the pulse.
        is_late = label == TRIGGER_TIME and facts.look_locker and row.min() > timing.FIRST_BEAT_MS
        if is_late or (np.isinf(row).any() and not facts.unprepared):
            raise InputError(
                f"the times from {label} are implausible for {facts.title}: {timing.listed(row)}; "
                f"choose another `scheme=`, or {GIVE_TIMES}"
            )
    # The fit checks again, once the polarity and its options are known.
    check_times(times, scheme, signed=True, parameters=3 if facts.inverted else 2)
    return times


def _is_usual(times_ms: Times) -> bool:
    known = times_ms[np.isfinite(times_ms) & (times_ms > 0)]
    return bool(known.size and _USUAL_MS[0] <= np.median(known) <= _USUAL_MS[1])
