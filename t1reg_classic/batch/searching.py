"""The task that finds a study's series, and gives a row to whatever else may be a patient."""

import hashlib
import os
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from numpy.typing import ArrayLike

from ..io import Found, Reason, Scan
from ..io.discovery.search import nothing_found, scan_parts
from ..io.formats.images import is_image
from ..io.formats.sidecar import sidecar_path
from ..pipeline import Options
from ..scheme import Scheme
from .pools import Failure
from .rows import Member, SeriesRow
from .store import digest
from .studies import Study
from .visits import visits_of

_FAILS = {Reason.BROKEN_LINK, Reason.UNREADABLE}


@dataclass(frozen=True)
class Job:
    """What all series of a run share. `key` is a digest of all of it that decides a result."""

    out: Path
    options: Options
    times_ms: ArrayLike | None
    scheme: Scheme | str | None
    overwrite: bool
    key: str


@dataclass(frozen=True, eq=False)
class Located:
    """A series, or else a row that says why there is none, with its first file.

    Attributes:
        message: What the terminal should show.
    """

    row: SeriesRow
    member: Member
    source: Path | None
    n_files: int = 0
    found: Found | None = None
    message: str = ""


def search(job: Job, doubtful: bool, study: Study) -> list[Located]:
    """`doubtful` is as for `scan_parts`."""
    plan = study.plan
    if plan and not plan.paths:
        return [placeholder(job, study, None, Failure(plan.problems[0], plan.problems[0]))]
    parts = [part for part in study.paths if os.path.lexists(part)]
    scan = scan_parts(parts, job.times_ms, job.scheme, doubtful, plan.masks if plan else ())
    visits = visits_of(scan.found)
    located = [_locate(job, study, found, visits[found]) for found in scan.found]
    if plan is None:
        return [*located, *_passed_over(job, study, scan)]
    for origin, path in enumerate(plan.paths):
        if not any(origin in one.member.origins for one in located):
            skipped = [part for part in scan.skipped if part.files[0].is_relative_to(path)]
            missing = f"{path}: no such file or folder"
            cause = nothing_found(path, skipped) if os.path.lexists(path) else missing
            located.append(placeholder(job, study, path, Failure.saying(cause, job.out)))
    return located


def placeholder(
    job: Job,
    study: Study,
    path: Path | None,
    failure: Failure,
    status: Literal["failed", "skipped"] = "failed",
) -> Located:
    """The row of a study, or of one of its paths, that has no series."""
    plan = study.plan
    listed = plan and (plan.label or (path is None and plan.line))
    place = digest(path and place_of(path, job.out), listed)
    name, content = (
        f"study-{place[:10]}",
        digest(path and os.fsencode(path.name), listed, failure.reason),
    )
    row = SeriesRow(name, status, failure.reason, found_as=name, content=content, place=place)
    origins = (plan.paths.index(path),) if plan and path in plan.paths else ()
    message = failure.message if status == "failed" else ""
    return Located(row, Member(name, content, place, origins), path, message=message)


def place_of(path: Path, out: Path) -> str:
    """Stays the same when a project is moved as a whole."""
    with suppress(ValueError):  # on another drive
        path = Path(os.path.relpath(path, out))
    return hashlib.sha256(os.fsencode(path.as_posix())).hexdigest()[:32]


def _locate(job: Job, study: Study, found: Found, visit: str) -> Located:
    files, acquisition = found.source.files, found.source.acquisition
    # A detached header does not tell us its data file, so any change in the study counts.
    detached = any(file.suffix.lower() in {".mhd", ".nhdr"} for file in files)
    grid = found.geometry and found.geometry.affine.round(2)
    content = digest(sorted(map(_bytes_of, files)), grid, detached and study.stamp)
    number = found.numbers[0] if found.numbers else None
    paths = study.plan.paths if study.plan else ()
    member = Member(
        found.name,
        content,
        visit,
        tuple(index for index, path in enumerate(paths) if files[0].is_relative_to(path)),
        number,
        acquisition.examination,
        is_dicom=bool(found.dicom_frames),
        is_series=found.geometry is not None,
    )
    place = place_of(files[0], job.out)
    row = SeriesRow(
        found.name, series_number=number, found_as=found.name, content=content, place=place
    )
    return Located(row, member, files[0], len(files), found)


def _bytes_of(file: Path) -> str:
    with suppress(OSError), file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
    return ""


def _passed_over(job: Job, study: Study, scan: Scan) -> Iterator[Located]:
    """A row for each archive or broken link, and for each examination with no T1 series."""
    have, others = {found.study for found in scan.found}, defaultdict(list)
    for part in scan.skipped:
        first = part.files[0]
        if is_image(first) and not (part.name or sidecar_path(first).exists()):
            continue  # a mask
        if part.reason in {*_FAILS, Reason.ARCHIVE} or (
            part.reason is Reason.NO_SIDECAR and part.name
        ):
            status: Literal["failed", "skipped"] = "failed" if part.reason in _FAILS else "skipped"
            for file in part.files[:1] if part.name else part.files:
                failure = Failure(f"{file}: {part.reason}", str(part.reason))
                yield placeholder(job, study, file, failure, status)
        elif part.study not in have and (part.study or (part.reason.may_hide_scans and not have)):
            others[part.study].append(part)
    for parts in others.values():
        cause = "; ".join(dict.fromkeys(str(part.reason) for part in parts))
        failure = Failure("", f"no T1 series in this study. Skipped: {cause}")
        yield placeholder(job, study, parts[0].files[0], failure, "skipped")
