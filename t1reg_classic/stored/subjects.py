"""From a stored result to what figures and DICOM show of it, and to its source."""

from dataclasses import replace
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
    if (
        first
        and first.name == CORRECTED
        and first.parent != result.folder.absolute()
        and is_result(first.parent)
    ):
        return source_of(open_result(first.parent), source)  # a refit has its first result's
    places = [Path(source)] if source else list(first.parents)[:_FOLDERS_UP] if first else []
    stored = result.corrected
    # The digest of 0.1.0 covers the mask too, which is not at hand.
    unverifiable = result.meta.settings.mask and not result.meta.input_digest
    for place in filter(Path.exists, places):
        # The times and the scheme may have been given by hand.
        for given in ({}, {"times_ms": stored.times_ms, "scheme": stored.scheme}):
            try:
                for found in io.scan(place, **given).found:
                    if found.geometry and found.geometry.matches(result.geometry):
                        series = found.load()
                        if made_from(result, series) or (
                            unverifiable and found.name == result.name
                        ):
                            return found, series
            except InputError:
                continue
    where = f"under {source}" if source else f"where {KEY} lists it"
    raise InputError(
        f"{result.folder}: its source series is not {where}; give its folder as `source=`"
    )
