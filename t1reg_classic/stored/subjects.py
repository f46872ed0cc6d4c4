"""From a stored result to what figures and DICOM show of it, and to its source."""

from contextlib import suppress
from dataclasses import replace
from itertools import product
from pathlib import Path

from .. import batch, io
from ..analysis.contrast import contrast_of
from ..analysis.segments import Table, segments
from ..decisions import Reviewed
from ..errors import InputError
from ..export.subject import Subject
from ..io.results import CORRECTED, Result, is_result, open_result
from ..io.results.database import DATABASE
from ..io.sources import KEY, read_sources
from ..pipeline import made_from
from ..series import Series
from .measuring import Haematocrit, Stored, as_reviewed, ecv, exclusions

# A series for each time may lie in a folder for each time, so the folder above is searched too.
_FOLDERS_UP = 2


def subject_of(
    source: Stored, post: Stored | None = None, haematocrit: Haematocrit | None = None
) -> Subject:
    """A result as reviewed. In a cohort it has the cohort's levels, contrast and ECV."""
    scan = as_reviewed(source)
    subject = _in_cohort(scan) or _alone(scan)
    if post is None and haematocrit is not None:
        raise InputError("`haematocrit=` needs the post-contrast result, `post=`")
    if post is None:
        return subject
    outlines = [part.placed.outline for part in subject.table.slices if part.placed.level]
    per_slice = [own for own in outlines if own.slice_index is not None]
    return replace(subject, ecv=(ecv(source, post, per_slice or None, haematocrit),))


def _alone(scan: Reviewed) -> Subject:
    result, table = scan.result, Table()
    if result.has_maps and any(result.hearts):
        table = segments(result, exclude=exclusions(scan))
    standing = scan.standing
    return Subject(result, table, contrast_of(result), standing.rejected, (), bool(standing.hearts))


def _in_cohort(scan: Reviewed) -> Subject | None:
    out, name = scan.result.folder.parent, scan.result.folder.name
    if not (out / DATABASE).exists():
        return None
    measured = batch.measure(out, batch.examination_of(out, name))
    slices = [part for part in measured.slices if part.name == name]
    if not slices:
        return None
    kept = [part for part in slices if not part.is_rejected]
    return Subject(
        slices[0].result,
        sum((part.table for part in kept), Table()),
        slices[0].contrast,
        scan.standing.rejected,
        tuple(dict.fromkeys(part.ecv for part in kept if part.ecv)),
        bool(scan.standing.hearts),
    )


def source_of(result: Result, source: Path | str | None = None) -> tuple[io.Found, Series]:
    """The series that a result was made from, under `source` or where sources.csv has it."""
    first = read_sources(result.folder.parent).get(result.folder.name)
    is_refit = first and first.name == CORRECTED and is_result(first.parent)
    if first and is_refit and not first.parent.samefile(result.folder):
        return source_of(open_result(first.parent), source)
    places = [Path(source)] if source else list(first.parents)[:_FOLDERS_UP] if first else []
    # The times and the scheme may have been given by hand.
    choices = (None, None), (result.corrected.times_ms, result.corrected.scheme)
    for place, (times_ms, scheme) in product(filter(Path.exists, places), choices):
        with suppress(InputError):
            for found in io.scan(place, times_ms=times_ms, scheme=scheme).found:
                if series := _if_source(found, result):
                    return found, series
    where = f"under {source}" if source else f"where {KEY} lists it"
    raise InputError(
        f"{result.folder}: its source series is not {where}; give its folder as `source=`"
    )


def _if_source(found: io.Found, result: Result) -> Series | None:
    """The same images under another patient's name are not: DICOM would take that name."""
    meta = result.meta
    if found.problem or not (found.geometry and found.geometry.matches(result.geometry)):
        return None
    if meta.acquisition.examination not in {"", found.source.acquisition.examination}:
        return None
    series = found.load()
    if meta.settings.mask and not meta.input_digest:  # 0.1.0's digest needs the mask too
        return series if found.name == result.name else None
    return series if made_from(result, series) else None
