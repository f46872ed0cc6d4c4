"""The patterns in one slice's times since the preparation pulse, in ms and in the frames' order."""

import numpy as np
from numpy.typing import NDArray

Times = NDArray[np.float64]

FIRST_BEAT_MS = 400  # each inversion's first frame comes sooner than this
ONE_BEAT_MS = 1500
_BEAT_RANGE_MS = (250, 3000)  # the shortest and longest beats in atrial fibrillation
_LARGEST_INCREMENT_MS = 160  # from one inversion's first frame to the next one's; usually 80
_USUAL_PATTERNS = {(5, 3), (4, 3, 2), (3, 3, 5), (5, 1, 1)}


def frames_per_inversion(times: Times) -> tuple[int, ...]:
    """The frames that follow each of two or three inversions, a heartbeat apart; most first.

    A 5(3)3 MOLLI gives (5, 3). Times with no such pattern give ().
    """
    if times.size < 6 or not 0 < times.min() <= FIRST_BEAT_MS or not times.max() < 20_000:
        return ()
    return _by_order(times) or _by_rhythm(np.sort(times))


def rising_runs(times: Times) -> list[Times]:
    """The times, cut wherever they fall back."""
    return np.split(times, np.flatnonzero(times[1:] <= times[:-1]) + 1)


def could_be_molli(times: Times) -> bool:
    """What is left of MOLLI's pattern in sorted times at an irregular rhythm."""
    ordered = np.sort(times)
    return bool(
        ordered.size >= 8
        and 0 < ordered[0] < ordered[1] <= min(ordered[0] + _LARGEST_INCREMENT_MS, FIRST_BEAT_MS)
        and ordered[3] - ordered[0] >= _BEAT_RANGE_MS[0]
        and np.diff(ordered).max() <= _BEAT_RANGE_MS[1]
    )


def has_molli_pattern(times: Times) -> bool:
    return bool(frames_per_inversion(times)) or could_be_molli(times)


def heart_rate_bpm(times: Times) -> float | None:
    """The mean rate during the longest run of frames, if they are a heartbeat apart."""
    if not (counts := frames_per_inversion(times)):
        return None
    longest = max(rising_runs(times), key=len)
    span_ms = np.ptp(longest if longest.size == counts[0] else times)
    return round(float(60_000 * (counts[0] - 1) / span_ms), 1)


def is_continuous(times: Times) -> bool:
    """Whether frames follow each other evenly and closely, as in a cine or a Look-Locker."""
    steps = np.diff(np.sort(np.nan_to_num(times)))
    return bool(steps.size >= 3 and 0 < steps.max() < min(1.3 * steps.min() + 3, 400))


def unprepared(times: Times) -> NDArray[np.bool_]:
    """The frames whose time is absent, 0 or huge, as an unsaturated frame's is."""
    known = np.nan_to_num(times, nan=0.0, posinf=1e9)
    huge = known >= max(4000, min(4 * known[known < known.max()].max(initial=0), 20_000))
    return (known == 0) | huge


def like_molli(times: Times) -> str | None:
    counts = frames_per_inversion(times)
    # Two inversions of five frames are also STONE's, and one long recovery is also plain IR's.
    if counts and counts[1] > 1 and counts != (5, 5):
        return f"inversions followed by {', '.join(map(str, counts))} frames"
    return None


def like_shmolli(times: Times) -> str | None:
    is_shmolli = frames_per_inversion(times) == (5, 1, 1)
    return "inversions followed by 5, 1, 1 frames" if is_shmolli else None


def like_sasha(times: Times) -> str | None:
    bare = unprepared(times)
    if bare.sum() == 1 and times.size > 3 and times[~bare].max() <= ONE_BEAT_MS:
        return "times within one heartbeat and an unprepared frame"
    return None


def unlike_shmolli(times: Times) -> str | None:
    """Why ShMOLLI's conditional fit cannot take these times."""
    if times.size != 7:
        return f"ShMOLLI has 7 frames, but this series has {times.size}"
    ordered = np.sort(times)
    if np.isfinite(ordered[-1]) and np.diff(ordered).all():
        # The three inversions' first frames lie within half a beat, and only the first runs on.
        later = ordered - ordered[0]
        if later[2] < later[6] / 8 < later[3]:
            return None
    return f"ShMOLLI has 5, 1 and 1 frames after its inversions, unlike the times {listed(times)}"


def listed(times: Times) -> str:
    words = ["none" if np.isnan(time) else f"{time:g}" for time in times[:16]]
    return ", ".join(words + ["..."] * (times.size > 16)) + " ms"


def _by_order(times: Times) -> tuple[int, ...]:
    """In the order of acquisition, the usual patterns show at any rhythm."""
    runs = rising_runs(times)
    if times.size == 7:  # ShMOLLI's last two inversions look like one rising run
        runs = np.split(times, [5, 6])
    counts = tuple(map(len, runs))
    if counts not in _USUAL_PATTERNS:
        return ()
    beats = np.concatenate([np.diff(run) for run in runs])
    increments = np.diff([run[0] for run in runs])
    is_usual = _BEAT_RANGE_MS[0] <= beats.min() and beats.max() <= _BEAT_RANGE_MS[1]
    if is_usual and increments.min() > 0 and increments.max() <= _LARGEST_INCREMENT_MS:
        return tuple(sorted(counts, reverse=True))
    return ()


def _by_rhythm(ordered: Times) -> tuple[int, ...]:
    """In any order, a steady rhythm puts the frames of each beat close together."""
    for count in (3, 2):
        first, later = ordered[:count], ordered[count:]
        spread = first[-1] - first[0]
        beats = np.split(later, np.flatnonzero(np.diff(later) > max(1.3 * spread, 300)) + 1)
        sizes = np.array([count, *map(len, beats)])
        gaps = np.diff([first[0], *(beat[0] for beat in beats)])
        interval = np.median(gaps)
        if (
            len(beats) >= 2
            and 400 <= interval <= 2000
            and spread < 0.4 * interval
            and (np.abs(gaps / interval - 1) < 0.3).all()
            and (np.diff(sizes) <= 0).all()
        ):
            return tuple(int((sizes > inversion).sum()) for inversion in range(count))
    return ()
