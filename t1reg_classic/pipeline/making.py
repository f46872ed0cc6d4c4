"""The steps from a series to the files of its result."""

import hashlib
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from .. import __version__, fitting, registration
from ..analysis.quality import assess
from ..analysis.segments import Table, segments
from ..heart.finding import find_hearts, open_network
from ..io.formats import nifti
from ..io.formats.tables import write_csv
from ..io.results import Result
from ..io.results import folder as files
from ..io.results.digits import rounded_maps
from ..io.results.record import MotionFacts, Record, SeriesFacts, array_digest
from ..maps import Maps
from ..motion import Motion
from ..registration.methods import needs_remeasuring
from ..report.page import write_page
from ..report.picture import draw_before_after, draw_thumbnail
from ..report.scene import Scene
from ..scheme import Scheme
from ..series import Series
from ..threads import thread_count
from ..tissue import tissue
from .job import Job
from .scanner import scanner_map

SHOWN = {
    files.PICTURE: draw_before_after,
    files.THUMBNAIL: draw_thumbnail,
    files.REPORT: write_page,
}


def make(
    job: Job, folder: Path, timings: dict[str, float], progress: Callable[[int], object] | None
) -> Record:
    """Write all of a result but its record into `folder`."""
    series, options, settings = job.series, job.options, job.settings
    with timed(timings, "register"):
        if options.method:
            motion = registration.register(
                series,
                options.method,
                reference=options.reference,
                mask=job.mask,
                settings=options.settings,
                progress=progress,
            )
            corrected = motion.apply(series)
            moved = MotionFacts(
                method=options.method, settings=settings.registration, reference=motion.reference
            )
        elif job.earlier:
            corrected, motion, moved = series, job.earlier.motion, job.earlier.meta.motion
        else:
            corrected, motion = series, Motion.zero(series)
            moved = MotionFacts(method=None, settings=None, reference=None)

    has_fit = series.scheme is not Scheme.NONE

    def write_frames() -> None:
        if not (job.kept_hearts or options.contour_weights):
            open_network()  # which, unlike loading Numba, leaves the interpreter free
        files.write_frames(folder, corrected, motion)

    with timed(timings, "write"), _meanwhile(write_frames):
        if has_fit:
            fitting.preload()
    with timed(timings, "fit"):
        maps = rounded_maps(fitting.fit(corrected, options.fit)) if has_fit else None
    with timed(timings, "contours"):
        hearts = job.kept_hearts or find_hearts(corrected, weights=options.contour_weights)
    with timed(timings, "quality"):
        quality = assess(
            corrected,
            motion,
            maps,
            hearts,
            mask=job.mask,
            options=options.fit,
            remeasure=needs_remeasuring(moved.method),
        )
    source = series.source
    record = Record(
        tool_version=__version__,
        name=series.name,
        settings=settings,
        series=SeriesFacts(
            shape=(*series.geometry.shape, series.n_frames),
            spacing_mm=tuple(np.round(series.geometry.spacing_mm, 4).tolist()),
            scheme=series.scheme,
            scheme_from=source.scheme_from,
            times_from=source.times_from,
            signed=series.signed,
        ),
        acquisition=source.acquisition,
        motion=moved,
        quality=quality,
        heart=hearts,
        notes=_notes(job),
        long_t1_ms=_long_t1_ms(corrected, maps) if maps else None,
        fingerprint=hashlib.sha256(msgspec.json.encode([job.input_digest, settings])).hexdigest(),
        input_digest=job.input_digest,
        map_digest=array_digest(maps.t1_ms if maps else corrected.frames),
        timings_s=timings,
    )
    result = Result(folder, record).holding(
        geometry=series.geometry, corrected=corrected, motion=motion
    )
    if maps:
        files.write_maps(folder, result.holding(maps=maps).maps)
    result.holding(scanner_t1_ms=scanner_map(result, job))
    write_extras(folder, result, job, wanted(result, job) | {files.SCANNER_T1}, timings)
    return record


def judged(result: Result, mask: NDArray[Any] | None, weights: Path | None) -> Result:
    """A stored result with its hearts found, and judged by them."""
    maps = result.maps if result.has_maps else None
    hearts = find_hearts(result.corrected, weights=weights)
    quality = assess(
        result.corrected,
        result.motion,
        maps,
        hearts,
        mask=mask,
        options=result.meta.fit,
        remeasure=needs_remeasuring(result.meta.motion.method),
    )
    return result.with_changes(hearts=hearts, quality=quality)


def measured(result: Result) -> set[str]:
    """The files that its contours give a result."""
    has_segments = result.has_maps and any(result.hearts)
    return {files.LABELS, files.SEGMENTS} if has_segments else {files.LABELS}


def wanted(result: Result, job: Job) -> set[str]:
    """The files that a result should have beside its frames, motion and maps."""
    names = measured(result).union(SHOWN)
    if not job.options.report:
        names.remove(files.REPORT)
    if job.options.dicom and job.found and job.found.dicom_frames:
        names.add(files.DICOM)
    return names


def write_extras(
    folder: Path, result: Result, job: Job | None, names: set[str], timings: dict[str, float]
) -> None:
    """Write the files `names`, less frames, motion and maps. Pictures and DICOM need `job`."""
    if files.LABELS in names:
        nifti.write(folder / files.LABELS, result.labels(), result.geometry)
    if files.SCANNER_T1 in names and result.scanner_t1_ms is not None:
        nifti.write(folder / files.SCANNER_T1, result.scanner_t1_ms, result.geometry)
    table = segments(result) if files.SEGMENTS in measured(result) else Table()
    if files.SEGMENTS in names:
        write_csv(folder / files.SEGMENTS, list(table.rows[0]), table.rows)
    if job is None:
        return
    if files.DICOM in names and job.found:
        from ..export.dicom import write_dicom
        from ..export.subject import Subject

        with timed(timings, "dicom"):
            write_dicom(folder / files.DICOM, Subject.of(result), job.found)
    scene = Scene(result, job.series if job.options.method else None, table)
    with timed(timings, "report"):
        for name in names.intersection(SHOWN):
            SHOWN[name](folder / name, scene)


@contextmanager
def timed(timings: dict[str, float], step: str) -> Iterator[None]:
    start = time.perf_counter()
    yield
    timings[step] = round(time.perf_counter() - start, 3)


def _notes(job: Job) -> tuple[str, ...]:
    notes = [
        note[:1].upper() + note[1:].removesuffix(".") + "." for note in job.series.source.notes
    ]
    if job.series.times_ms is None:
        notes.append(
            "The series has no times, so it was registered without a fit; see `times_ms=`."
        )
    if job.options.dicom and not (job.found and job.found.dicom_frames):
        notes.append("No DICOM was written, since the source is not DICOM.")
    return tuple(dict.fromkeys(notes))


def _long_t1_ms(series: Series, maps: Maps) -> float | None:
    """The mean T1 of tissue between its 50th and 90th percentiles, clear of fat and of fluid."""
    t1_ms = maps.t1_ms[::2, ::2][tissue(series.frames[::2, ::2])]
    t1_ms = np.sort(t1_ms[np.isfinite(t1_ms)])
    t1_ms = t1_ms[t1_ms.size // 2 : t1_ms.size * 9 // 10]
    return round(float(t1_ms.mean()), 1) if t1_ms.size else None


@contextmanager
def _meanwhile(function: Callable[[], None]) -> Iterator[None]:
    """Run `function` beside a block that uses one thread, if the bound allows a second."""
    if thread_count() == 1:
        yield
        function()
        return
    with ThreadPoolExecutor(1) as pool:
        task = pool.submit(function)
        yield
        task.result()
