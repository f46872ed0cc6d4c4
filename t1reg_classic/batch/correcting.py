"""The tasks that find a study's series and correct one of them."""

import pickle
import zlib
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from numpy.typing import ArrayLike

from .. import pipeline
from ..errors import InputError
from ..io import Found
from ..io.discovery.judging import digest as opaque
from ..io.discovery.search import nothing_found, scan_parts
from ..io.results import Result, is_result, open_result
from ..report.wording import verdicts, worst_slice
from ..scheme import Scheme
from .memo import digest, stamp
from .studies import Study

Row = dict[str, Any]
"""A row of summary.csv. Keys that start with an underscore are for our own use."""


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
    """A series on its way from one task to the next; `packed` is its `Found`, made small."""

    row: Row
    first_file: Path | None = None
    n_files: int = 0
    packed: bytes = b""


def find_series(job: Job, study: Study, doubtful: bool) -> list[Located]:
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
        row = placeholder(study, "skipped", f"no T1 series in this study. Skipped: {reasons}")
        return [Located(row, near[0].files[0], sum(len(part.files) for part in near))]
    return [_locate(job, study, found) for found in scan.found]


def placeholder(study: Study, status: str, reason: str) -> Row:
    """The row of a study that has no series."""
    name = f"study-{opaque(str(study.parts[0]))}"
    label = study.plan.label if study.plan else ""
    return {"result": name, "study": label or name, "status": status, "reason": reason}


def correct(job: Job, packed: bytes) -> tuple[Row, bool]:
    """The result's part of the series' row, and whether the result was there already."""
    found = pickle.loads(zlib.decompress(packed))
    outcome = pipeline.process(found, job.out, job.options, overwrite=job.overwrite, reuse=True)
    return _row_of(outcome.result), outcome.reused


def is_intact(folder: Path, row: Mapping[str, Any]) -> bool:
    """Whether `folder` still holds the whole result that `row` was made from."""
    with suppress(InputError, OSError):
        if is_result(folder):
            result = open_result(folder)
            return result.record.get("fingerprint") == row["_fingerprint"] and result.is_whole()
    return False


def _locate(job: Job, study: Study, found: Found) -> Located:
    found = replace(found, name=found.name + study.suffix)
    files, plan = found.source.files, study.plan
    # A detached header does not tell us its data file, so any change in the study counts.
    detached = any(file.suffix.lower() in {".mhd", ".nhdr"} for file in files)
    paths = plan.paths if plan else ()
    own = opaque(str(paths[0])) if plan and not found.dicom_frames else found.study
    row = {
        "result": found.name,
        "study": (plan and plan.label) or (own and f"study-{own}{study.suffix}"),
        "series_number": found.numbers[0] if found.numbers else None,
        "_key": digest(job.key, found.name, study.stamp if detached else stamp(files)),
        "_exam": _examination(found, in_manifest=plan is not None),
        "_origins": [index for index, path in enumerate(paths) if files[0].is_relative_to(path)],
        "_acquired_s": found.acquired_s,
        "_has_grid": found.geometry is not None,
    }
    if found.problem:  # it may lie in a file that is not among the series' own
        row["_key"] = ""
    return Located(row, files[0], len(files), zlib.compress(pickle.dumps(found), 1))


def _examination(found: Found, in_manifest: bool) -> str:
    """A folder of image files may hold many patients, unless a manifest or the clock joins them."""
    if found.dicom_frames:
        return found.study
    if in_manifest:
        return ""
    return found.name if found.acquired_s is None else found.study


def _row_of(result: Result) -> Row:
    record = result.record
    series, quality = record["series"], record["quality"]
    several = series["shape"][2] > 1
    reasons = [
        f"{title}. " * several + " ".join(lines)
        for verdict, title, lines in verdicts(record)
        if verdict != "pass"
    ]
    suspects = {frame for part in quality["slices"] for frame in part["suspect_frames"]}
    return {
        "status": "done",
        "verdict": quality["verdict"],
        "score": quality["score"],
        "reason": " ".join(reasons),
        "suspect_frames": " ".join(map(str, sorted(suspects))),
        **quality["slices"][worst_slice(record)]["figures"],
        "method": record["motion"]["method"] or "none",
        "scheme": series["scheme"],
        "times_from": series["times_from"],
        **dict(zip(("width", "height", "slices", "frames"), series["shape"], strict=True)),
        "notes": " ".join(record["notes"]),
        "_long_t1_ms": record["long_t1_ms"],
        "_fingerprint": record["fingerprint"],
        "_report": record["settings"]["report"],
    }
