"""Telling the scheme from the names, the sequence and the timing."""

import re

import numpy as np
from numpy.typing import NDArray

from ...errors import InputError
from ...scheme import Scheme
from ..formats.frames import TRIGGER_TIME, Protocol

_NAMES = (
    (r"shmolli|\bsh molli", "ShMOLLI", Scheme.SHMOLLI),
    (r"(?<!sh)(?<!\bsh )molli", "MOLLI", Scheme.MOLLI),
    (r"look ?locker", "Look-Locker", Scheme.MOLLI),
    (r"sasha", "SASHA", Scheme.SASHA),
    (r"smart ?1|saturation recovery", "saturation recovery", Scheme.SASHA),
    (r"(?<![a-z])stone(?![a-z])", "STONE", Scheme.IR),
    (r"(?<![a-z])irt1|^ir$|^inversion recovery$", "plain IR", Scheme.IR),
)
_ONE_BEAT_MS = 1500
_CHOOSE = "it changes T1 by 10% or more, so choose with --scheme molli, shmolli, sasha or ir"


def has_word(protocol: Protocol, pattern: str) -> bool:
    return any(re.search(pattern, _plain(text)) for _, text in protocol.names)


def is_named_t1(protocol: Protocol) -> bool:
    """Whether the names alone say that this is T1 mapping."""
    return bool(protocol.scheme or _named(protocol)) or has_word(protocol, r"t1 ?map")


def detect(
    protocol: Protocol, times_ms: NDArray[np.float64], times_from: str, separate: bool
) -> tuple[Scheme, str]:
    """The scheme and the reason for it. `separate` says that each time had its own scan."""
    if protocol.scheme is not None:
        if protocol.scheme not in {*Scheme, "stone"}:
            raise InputError(f"the sidecar's Scheme must be one of {', '.join(Scheme)}")
        return Scheme(protocol.scheme.replace("stone", "ir")), "the sidecar's Scheme"
    named = _named(protocol)
    verdicts = [_from_timing(row, times_from) for row in times_ms]
    timed = verdicts[0] if len({verdict and verdict[0] for verdict in verdicts}) == 1 else None
    if timed and timed[0] in named:
        return timed[0], named[timed[0]]
    if len(named) > 1:
        raise InputError(f"the scheme is unclear: {', but '.join(named.values())}; {_CHOOSE}")
    for scheme, reason in named.items():
        # Plain IR can have any times, so a name that is nothing else outweighs them.
        if timed and not (
            scheme is Scheme.IR and has_word(protocol, r"^(ir|irt1|stone|inversion recovery)$")
        ):
            raise InputError(f"the scheme is unclear: {reason}, but it has {timed[1]}; {_CHOOSE}")
        return scheme, reason
    spin_echo = "SE" in protocol.sequence or has_word(protocol, r"\b(ir ?t?se|t?se ?ir)\b")
    if timed and not spin_echo:
        return timed
    if spin_echo or protocol.sequence == ("IR",):  # GE and Philips leave SE out
        return Scheme.IR, "a spin-echo sequence"
    if separate:
        return Scheme.IR, "a scan of its own for each inversion time"
    raise InputError(f"the scheme cannot be told from the names or the timing; {_CHOOSE}")


def is_continuous(times_ms: NDArray[np.float64]) -> bool:
    """Whether frames follow each other evenly and closely, as in a cine or a Look-Locker."""
    steps = np.diff(np.sort(times_ms))
    return bool(steps.size >= 3 and 0 < steps.max() < min(1.3 * steps.min() + 3, 400))


def trains(times_ms: NDArray[np.float64]) -> tuple[int, ...]:
    """The lengths of two or three trains of frames a heartbeat apart, longest first, if any."""
    times = np.sort(times_ms)
    if times.size < 6 or not 0 < times[0] <= 400 or not times[-1] < 20_000:
        return ()
    for count in (3, 2):
        first, later = times[:count], times[count:]
        spread = first[-1] - first[0]
        # Frames of one beat lie close together, and far from those of the next.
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
            return tuple(int((sizes > train).sum()) for train in range(count))
    return ()


def unprepared(times_ms: NDArray[np.float64]) -> NDArray[np.bool_]:
    """The frames of one slice whose time is absent, 0 or huge, as an unsaturated frame's is."""
    known = np.nan_to_num(times_ms, nan=0.0, posinf=1e9)
    huge = known >= max(4000, min(4 * known[known < known.max()].max(initial=0), 20_000))
    return (known == 0) | huge


def _from_timing(times_ms: NDArray[np.float64], times_from: str) -> tuple[Scheme, str] | None:
    lengths = trains(times_ms)
    if lengths == (5, 1, 1):
        return Scheme.SHMOLLI, "trains of 5, 1 and 1 frames, as in ShMOLLI"
    # Two trains of five are also STONE's, and one long train is also plain IR's.
    if lengths and lengths[1] > 1 and lengths != (5, 5):
        return Scheme.MOLLI, f"trains of {', '.join(map(str, lengths))} frames, as in MOLLI"
    if times_from == TRIGGER_TIME:
        if is_continuous(times_ms):
            return Scheme.MOLLI, "a continuous readout after one pulse, as in Look-Locker"
        return None
    bare = unprepared(times_ms)
    if bare.sum() == 1 and times_ms.size > 3 and times_ms[~bare].max() <= _ONE_BEAT_MS:
        return Scheme.SASHA, "times within one heartbeat and an unprepared frame, as in SASHA"
    return None


def _named(protocol: Protocol) -> dict[Scheme, str]:
    named: dict[Scheme, str] = {}
    for field, text in protocol.names:
        for pattern, word, scheme in _NAMES:
            if re.search(pattern, _plain(text)):
                named.setdefault(scheme, f"{field} names {word}")
    return named


def _plain(text: str) -> str:
    return " ".join(re.findall(r"[a-z0-9]+", text.lower()))
