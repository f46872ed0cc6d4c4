"""Choosing each frame's time among a header's candidates, and refusing times that cannot be."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ...errors import InputError
from ...scheme import Scheme
from ..formats.frames import TRIGGER_TIME, Frame
from .schemes import unprepared

GIVEN = "--times"
MIN_FRAMES = 3
_MIN_SPREAD_MS = 200  # trigger jitter is less
_TYPICAL_MS = (20, 30_000)
_LONGEST_MS = {
    Scheme.MOLLI: 20_000,
    Scheme.SHMOLLI: 20_000,
    Scheme.SASHA: 20_000,
    Scheme.IR: 100_000,
}
_REMEDY = "give each frame's time in ms with --times"


def candidates(slices: Sequence[Sequence[Frame]]) -> dict[str, NDArray[np.float64]]:
    """The (slices, frames) times of each source that has any, best first; NaN where absent."""
    frames = [frame for row in slices for frame in row]
    fullest = sorted(frames, key=lambda frame: -len(frame.times_ms))
    sources = {}
    for label in dict.fromkeys(label for frame in fullest for label in frame.times_ms):
        values = np.reshape([f.times_ms.get(label, np.nan) for f in frames], (len(slices), -1))
        if ((values != 0) & ~np.isnan(values)).any():
            sources[label] = values
    return dict(sorted(sources.items(), key=lambda source: source[0] == TRIGGER_TIME))


def varies(times_ms: NDArray[np.float64]) -> bool:
    spread = np.ptp(np.nan_to_num(times_ms).clip(0, 1e9), axis=1)
    return bool(spread.max() >= _MIN_SPREAD_MS)


def choose(sources: dict[str, NDArray[np.float64]]) -> str | None:
    """The first source that varies and is plausible, or else the one whose fault to report."""
    usable = [label for label, times in sources.items() if varies(times) and _is_typical(times)]
    if not usable:
        return next((label for label in sources if label != TRIGGER_TIME), None)
    best = sources[usable[0]]
    known = best > 0
    for label in usable:
        # A later source may fill gaps only if it agrees wherever the best one has a value.
        if (sources[label] > 0).all() and np.allclose(sources[label][known], best[known], atol=3):
            return label
    return usable[0]


def check_source(times_ms: NDArray[np.float64], label: str) -> None:
    """Refuse times that no scheme could have."""
    if (count := times_ms.shape[1]) < MIN_FRAMES:
        raise InputError(
            f"too few frames: only {count} per slice, where a fit needs at least {MIN_FRAMES} "
            "inversion times; give the whole series, or register with --scheme none"
        )
    for row in times_ms:
        known = row[row > 0]
        if known.size == count and known.min() == known.max():
            raise InputError(
                f"{label} gives all {count} frames the same inversion time, {known[0]:g} ms "
                f"(a converter may keep only the first); {_REMEDY}"
            )
        if (row < 0).any() or not _is_typical(row):
            raise InputError(
                f"the times from {label} are implausible or in the wrong unit: {_listed(row)}; "
                f"a sidecar takes seconds and --times takes milliseconds, so {_REMEDY}"
            )
        if not varies(row[np.newaxis]):
            raise InputError(f"the times from {label} hardly vary: {_listed(row)}; {_REMEDY}")


def settle(
    times_ms: NDArray[np.float64], label: str, scheme: Scheme, stated: bool
) -> NDArray[np.float64]:
    """The times to fit, with `inf` for unprepared frames. In `stated` times, 0 is no gap."""
    times = times_ms.copy()
    for row in times:
        gaps = np.isnan(row) if stated else ~(row > 0)
        if scheme is Scheme.SASHA:
            bare = unprepared(row)
            # With a frame marked as unprepared, a frame with no time may be a saturated one.
            if (
                stated
                or not gaps.any()
                or (len(set(map(str, row[bare]))) == 1 and np.isnan(row).sum() <= 1)
            ):
                row[bare], gaps = np.inf, np.zeros_like(gaps)
        elif scheme is Scheme.IR and stated:
            row[gaps], gaps = np.inf, np.zeros_like(gaps)
        elif label == TRIGGER_TIME and (row == 0).sum() == 1:
            gaps = np.isnan(row)
        if gaps.any():
            raise InputError(
                f"{gaps.sum()} of {row.size} frames have no inversion time in {label}: "
                f"{_listed(row)}; {_REMEDY}"
            )
        prepared = row[np.isfinite(row)] if scheme in {Scheme.SASHA, Scheme.IR} else row
        if prepared.max(initial=0) > _LONGEST_MS[scheme] or (
            # A trigger time may count from the R wave rather than from the pulse.
            label == TRIGGER_TIME and scheme in {Scheme.MOLLI, Scheme.SHMOLLI} and row.min() > 400
        ):
            raise InputError(
                f"the times from {label} are implausible for {scheme}: {_listed(row)}; "
                f"check --scheme, or {_REMEDY}"
            )
        if np.unique(row).size < (2 if scheme is Scheme.SASHA else MIN_FRAMES):
            raise InputError(f"too few different times in {label}: {_listed(row)}; {_REMEDY}")
        if scheme is Scheme.SHMOLLI and row.size != 7:
            raise InputError(
                f"ShMOLLI has 7 frames, but this series has {row.size}; "
                "give the whole series, or choose another --scheme"
            )
    return times


def _is_typical(times_ms: NDArray[np.float64]) -> bool:
    known = times_ms[np.isfinite(times_ms) & (times_ms > 0)]
    return bool(known.size and _TYPICAL_MS[0] <= np.median(known) <= _TYPICAL_MS[1])


def _listed(times_ms: NDArray[np.float64]) -> str:
    words = ["none" if np.isnan(time) else f"{time:g}" for time in times_ms[:16]]
    return ", ".join(words + ["..."] * (times_ms.size > 16)) + " ms"
