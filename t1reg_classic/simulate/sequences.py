"""When each frame is taken, and each tissue's signed signal in it."""

import re
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from ..scheme import Scheme
from ..signal_model import recovery
from .case import Case
from .tissues import Relaxation, Tissue


@dataclass(frozen=True)
class Acquisition:
    """Per frame, in the order taken: its time, its heartbeat, and a row of tissue signals."""

    times_ms: NDArray[np.float64] | None
    beats: NDArray[np.int64]
    signals: NDArray[np.float64]


def acquire(rng: np.random.Generator, case: Case, tissues: Relaxation) -> Acquisition:
    beat_ms = 60_000 / case.heart_rate_bpm
    if case.scheme is Scheme.SASHA:
        times = np.r_[np.inf, np.linspace(110, 0.75 * beat_ms, 10).round()]
        return Acquisition(times, np.arange(11), recovery(times[:, None], 1, 1, tissues.t1_ms))
    if case.scheme is Scheme.IR:
        return _stone(rng, beat_ms, tissues)
    if case.scheme is Scheme.NONE:
        return _joint_t1_t2(rng, beat_ms, tissues)
    usual = "4(1)3(1)2" if case.post_contrast else "5(3)3"
    pattern = "5(1)1(1)1" if case.scheme is Scheme.SHMOLLI else case.pattern or usual
    return _look_locker(rng, pattern, beat_ms, tissues)


def _train(rng: np.random.Generator, first_ms: float, count: int, beat_ms: float) -> NDArray:
    """The times of frames on consecutive beats, which are never quite regular."""
    return np.cumsum([first_ms, *rng.normal(beat_ms, 0.02 * beat_ms, count - 1)]).round()


def _look_locker(
    rng: np.random.Generator, pattern: str, beat_ms: float, tissues: Relaxation
) -> Acquisition:
    """Each inversion acts on whatever has recovered since the last train's readouts."""
    if not re.fullmatch(r"[1-9](\([0-9]\)[1-9]){0,5}", pattern):
        raise InputError(f"a MOLLI pattern looks like 5(3)3 or 4(1)3(1)2, not {pattern!r}")
    counts = [int(digit) for digit in re.findall(r"\d", pattern)] + [0]
    # The readouts speed up relaxation, except in blood, which is replaced between beats.
    drive_per_ms = np.where(np.arange(len(Tissue)) == Tissue.BLOOD, 0, rng.uniform(1e-4, 3e-4))
    t1_star_ms = 1 / (1 / tissues.t1_ms + drive_per_ms)
    steady = t1_star_ms / tissues.t1_ms
    first_ms, beat, before = rng.uniform(95, 135), 0, np.ones(len(Tissue))
    times, beats, signals = [], [], []
    for train, (count, rest) in enumerate(zip(counts[::2], counts[1::2], strict=True)):
        times.append(_train(rng, first_ms + 80 * train, count, beat_ms))
        beats.append(beat + np.arange(count))
        signals.append(recovery(times[-1][:, None], steady, steady + before, t1_star_ms))
        beat += count + rest
        pause_ms = (rest + 1) * beat_ms - first_ms - 80 * (train + 1)
        before = recovery(max(pause_ms, 0), 1, 1 - signals[-1][-1], tissues.t1_ms)
    return Acquisition(np.concatenate(times), np.concatenate(beats), np.concatenate(signals))


def _stone(rng: np.random.Generator, beat_ms: float, tissues: Relaxation) -> Acquisition:
    """A slice is read once per inversion, so its frames lie many beats apart."""
    first_ms = rng.uniform(110, 200)
    trains = [_train(rng, first_ms + delay_ms, 5, beat_ms) for delay_ms in (0, 160)]
    times = np.concatenate([[np.inf], *trains])
    signals = recovery(times[:, None], 1, rng.uniform(1.85, 2), tissues.t1_ms)
    return Acquisition(times, 8 * np.arange(11), signals)


def _joint_t1_t2(rng: np.random.Generator, beat_ms: float, tissues: Relaxation) -> Acquisition:
    """Two inversions and three T2 preparations in ten beats: no recovery curve fits."""
    level, signals = np.ones(len(Tissue)), []
    inversion_ms, echo_ms = {1: rng.uniform(100, 300), 4: 300}, {7: 30, 8: 50, 9: 70}
    for beat in range(10):
        if beat in inversion_ms:
            level = recovery(inversion_ms[beat], 1, 1 + level, tissues.t1_ms)
        level = level * np.exp(-echo_ms.get(beat, 0) / tissues.t2_ms)
        signals.append(level)
        level = recovery(0.8 * beat_ms, 1, 1 - 0.8 * level, tissues.t1_ms)
    return Acquisition(None, np.arange(10), np.array(signals))
