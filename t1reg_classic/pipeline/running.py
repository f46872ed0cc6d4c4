"""Making a result folder, or adding to one what it lacks."""

import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from msgspec import structs

from ..errors import InputError
from ..io import Found
from ..io.results import RECORD, Result, is_result, open_result
from ..io.results import folder as files
from ..io.results.staging import check_replaceable, locked, place, staged, workplace
from ..series import Series
from . import making
from .job import Job, Options, weights_digest
from .reusing import obstacle
from .scanner import scanner_map


@dataclass(frozen=True)
class Outcome:
    """A result, and whether an earlier run had already made it."""

    result: Result
    reused: bool


def process(
    source: Found | Series,
    out: Path | str,
    options: Options | None = None,
    *,
    overwrite: bool = False,
    reuse: bool = False,
    progress: Callable[[int], object] | None = None,
) -> Outcome:
    """Register, fit and measure one series into `out/<name>`, which appears whole or not at all.

    A whole result of the same input and settings is reused, and gains the files that it lacks.
    With `overwrite` the work is always done. Either way, files that the user added or edited are
    kept. Several processes may share `out`.

    Args:
        source: A series, or one that `io.scan` found. With no method, the corrected frames of an
            earlier result keep its motion.
        reuse: Reuse a whole result of the same input and settings even with `overwrite`.
        progress: Called with 1 after each registered slice.
    """
    timings: dict[str, float] = {}
    with making.timed(timings, "read"):
        job = Job.load(source, options or Options())
    folder = Path(out) / job.series.name
    with locked(folder):
        old, why = None, None
        with suppress(InputError):
            old = open_result(folder) if is_result(folder) else None
        if old and (reuse or not overwrite) and not (why := obstacle(old, job)):
            return Outcome(_brought_up_to_date(old, job), reused=True)
        inputs = [*job.series.source.files, *filter(None, [job.options.mask])]
        check_replaceable(folder, overwrite, inputs, why or "exists, and is not a result")
        with staged(folder, lambda file: bool(old and old.wrote(file))) as work:
            work.mkdir()
            files.seal(work, making.make(job, work, timings, progress))
        return Outcome(open_result(folder), reused=False)


def complete(result: Result, *, weights: Path | None = None, store: bool = True) -> Result:
    """Give a result of 0.1.0 its contours, and a verdict by them. Its maps stay as they are.

    Args:
        weights: The contour network's, instead of the shipped ones.
        store: Also add them to its folder, if that can be written.
    """
    if result.meta.heart is not None:
        return result
    if not (store and os.access(result.folder.parent, os.W_OK)):
        return making.judged(result, None, weights)
    with locked(result.folder):
        old = open_result(result.folder)
        if old.meta.heart is not None:  # another run came first
            return old
        return _add(old, making.judged(old, None, weights), None, set(), weights)


def _brought_up_to_date(old: Result, job: Job) -> Result:
    asked = making.wanted(old, job)
    missing = {name for name in asked if not os.path.lexists(old.folder / name)}
    if old.meta.input_digest and not missing:
        return old
    before = old.meta.settings
    settings = structs.replace(
        before,
        dicom=before.dicom or job.settings.dicom,
        report=before.report or job.settings.report,
        mask_sha256=job.settings.mask_sha256,
    )
    meta = structs.replace(
        old.meta,
        settings=settings,
        input_digest=job.input_digest,
        acquisition=job.series.source.acquisition,
    )
    new, weights = Result(old.folder, meta), job.options.contour_weights
    if old.meta.heart is None:
        new = making.judged(new, job.mask, weights)
    if not old.meta.input_digest:  # 0.1.0 drew no contours, and kept no map of the scanner's
        new.holding(scanner_t1_ms=scanner_map(new, job))
        ours = {name for name in (*making.SHOWN, files.SEGMENTS) if old.wrote(old.folder / name)}
        missing |= ours | {files.SCANNER_T1}
    return _add(old, new, job, missing, weights)


def _add(
    old: Result, new: Result, job: Job | None, names: set[str], weights: Path | None
) -> Result:
    """Write the files `names` and the record of `new` into the folder. The record comes last."""
    folder, meta = old.folder, new.meta
    with workplace(folder) as work:
        work.mkdir()
        if old.meta.heart is None:
            (work / files.FIRST_RECORD).write_bytes((folder / RECORD).read_bytes())
            names = names | {n for n in making.measured(new) if not os.path.lexists(folder / n)}
            used = structs.replace(meta.settings, contour_weights_sha256=weights_digest(weights))
            meta = structs.replace(meta, settings=used, sha256=old.digests())
        making.write_extras(work, new, job, names, {})
        place(work, folder, [*files.seal(work, meta), RECORD], old.wrote)
    return open_result(folder)
