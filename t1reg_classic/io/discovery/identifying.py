"""Deciding whether a stack of frames is a T1 series, with which times and which scheme."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from ... import timing
from ...acquisition import Acquisition
from ...errors import InputError
from ...geometry import Geometry
from ...scheme import GIVE_TIMES, JITTER_MS, Scheme, check_plausible
from ...series import Source, check_size
from ...timing import Times
from ..formats.frames import TRIGGER_TIME, Protocol
from ..reasons import Reason
from . import polarity, scale, schemes, times
from .examinations import examination_of
from .found import Found, digest
from .group import Group, elapsed_s, scanner_order
from .grouping import stack_geometry
from .loading import load, load_scanner_t1, read_values
from .relatives import is_corrected

_ONE_SCAN_S = 120
_OTHER_NAMES = r"\b(dwi|dti|diff\w*|p?c?asl|fair|bold|fmri)\b|\bep2d (pc|p)?asl"
_UNTIMED_NAMES = r"\bt2|perf|cine|flow|dyn|\bb[01] ?map|field ?map"


@dataclass(frozen=True)
class Overrides:
    """What the user gave, in place of what the headers say."""

    times_ms: Times | None = None
    scheme: Scheme | None = None


@dataclass(frozen=True)
class Candidate:
    """A series, and the reason to think that it is not T1 mapping, if there is one.

    `stack` is the name of the whole series, where `found` is one of its slices.
    """

    found: Found
    doubt: Reason | None
    stack: str = ""


def candidates(group: Group, overrides: Overrides, alone: bool) -> Iterator[Candidate]:
    """One candidate for the group, or one for each slice if no single grid holds them.

    Args:
        alone: Whether the input is small, so that pixels may be read to settle a doubt.
    """
    name, count, given = _name(group), len(group.slices), overrides.times_ms
    per_slice = given is not None and given.ndim == 2 and len(given) == count
    if given is not None and per_slice:
        starts = [(*scanner_order(row[0]), index) for index, row in enumerate(group.slices)]
        given = given[[sorted(starts).index(start) for start in starts]]
    if geometry := stack_geometry(group.slices):
        found, doubt = _identify(group, geometry, name, replace(overrides, times_ms=given), alone)
        yield Candidate(found, doubt, name)
        return
    for index in range(count):
        single = group.only(index)
        own = replace(
            overrides, times_ms=given[index] if given is not None and per_slice else given
        )
        affine = np.reshape((*single.first.grid.affine, 0, 0, 0, 1), (4, 4))
        affine[:3, 3] += single.first.slice * affine[:3, 2]
        plane = Geometry((*single.first.grid.shape[:2], 1), affine)
        yield Candidate(*_identify(single, plane, f"{name}-slice{index}", own, alone), name)


def is_other_sequence(protocol: Protocol) -> bool:
    return (protocol.other or protocol.has_word(_OTHER_NAMES)) and not schemes.is_named_t1(protocol)


def _name(group: Group) -> str:
    """Descriptions and file names can hold a patient's name, so only a digest of them is used."""
    first = group.first
    number = f"{abs(group.numbers[0]):03d}-" if group.numbers else ""
    return f"series-{number}{digest(f'{first.series} {first.part} {first.protocol.moco}')}"


def _identify(
    group: Group, geometry: Geometry, name: str, overrides: Overrides, alone: bool
) -> tuple[Found, Reason | None]:
    counts = [len(row) for row in group.slices]
    full = [row for row in group.slices if len(row) == max(counts)]
    sources = times.candidates(full)
    label = times.choose(sources)
    is_cine = label == TRIGGER_TIME and not _is_prepared(group, sources, alone)
    times_ms = sources[label] if label else None
    doubt = Reason.CINE if is_cine else _doubt(group, times_ms, label)
    found = Found(
        name,
        Source(_files(group), "none", "there are no times", _notes(group), _acquisition(group)),
        geometry=geometry,
        n_frames=max(counts),
        numbers=group.numbers,
        study=group.study,
        acquired_s=group.clock_s,
        dicom_frames=tuple(map(tuple, group.slices)) if group.first.dicom else (),
        loader=partial(load, group),
        map_loader=partial(load_scanner_t1, group) if group.maps else None,
    )
    is_vouched = group.may_be_one and (overrides.times_ms is not None or overrides.scheme)
    if group.problem and not is_vouched:
        return replace(found, problem=group.problem), doubt
    try:
        check_size((*geometry.shape, max(counts)))
        if len(full) < len(counts):
            raise InputError(
                f"its slices have unequal numbers of frames ({', '.join(map(str, counts[:20]))}), "
                "so some are missing; export or copy the whole series again"
            )
        if overrides.times_ms is not None:
            times_ms, label = _given(overrides.times_ms, counts, group.protocol), times.GIVEN
        elif is_cine:
            times_ms, label = None, None
        return _with_times(found, group, times_ms, label or "none", overrides.scheme), doubt
    except InputError as error:
        where = group.first.path if len(group.files) == 1 else f"{group.first.path} and its series"
        return replace(found, problem=f"{where}: {error}"), doubt


def _with_times(
    found: Found, group: Group, times_ms: Times | None, label: str, scheme: Scheme | None
) -> Found:
    protocol, reason = group.protocol, times.GIVEN
    if protocol.scheme == Scheme.NONE:
        if scheme is None and label != times.GIVEN:
            scheme, reason = Scheme.NONE, "the sidecar's Scheme"
        protocol = protocol._replace(scheme=None)
    is_varied = times_ms is not None and times.varies(times_ms)
    if scheme is not Scheme.NONE and not is_varied and label != times.GIVEN:
        _explain_lost_times(protocol)
    if times_ms is None:
        if scheme not in {None, Scheme.NONE}:
            raise InputError(f"it has no inversion times, which {scheme} needs; {GIVE_TIMES}")
        return found
    if scheme is Scheme.NONE:
        if not ((times_ms >= 0).all() and is_varied):
            return replace(found, source=replace(found.source, scheme_from=reason))
    else:
        if times_ms.shape[1] < 3:
            raise InputError(
                f"too few frames: only {times_ms.shape[1]} per slice; give the whole series, or "
                'register it without a fit with `scheme="none"`'
            )
        for row in times_ms:
            check_plausible(row)
        scale.check_comparable(group, t2_allowed=scheme is not None)
        if scheme is None:
            scheme, reason = schemes.detect(protocol, times_ms, label, _is_scan_per_time(group))
        stated = label == times.GIVEN or protocol.scheme is not None
        times_ms = times.settle(times_ms, label, scheme, stated)
    scan = found.source.acquisition
    if scheme.facts.look_locker and scan.heart_rate_bpm is None:
        scan = replace(scan, heart_rate_bpm=timing.heart_rate_bpm(times_ms[0]))
    source = replace(found.source, times_from=label, scheme_from=reason, acquisition=scan)
    return replace(found, source=source, times_ms=times_ms, scheme=scheme)


def _explain_lost_times(protocol: Protocol) -> None:
    if protocol.with_maps:
        raise InputError(
            "dcm2niix put the scanner's maps among its frames (ImageType is MIXED) and kept no "
            f"inversion times; read the DICOM files, or {GIVE_TIMES}"
        )
    is_t1 = schemes.is_named_t1(protocol) or protocol.has_word(r"^(?!.*t2).*t1")
    if protocol.stripped and (is_t1 or not protocol.names):
        raise InputError(
            "its frames have no inversion times of their own, and no private tags, where "
            f"{protocol.vendor.labels('time')[0]} may have held them; an anonymiser removes those "
            f"unless it is told to keep them, so export it again, or {GIVE_TIMES}"
        )


def _given(times_ms: Times, counts: list[int], protocol: Protocol) -> Times:
    shape = (len(counts), counts[0])
    if times_ms.shape not in {shape, shape[1:], (1, shape[1])}:
        aside = ", the scanner's maps aside," * protocol.with_maps
        raise InputError(
            f"{shape[1]} frames in {shape[0]} slice(s){aside} need {shape[1]} times, or one such "
            f"row per slice, but `times_ms=` has {' rows of '.join(map(str, times_ms.shape))}"
        )
    if np.isnan(times_ms).any():
        raise InputError("`times_ms=` holds a value that is not a number")
    return np.broadcast_to(times_ms, shape).copy()


def _is_scan_per_time(group: Group) -> bool:
    seconds = elapsed_s(group.slices[0])
    return group.is_joined and seconds is not None and bool(np.ptp(seconds) > _ONE_SCAN_S)


def _is_prepared(group: Group, sources: dict[str, Times], alone: bool) -> bool:
    """Whether trigger times count from a preparation pulse, by the header or else by the signal."""
    protocol = group.protocol
    if protocol.prepared or len(sources) > 1 or schemes.is_named_t1(protocol):
        return True
    row = sources[TRIGGER_TIME][0]
    like_cine = timing.is_continuous(np.unique(row)) and row.max() < timing.ONE_BEAT_MS
    if protocol.has_word(r"cine|flow") or is_other_sequence(protocol) or (like_cine and not alone):
        return False
    try:
        middle = group.slices[len(group.slices) // 2]
        check_size((*group.first.grid.shape[:2], 1, len(middle)))
        return polarity.shows_inversion(read_values([middle]))
    except InputError:
        return False


def _doubt(group: Group, times_ms: Times | None, label: str | None) -> Reason | None:
    protocol, first = group.protocol, group.first
    if max(map(len, group.slices)) == 1 and not group.problem:
        return Reason.SINGLE_FRAME
    if is_other_sequence(protocol):
        return Reason.OTHER_SEQUENCE
    if first.stray:
        return Reason.NO_SIDECAR
    if _is_scout(group, times_ms, label):
        return Reason.SCOUT
    if protocol.derived and (times_ms is None or not times.varies(times_ms)):
        return Reason.MAP
    if schemes.is_named_t1(protocol):
        return None
    if not (first.dicom or protocol.sequence or first.number):  # a sidecar that a person wrote
        is_other = protocol.has_word(_UNTIMED_NAMES) or not protocol.names
        is_other &= not protocol.has_word("t1")
        return Reason.NO_TIMES if times_ms is None and is_other else None
    if times_ms is None:
        return Reason.NO_TIMES
    try:
        check_plausible(times_ms[0])
    except InputError:
        return Reason.OTHER_TIMES
    distinct = np.unique(times_ms[0]).size
    is_few = distinct < 4 and not (group.problem or timing.like_sasha(times_ms[0]))
    is_labelling = "EP" in protocol.sequence and 2 * distinct <= times_ms.shape[1]
    is_slow = label == TRIGGER_TIME and times_ms.max() > 20_000
    return (
        Reason.OTHER_TIMES
        if is_few or is_labelling or is_slow or not times.varies(times_ms)
        else None
    )


def _is_scout(group: Group, times_ms: Times | None, label: str | None) -> bool:
    """A TI scout samples less than a heartbeat after each pulse, so the signal never recovers."""
    protocol = group.protocol
    if protocol.has_word(r"scout|survey|locali[sz]er"):
        return times_ms is None or not timing.frames_per_inversion(times_ms[0])
    is_map = protocol.scheme or protocol.irt1 or protocol.has_word("molli|sasha|smart|^ir$")
    if _is_scan_per_time(group):
        return False
    if times_ms is None or is_map or (schemes.is_spin_echo(protocol) and label != TRIGGER_TIME):
        return False
    row = times_ms[0]
    is_short = np.ptp(row) > JITTER_MS and row.max() < (
        timing.ONE_BEAT_MS if row.size >= 12 else 1000
    )
    return is_short and timing.is_continuous(row) and (row.min() > 0 or label == TRIGGER_TIME)


def _acquisition(group: Group) -> Acquisition:
    scans = [frame.acquisition for frame in group.frames]
    first = next(scan for scan in scans if scan.acquired_s == group.clock_s)
    rates = [scan.heart_rate_bpm for scan in scans if scan.heart_rate_bpm]
    return replace(
        first,
        examination=examination_of(group),
        numbers=group.numbers,
        heart_rate_bpm=round(float(np.mean(rates)), 1) if rates else None,
        lossy=any(scan.lossy for scan in scans),
    )


def _files(group: Group) -> tuple[Path, ...]:
    companions = [frame for rows in group.companions.values() for row in rows for frame in row]
    frames = [*group.frames, *companions]
    return tuple(
        dict.fromkeys([*(f.path for f in frames), *(s for f in frames for s in f.sidecars)])
    )


def _notes(group: Group) -> tuple[str, ...]:
    notes = []
    if is_corrected(group.protocol):
        notes.append(
            "these frames are the scanner's motion-corrected (MOCO) copy, not the raw ones"
        )
    if group.has_gap:
        notes.append("the instance numbers have a gap, so a frame may be missing")
    if group.is_joined:
        notes.append(f"joined from {len(group.slices[0])} series with one inversion time each")
    elif len({frame.series for frame in group.frames}) > 1 and not group.first.self_contained:
        notes.append(
            "the identifiers change within this scan, so it was joined by its other fields"
        )
    if any(frame.acquisition.lossy for frame in group.frames):
        notes.append("the frames have been through lossy compression")
    return tuple(notes)
