"""The tasks that find a study's series and correct one of them."""

from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from numpy.typing import ArrayLike

from .. import pipeline
from ..errors import InputError
from ..io import Found
from ..io.discovery.judging import digest as opaque
from ..io.discovery.search import nothing_found, scan_parts
from ..io.results import is_result, open_result
from ..scheme import Scheme
from .rows import SeriesRow, finished
from .store import digest, stamp
from .studies import Study


@dataclass(frozen=True)
class Job:
    """What all series of a run share. `key` is a digest of all of it that decides a result."""

    out: Path
    options: pipeline.Options
    times_ms: ArrayLike | None
    scheme: Scheme | str | None
    overwrite: bool
    key: str


class Located(NamedTuple):
    """A row with its first file and its number of files, and its series if it has one."""

    row: SeriesRow
    source: tuple[Path, int]
    found: Found | None = None


def find_series(job: Job, doubtful: bool, study: Study) -> list[Located]:
    """The study's series. A study of a tree that has only other series gets one row to say so."""
    plan = study.plan
    for path in plan.paths if plan else ():
        if not path.exists():
            raise InputError(f"{path}: no such file or folder")
    scan = scan_parts(study.parts, job.times_ms, job.scheme, doubtful, plan.masks if plan else ())
    if plan and not scan.found:
        raise InputError(nothing_found(plan.paths[0], scan.skipped))
    if not scan.found and (near := [part for part in scan.skipped if part.name]):
        reasons = "; ".join(dict.fromkeys(part.reason for part in near))
        row = placeholder(study, f"no T1 series in this study. Skipped: {reasons}")
        count = sum(len(part.files) for part in near)
        return [Located(replace(row, status="skipped"), (near[0].files[0], count))]
    return [_locate(job, study, found) for found in scan.found]


def placeholder(study: Study, reason: str) -> SeriesRow:
    """The row of a study that has no series."""
    name = f"study-{opaque(str(study.parts[0]))}"
    return SeriesRow(name, (study.plan and study.plan.label) or name, reason=reason)


def correct(job: Job, located: Located) -> tuple[SeriesRow, bool]:
    """The finished row, and whether its result was there already."""
    assert located.found
    made = pipeline.process(
        located.found, job.out, job.options, overwrite=job.overwrite, reuse=True
    )
    return finished(located.row, made.result), made.reused


def is_intact(out: Path, row: SeriesRow) -> bool:
    """Whether `out` still holds the whole result that `row` was made from."""
    with suppress(InputError, OSError):
        if is_result(out / row.result):
            result = open_result(out / row.result)
            return result.record.get("fingerprint") == row.fingerprint and result.is_whole()
    return False


def _locate(job: Job, study: Study, found: Found) -> Located:
    found = replace(found, name=found.name + study.suffix)
    files, plan = found.source.files, study.plan
    # A detached header does not tell us its data file, so any change in the study counts.
    detached = any(file.suffix.lower() in {".mhd", ".nhdr"} for file in files)
    paths = plan.paths if plan else ()
    own = opaque(str(paths[0])) if plan and not found.dicom_frames else found.study
    # A folder of image files may hold many patients, unless a manifest or the clock joins them.
    alone = "" if plan else found.name if found.acquired_s is None else found.study
    row = SeriesRow(
        found.name,
        (plan and plan.label) or (own and f"study-{own}{study.suffix}"),
        series_number=found.numbers[0] if found.numbers else None,
        examination=found.study if found.dicom_frames else alone,
        origins=tuple(index for index, path in enumerate(paths) if files[0].is_relative_to(path)),
        acquired_s=found.acquired_s,
        has_grid=found.geometry is not None,
        # A problem may lie in a file that is not among the series' own.
        key=digest(job.key, found.problem, study.stamp if detached else stamp(files)),
    )
    return Located(row, (files[0], len(files)), found)
