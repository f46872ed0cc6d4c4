"""The table of acquisition schemes, and the check that times suit one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cache
from typing import Any

import numpy as np

from . import timing
from .errors import InputError
from .timing import Times


@dataclass(frozen=True)
class Facts:
    """All that the package knows of a scheme.

    Attributes:
        title: Its name in reports and messages.
        names: Patterns that name it in a header, in lower case with spaces for punctuation.
        inverted: Whether the signal starts negative, so that magnitudes have lost their sign.
        look_locker: Whether the readouts speed up the recovery, so that T1 = T1* (B/A - 1).
        fit: A fit of its own, or its "module:function", in place of the three-parameter curve.
        longest_ms: A prepared frame's time cannot be longer.
        unprepared: Whether it may have frames with no preparation pulse.
        recognise: Describes one slice's times if they are typical of this scheme alone.
        refuse: Says why one slice's times cannot be this scheme's.
    """

    title: str
    names: tuple[str, ...] = ()
    inverted: bool = True
    look_locker: bool = False
    fit: Callable[..., Any] | str | None = None
    longest_ms: float = 20_000
    unprepared: bool = False
    recognise: Callable[[Times], str | None] | None = None
    refuse: Callable[[Times], str | None] | None = None
    citation: str = ""


SCHEMES = {
    "molli": Facts(
        "MOLLI",
        (r"(?<!sh)(?<!\bsh )molli", r"look ?locker"),
        look_locker=True,
        recognise=timing.like_molli,
        citation="The MOLLI fit: Messroghli et al. 2004, doi:10.1002/mrm.20110.",
    ),
    "shmolli": Facts(
        "ShMOLLI",
        (r"shmolli|\bsh molli",),
        look_locker=True,
        fit="t1reg_classic.fitting.shmolli:fit_shmolli",
        recognise=timing.like_shmolli,
        refuse=timing.unlike_shmolli,
        citation="The ShMOLLI fit: Piechnik et al. 2010, doi:10.1186/1532-429X-12-69.",
    ),
    "sasha": Facts(
        "SASHA",
        ("sasha", r"smart ?1|saturation recovery"),
        inverted=False,
        unprepared=True,
        recognise=timing.like_sasha,
        citation="The SASHA fit: Chow et al. 2014, doi:10.1002/mrm.24878.",
    ),
    "ir": Facts(
        "Inversion recovery",
        (r"(?<![a-z])stone(?![a-z])", r"(?<![a-z])irt1|^ir$|^inversion recovery$"),
        longest_ms=100_000,
        unprepared=True,
    ),
    "none": Facts("None", inverted=False),
}


class Scheme(StrEnum):
    """How the frames were prepared, which decides the fit. STONE is `IR`; `NONE` has no fit.

    `Scheme(name)` takes any name in `SCHEMES`. Those that code mentions are also constants.
    """

    MOLLI = "molli"
    SHMOLLI = "shmolli"
    SASHA = "sasha"
    IR = "ir"
    NONE = "none"

    @property
    def facts(self) -> Facts:
        return SCHEMES[self.value]

    @classmethod
    def _missing_(cls, value: object) -> Scheme:
        if not isinstance(value, str) or value not in SCHEMES:
            raise InputError(f"unknown scheme {value!r}; choose one of {', '.join(SCHEMES)}")
        return _member(value)


@cache
def _member(name: str) -> Scheme:
    member = str.__new__(Scheme, name)
    member._name_, member._value_ = name.upper(), name
    return member


GIVE_TIMES = "give each frame's time in milliseconds with `times_ms=`"
_MEDIAN_TIME_MS = (20, 20_000)
_LEAST_SPREAD_MS = 50
JITTER_MS = 200  # the delays of frames in one cardiac phase differ by less


def check_times(
    times_ms: Times,
    scheme: Scheme,
    *,
    signed: bool = False,
    parameters: int = 3,
    exclude: Sequence[int] = (),
) -> None:
    """Refuse (slices, frames) times that cannot give T1; `inf` marks an unprepared frame.

    Args:
        signed: Whether the frames carry their polarity.
        parameters: How many the fit has.
        exclude: Frames that the fit leaves out.
    """
    facts = scheme.facts
    for row in times_ms:
        kept = np.delete(row, exclude)
        remedy = "leave out fewer frames" if len(exclude) else "give the whole series"
        if kept.size <= parameters:
            raise InputError(
                f"too few frames: a {parameters}-parameter fit needs at least {parameters + 1} "
                f"frames, not {kept.size}; {remedy}"
            )
        check_plausible(kept)
        distinct = np.unique(kept)
        # Any signs fit three magnitudes exactly, so restoring polarity takes one time more.
        needed = parameters + (facts.inverted and not signed)
        if distinct.size < needed:
            raise InputError(
                f"the fit needs {needed} different times, but has only "
                f"{timing.listed(distinct)}; {remedy}"
            )
        if kept[np.isfinite(kept)].max() > facts.longest_ms:
            raise InputError(
                f"the times {timing.listed(row)} are implausible for {facts.title}; "
                f"choose another `scheme=`, or {GIVE_TIMES}"
            )
        if facts.refuse and (cause := facts.refuse(row)):
            raise InputError(f"{cause}; give the whole series, or choose another `scheme=`")


def check_plausible(times: Times) -> None:
    """Refuse one slice's times if no scheme could have them. NaN marks an absent one."""
    distinct, listed = np.unique(np.nan_to_num(times, posinf=np.inf)), timing.listed(times)
    known = distinct[np.isfinite(distinct) & (distinct > 0)]
    median = known[(known.size - 1) // 2] if known.size else 0
    if distinct.size == 1:
        cause = (
            f"all {times.size} frames have the same inversion time, {distinct[0]:g} ms "
            "(a converter may keep only the first)"
        )
    elif distinct[0] < 0:
        cause = f"the times {listed} are implausible"
    elif median < _MEDIAN_TIME_MS[0]:
        cause = f"the times {listed} look like seconds, which is the wrong unit"
    elif median > _MEDIAN_TIME_MS[1]:
        cause = (
            f"the times {listed} are too long, so implausible or in the wrong unit "
            "(a sidecar takes seconds)"
        )
    elif np.ptp(distinct) < np.clip(distinct[0], _LEAST_SPREAD_MS, JITTER_MS):
        cause = f"the times {listed} hardly vary, and are too close to show a recovery"
    else:
        return
    raise InputError(f"{cause}; {GIVE_TIMES}")
