"""Deciding whether a stack of frames is a T1 series, with which times and which scheme."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ...errors import InputError
from ...geometry import Geometry
from ...scheme import Scheme
from ...series import Source, check_size
from ..formats.frames import TRIGGER_TIME, Frame
from . import polarity, schemes, timing
from .found import Found
from .grouping import Group, scanner_order, stack_geometry
from .loading import load, read_values

CINE = "a cine or another series with no preparation pulse"
SINGLE_FRAME = "only one frame per slice, where a T1 series has several inversion times"
_ONE_ACQUISITION_S = 120


@dataclass(frozen=True)
class Overrides:
    times_ms: NDArray[np.float64] | None = None
    scheme: Scheme | None = None


@dataclass(frozen=True)
class Candidate:
    """A series, and the reason to think that it is not T1 mapping, if there is one."""

    found: Found
    doubt: str | None


def digest(key: str) -> str:
    return hashlib.sha256(key.encode(errors="backslashreplace")).hexdigest()[:10]


def name_of(group: Group) -> str:
    """Descriptions and file names can hold a patient's name, so only a digest of them is used."""
    first = group.first
    number = f"{abs(group.numbers[0]):03d}-" if group.numbers else ""
    return f"series-{number}{digest(f'{first.series} {first.part} {first.protocol.moco}')}"


def candidates(group: Group, overrides: Overrides, alone: bool) -> Iterator[Candidate]:
    """One candidate for the group, or one for each slice if no single grid holds them.

    Args:
        alone: Whether the input is small, so that pixels may be read to settle a doubt.
    """
    name, count = name_of(group), len(group.slices)
    given = overrides.times_ms
    if given is not None and given.ndim == 2 and len(given) == count:
        starts = [(*scanner_order(row[0]), index) for index, row in enumerate(group.slices)]
        given = given[[sorted(starts).index(start) for start in starts]]
    if geometry := stack_geometry(group.slices):
        yield _judge(group, geometry, name, replace(overrides, times_ms=given), alone)
        return
    for index in range(count):
        single = group.only(index)
        own = (
            given[index] if given is not None and given.ndim == 2 and len(given) == count else given
        )
        first = single.first
        affine = np.reshape((*first.grid.affine, 0, 0, 0, 1), (4, 4))
        affine[:3, 3] += first.slice * affine[:3, 2]
        plane = Geometry((*first.grid.shape[:2], 1), affine)
        yield _judge(single, plane, f"{name}-slice{index}", replace(overrides, times_ms=own), alone)


def _judge(
    group: Group, geometry: Geometry, name: str, overrides: Overrides, alone: bool
) -> Candidate:
    counts = [len(row) for row in group.slices]
    full = [row for row in group.slices if len(row) == max(counts)]
    sources = timing.candidates(full)
    label = timing.choose(sources)
    is_cine = label == TRIGGER_TIME and not _is_prepared(group, sources, alone)
    doubt = CINE if is_cine else _doubt(group, sources.get(label or ""), label)
    found = Found(
        name,
        Source(_files(group), "none", "there are no times", _notes(group)),
        geometry=geometry,
        n_frames=max(counts),
        numbers=group.numbers,
        study=digest(group.first.study),
        acquired_s=group.clock_s,
        dicom_frames=tuple(map(tuple, group.slices)) if group.first.dicom else (),
        loader=partial(load, group),
    )
    if group.problem:
        return Candidate(replace(found, problem=group.problem), doubt)
    try:
        check_size((*geometry.shape, max(counts)))
        if len(full) < len(counts):
            raise InputError(
                f"its slices have unequal numbers of frames ({', '.join(map(str, counts[:20]))}), "
                "so some are missing; export or copy the whole series again"
            )
        times, times_from = (None, "none") if is_cine or not label else (sources[label], label)
        if overrides.times_ms is not None:
            times, times_from = _given(overrides.times_ms, counts), timing.GIVEN
        found = _with_times(found, group, times, times_from, overrides.scheme)
    except InputError as error:
        where = group.first.path if len(group.files) == 1 else f"{group.first.path} and its series"
        found = replace(found, problem=f"{where}: {error}")
    return Candidate(found, doubt)


def _with_times(
    found: Found, group: Group, times: NDArray[np.float64] | None, label: str, scheme: Scheme | None
) -> Found:
    protocol, reason = group.protocol, "--scheme"
    if scheme is None and protocol.scheme == Scheme.NONE and label != timing.GIVEN:
        scheme, reason = Scheme.NONE, "the sidecar's Scheme"
    if times is None:
        if scheme not in {None, Scheme.NONE}:
            raise InputError(
                f"it has no inversion times, which {scheme} needs; give them with --times"
            )
        return found
    if scheme is Scheme.NONE:
        if not ((times >= 0).all() and timing.varies(times)):
            times, label = None, "none"
    else:
        timing.check_source(times, label)
        if scheme is None:
            if protocol.scheme == Scheme.NONE:
                protocol = protocol._replace(scheme=None)
            separate = group.separate and _span_s(group.slices[0]) > _ONE_ACQUISITION_S
            scheme, reason = schemes.detect(protocol, times, label, separate)
            if scheme is Scheme.MOLLI:
                _check_one_acquisition(group, times)
        stated = label == timing.GIVEN or protocol.scheme is not None
        times = timing.settle(times, label, scheme, stated)
    source = replace(found.source, times_from=label, scheme_from=reason)
    return replace(found, source=source, times_ms=times, scheme=scheme)


def _given(times: NDArray[np.float64], counts: list[int]) -> NDArray[np.float64]:
    shape = (len(counts), counts[0])
    if times.shape not in {shape, shape[1:], (1, shape[1])}:
        raise InputError(
            f"{shape[1]} frames in {shape[0]} slice(s) need {shape[1]} times, or one such row per "
            f"slice, but --times has {' rows of '.join(map(str, times.shape))}"
        )
    if np.isnan(times).any():
        raise InputError("--times holds a value that is not a number")
    return np.broadcast_to(times, shape).copy()


def _span_s(frames: Sequence[Frame]) -> float:
    """The time from the first frame to the last, also across midnight; 0 if it is unknown."""
    clocks = [frame.clock_s for frame in frames if frame.clock_s is not None]
    span_s = max(clocks, default=0) - min(clocks, default=0)
    return min(span_s, 86_400 - span_s)


def _check_one_acquisition(group: Group, times: NDArray[np.float64]) -> None:
    for frames, row in zip(group.slices, times, strict=True):
        if _span_s(frames) > _ONE_ACQUISITION_S or 2 * np.unique(row).size <= row.size:
            raise InputError(
                "its times repeat or its frames lie minutes apart, so it may be two acquisitions; "
                "read each from a folder of its own, or fit them together with --scheme molli"
            )


def _is_prepared(group: Group, sources: dict[str, NDArray[np.float64]], alone: bool) -> bool:
    """Whether trigger times count from a preparation pulse, by the header or else by the signal."""
    protocol = group.protocol
    if protocol.prepared or len(sources) > 1 or schemes.is_named_t1(protocol):
        return True
    times = sources[TRIGGER_TIME][0]
    like_cine = schemes.is_continuous(times) and times.max() < 1500
    if schemes.has_word(protocol, r"cine|flow") or (like_cine and not alone):
        return False
    try:
        middle = group.slices[len(group.slices) // 2]
        check_size((*group.first.grid.shape[:2], 1, len(middle)))
        return polarity.shows_inversion(read_values([middle]))
    except InputError:
        return False


def _doubt(group: Group, times: NDArray[np.float64] | None, label: str | None) -> str | None:
    protocol, first = group.protocol, group.first
    if max(map(len, group.slices)) == 1 and not group.problem:
        return SINGLE_FRAME
    if first.stray:
        return "it has no sidecar"
    if schemes.has_word(protocol, r"scout|survey|locali[sz]er") or (
        times is not None
        and schemes.is_continuous(times[0])
        and times.min() > 0
        and times.max() < 1000
        and not (protocol.scheme or schemes.has_word(protocol, "sasha|smart"))
    ):
        return "a scout"
    if schemes.is_named_t1(protocol) or not (first.dicom or protocol.sequence or first.number):
        return None
    if times is None or label is None:
        return "it has no inversion times"
    try:
        timing.check_source(times[:1], label)
    except InputError:
        return f"its {label} is not that of T1 mapping"
    return (
        f"its {label} is not that of T1 mapping"
        if label == TRIGGER_TIME and times.max() > 20_000
        else None
    )


def _files(group: Group) -> tuple[Path, ...]:
    companions = [frame for rows in group.companions.values() for row in rows for frame in row]
    frames = [*group.frames, *companions]
    return tuple(
        dict.fromkeys([*(f.path for f in frames), *(f.sidecar for f in frames if f.sidecar)])
    )


def _notes(group: Group) -> tuple[str, ...]:
    notes = []
    if group.protocol.moco or schemes.has_word(group.protocol, r"\bmoco\b"):
        notes.append(
            "these frames are the scanner's motion-corrected (MOCO) copy, not the raw ones"
        )
    if group.has_gap:
        notes.append("the instance numbers have a gap, so a frame may be missing")
    if group.separate:
        notes.append(f"joined from {len(group.slices[0])} series with one inversion time each")
    return tuple(notes)
