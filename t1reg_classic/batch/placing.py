"""Placing a manifest's masks, points, levels and decisions on the results that they are for."""

import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from .. import decisions
from ..contours import as_points
from ..errors import InputError
from ..heart.outline import place
from ..io.formats.masks import read_masks
from ..io.results import is_result
from .choosing import Slice, slices_of
from .manifest import Entry, Plan
from .measuring import loaded
from .pools import Failure
from .rows import Drawn, Examination, Member

_NO_REASON = "no reason was given"


@dataclass(frozen=True)
class Listing:
    """An examination with its rows of the manifest, and the series that their paths hold."""

    examination: Examination
    plan: Plan
    members: tuple[Member, ...]


def place_plan(out: Path, listing: Listing) -> tuple[Examination, list[str]]:
    """Store the decisions. Returns the examination as drawn, and the faults for the terminal."""
    examination, plan, members = listing.examination, listing.plan, listing.members
    names = {member.result for member in members}
    scans = {name: loaded(out, name) for name in examination.results if is_result(out / name)}
    problems, messages = {}, []

    def refuse(error: InputError, entry: Entry) -> None:
        failure = Failure.of(error, out)
        messages.append(f"the manifest, line {entry.line}: {failure.message}")
        reason = f"the manifest, line {entry.line}: {failure.reason}"
        problems.update({own.result: reason for own in members if entry.origin in own.origins})

    if plan.draws:
        drawn = {(d.result, d.slice_index): d for d in examination.drawn if d.result not in names}
        examination = replace(examination, drawn=(), inherited=())
        slices = slices_of(examination, list(scans.values())) if plan.entries else []
        for entry in plan.entries:
            try:
                for own in _drawn(entry, members, slices) if entry.is_drawn else ():
                    if drawn.setdefault((own.result, own.slice_index), own) != own:
                        raise InputError("its slice has another mask, level or partner; keep one")
            except InputError as error:
                refuse(error, entry)
        examination = replace(examination, drawn=tuple(drawn.values()))
    if plan.decides:
        slices, decided = slices_of(examination, list(scans.values())), defaultdict(list)
        for entry in plan.entries:
            try:
                for name, decision in _decided(entry, members, slices):
                    decided[name].append(decision)
            except InputError as error:
                refuse(error, entry)
        for name in names.intersection(scans).difference(problems):
            try:
                decisions.declare(scans[name].automatic, decided[name])
            except InputError as error:
                messages.append(f"the manifest, line {plan.line}: {error}")
                problems[name] = f"the manifest, line {plan.line}: {Failure.of(error, out).reason}"
    return replace(examination, problems=problems), messages


def _drawn(entry: Entry, members: Sequence[Member], slices: Sequence[Slice]) -> Iterator[Drawn]:
    target, outline = _target(entry, members, slices), entry.outline
    result = target.result
    posts = tuple(m.result for m in _named(entry.post_series, members)) if entry.post_series else ()
    # Without a level, points would need a heart that was found.
    asked = replace(outline, level=outline.level or ("mid" if outline.rv_anterior else None))
    motion = None if outline.frame is None else result.motion
    for placed in place(asked, result.geometry, result.hearts, motion):
        labels = np.ascontiguousarray(placed.labels, "<i4").tobytes()
        points = (
            as_points(placed.points) if outline.rv_anterior and placed.points is not None else None
        )
        yield Drawn(
            target.name,
            placed.slice_index,
            None if outline.mask is None else zlib.compress(labels),
            (points[0], points[1]) if points else None,
            outline.level,
            posts,
        )


def _decided(
    entry: Entry, members: Sequence[Member], slices: Sequence[Slice]
) -> Iterator[tuple[str, decisions.Decision]]:
    """A row that names or draws on no series decides on all those of its path."""
    reason, index = entry.reason or _NO_REASON, entry.outline.slice_index
    names = {member.result for member in _own(entry, members)}
    if entry.is_drawn or entry.frames:
        names = {_target(entry, members, slices).name}
        yield from ((min(names), decisions.ExcludeFrame(frame, reason)) for frame in entry.frames)
    meant = [one for one in slices if one.name in names and index in (None, one.index)]
    if index is not None and not meant:
        raise InputError(f"its series has no slice {index}")
    for one in meant:
        if entry.decision == "accept":
            yield one.name, decisions.Accept(one.index)
        if entry.decision == "reject":
            yield one.name, decisions.Reject(reason, one.index)
        if entry.comment:
            yield one.name, decisions.Comment(entry.comment, one.index)
    for number in entry.segments:
        level = "basal" if number <= 6 else "mid" if number <= 12 else "apical"
        if not (holders := [one for one in meant if one.level == level]):
            raise InputError(f"none of its slices is {level}, as segment {number} is")
        yield from ((s.name, decisions.ExcludeSegment(number, reason, s.index)) for s in holders)


def _target(entry: Entry, members: Sequence[Member], slices: Sequence[Slice]) -> Slice:
    """A slice of the series that a row is about: the one named, or the native one that it fits."""
    own = {member.result for member in _own(entry, members)}
    series = {one.name: one for one in slices if one.name in own}
    fitting, errors = [], []
    for one in series.values():
        try:
            if entry.outline.mask is not None:
                read_masks(str(entry.outline.mask), one.result.geometry)
            fitting.append(one)
        except InputError as error:
            errors.append(error)
    if not fitting:
        raise errors[0] if errors else InputError("its series has no result")
    fitting = [one for one in fitting if one.contrast != "post"] or fitting
    if len(fitting) > 1:
        names = " and ".join(one.name for one in fitting)
        raise InputError(f"it fits {names}; name its own in the column `series`")
    if not (entry.series or fitting[0].contrast == "native") and len(series) < len(own):
        raise InputError(
            "it may belong to a series of this study that failed; "
            "mend that one, or name its own in the column `series`"
        )
    return fitting[0]


def _own(entry: Entry, members: Sequence[Member]) -> list[Member]:
    own = [member for member in members if entry.origin in member.origins]
    return _named(entry.series, own) if entry.series else own


def _named(word: str, members: Sequence[Member]) -> list[Member]:
    word = word.lower().removesuffix(".0")  # pandas writes a column with gaps as floats
    named = [member for member in members if member.result == word] or [
        member
        for member in members
        if member.result.startswith(f"{word}-") or (word.isdecimal() and int(word) == member.number)
    ]
    if not named:
        raise InputError("the study has no T1 series with that name or number; see summary.csv")
    return named
