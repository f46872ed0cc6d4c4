"""One series in, one result folder out."""

import hashlib
import json
import shlex
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import __version__, fitting, registration
from .analysis.quality import Quality, assess
from .errors import InputError
from .fitting import FitOptions
from .io import Found, results
from .io.formats.masks import read_masks
from .io.results import Result, open_result
from .io.results.staging import check_replaceable, locked, staged
from .maps import Maps
from .motion import Motion
from .registration.methods import deciding_settings
from .report.colours import tissue
from .report.page import write_page
from .report.picture import draw_before_after
from .report.wording import worst_slice
from .scheme import Scheme
from .series import Series
from .threads import thread_count

REPORT = "report.html"
DICOM = "dicom"
PICTURE = "before_after.png"
THUMBNAIL = "thumbnail.jpg"


@dataclass(frozen=True)
class Options:
    """Everything but the input that decides a result.

    Attributes:
        method: A key of `registration.METHODS`, or None to fit with no registration.
        reference: The frame that the others move to, instead of their mean position.
        mask: A label image that focuses the registration and the quality checks.
        dicom: Whether a DICOM source also gives derived DICOM series.
        report: Whether to write report.html.
    """

    method: str | None = "momind-opt"
    settings: registration.Settings = field(default_factory=registration.Settings)
    reference: int | None = None
    mask: Path | None = None
    fit: FitOptions = field(default_factory=FitOptions)
    dicom: bool = False
    report: bool = True


@dataclass(frozen=True)
class Outcome:
    """A result, and whether an earlier run had already made it."""

    result: Result
    reused: bool


@dataclass(frozen=True, eq=False)
class _Job:
    series: Series
    options: Options
    mask: NDArray[Any] | None
    earlier: Result | None
    found: Found | None


def process(
    source: Found | Series,
    out: Path | str,
    options: Options | None = None,
    *,
    overwrite: bool = False,
    reuse: bool = False,
    progress: Callable[[int], object] | None = None,
) -> Outcome:
    """Register and fit one series into `out/<name>`, which appears whole or not at all.

    A whole result of the same input and options is reused. With `overwrite` the work is always
    done, and replaces whatever is there but the input. Several processes may share `out`.

    Args:
        source: A series, or one that `io.scan` found. With no method, the corrected frames of an
            earlier result keep its motion.
        reuse: Reuse a whole result of the same input and options even with `overwrite`.
        progress: Called with 1 after each registered slice.
    """
    timings: dict[str, float] = {}
    with _timed(timings, "read"):
        job = _load(source, options or Options())
        fingerprint = _fingerprint(job)
    folder = Path(out) / job.series.name
    with locked(folder):
        obstacle = "exists, and is not a result"
        with suppress(InputError):
            if results.is_result(folder):
                old = open_result(folder)
                same = old.record.get("fingerprint") == fingerprint
                if same and old.is_whole() and (reuse or not overwrite):
                    return Outcome(old, reused=True)
                obstacle = (
                    "holds a result with missing or changed files"
                    if same
                    else "holds a result of another input, other settings or another version"
                )
        inputs = [*job.series.source.files, *filter(None, [job.options.mask])]
        check_replaceable(folder, overwrite, inputs, obstacle)
        with staged(folder) as work:
            work.mkdir()
            record = _run(job, work, timings, progress)
            results.write_record(work, record | {"fingerprint": fingerprint, "timings_s": timings})
        return Outcome(open_result(folder), reused=False)


def earlier_result(source: Found | Series) -> Result | None:
    """The result whose corrected frames `source` is, if it is one."""
    for file in source.source.files[:1]:
        if file.name == results.CORRECTED and results.is_result(file.parent):
            return open_result(file.parent)
    return None


def refit_command(folder: Path, exclude: Sequence[int]) -> str | None:
    """The command that fits the result in `folder` again without these frames, if there are any."""
    frames, out = ",".join(map(str, exclude)), folder.parent / "refit"
    words = ["t1moco", "fit", str(folder), "--exclude", frames, "-o", str(out)]
    return shlex.join(words) if exclude else None


def _load(source: Found | Series, options: Options) -> _Job:
    series, found = (source.load(), source) if isinstance(source, Found) else (source, None)
    earlier = None if options.method else earlier_result(series)
    if earlier:
        series = _as_before(series, earlier)
    if series.name.startswith(".") or Path(series.name).name != series.name or not series.name:
        raise InputError(f"{series.name!r} cannot name a result; use a plain folder name")
    if series.scheme is not Scheme.NONE or options.method is None:
        fitting.check(series, options.fit)
    mask = None
    if options.mask:  # one with a label map for each frame marks all that any of them does
        mask = read_masks(options.mask, series.geometry, series.n_frames).max(axis=3) > 0
    return _Job(series, options, mask, earlier, found)


def _as_before(series: Series, earlier: Result) -> Series:
    """A refit keeps the result's name, and where its times and scheme came from if they stay."""
    source, facts = series.source, earlier.record["series"]
    if series.scheme == facts["scheme"]:
        source = replace(source, scheme_from=facts["scheme_from"])
    if np.array_equal(np.asarray(series.times_ms), np.asarray(earlier.corrected.times_ms)):
        notes = tuple(earlier.record["notes"])
        source = replace(source, times_from=facts["times_from"], notes=notes)
    return replace(series, name=earlier.name, source=source)


def _settings(job: _Job) -> dict[str, Any]:
    settings = asdict(job.options) | {"mask": job.mask is not None}
    del settings["settings"]
    return settings | {"registration": deciding_settings(job.options.method, job.options.settings)}


def _fingerprint(job: _Job) -> str:
    """A digest of all that decides the result. Where the files lie is no part of it."""
    series = job.series
    earlier = job.earlier and job.earlier.record.get("fingerprint")
    facts = [
        __version__,
        _settings(job),
        series.frames.shape,
        series.scheme,
        series.signed,
        earlier,
    ]
    digest = hashlib.sha256(json.dumps(facts).encode())
    for array in (series.frames, series.geometry.affine, series.times_ms, job.mask):
        if array is not None:
            digest.update(np.ascontiguousarray(array.T).data)
    if job.options.dicom:  # derived DICOM files take over the source's headers
        for file in series.source.files:
            digest.update(file.read_bytes())
    return digest.hexdigest()


def _run(
    job: _Job, folder: Path, timings: dict[str, float], progress: Callable[[int], object] | None
) -> dict[str, Any]:
    series, options = job.series, job.options
    before, corrected = None, series
    with _timed(timings, "register"):
        if options.method:
            motion = registration.register(
                series,
                options.method,
                reference=options.reference,
                mask=job.mask,
                settings=options.settings,
                progress=progress,
            )
            before, corrected = series, motion.apply(series)
        else:
            motion = job.earlier.motion if job.earlier else Motion.zero(series)

    has_fit = series.scheme is not Scheme.NONE
    with _timed(timings, "write"), _meanwhile(results.write_frames, folder, corrected, motion):
        if has_fit:
            fitting.preload()
    maps = maps_before = None
    if has_fit:
        with _timed(timings, "fit"):
            maps = fitting.fit(corrected, options.fit)
            maps_before = fitting.fit(before, options.fit) if before else None
    with _timed(timings, "quality"):
        quality = assess(corrected, motion, maps, mask=job.mask, options=options.fit)
    record = _describe(job, motion, quality)
    record["long_t1_ms"] = maps and _long_t1_ms(corrected, maps)
    if options.dicom and job.found and job.found.dicom_frames:
        from .export.dicom import write_dicom

        with _timed(timings, "dicom"):
            write_dicom(folder / DICOM, job.found, corrected, maps, moved=before is not None)
    elif options.dicom:
        record["notes"].append("No DICOM was written, since the source is not DICOM.")

    def write_rest() -> None:
        if maps:
            results.write_maps(folder, maps)
        files = folder / PICTURE, folder / THUMBNAIL
        draw_before_after(*files, worst_slice(record), before, corrected, maps_before, maps)

    with _meanwhile(write_rest):
        if options.report:
            with _timed(timings, "report"):
                shown = motion if record["motion"]["method"] else None
                write_page(folder / REPORT, record, before, corrected, shown, maps_before, maps)
    return record


def _long_t1_ms(series: Series, maps: Maps) -> float | None:
    """The mean T1 of tissue between its 50th and 90th percentiles, clear of fat and of fluid."""
    t1_ms = maps.t1_ms[::2, ::2][tissue(series.frames[::2, ::2])]
    t1_ms = np.sort(t1_ms[np.isfinite(t1_ms)])
    t1_ms = t1_ms[t1_ms.size // 2 : t1_ms.size * 9 // 10]
    return round(float(t1_ms.mean()), 1) if t1_ms.size else None


def _describe(job: _Job, motion: Motion, quality: Quality) -> dict[str, Any]:
    series, options = job.series, job.options
    notes = [note[:1].upper() + note[1:].removesuffix(".") + "." for note in series.source.notes]
    if series.times_ms is None:
        notes.append("The series has no times, so it was registered without a fit; see --times.")
    return {
        "tool_version": __version__,
        "name": series.name,
        "settings": _settings(job),
        "series": {
            "shape": series.frames.shape,
            "spacing_mm": [round(size, 4) for size in series.geometry.spacing_mm],
            "scheme": series.scheme,
            "scheme_from": series.source.scheme_from,
            "times_from": series.source.times_from,
            "signed": series.signed,
        },
        "motion": job.earlier.record["motion"]
        if job.earlier
        else {
            "method": options.method,
            "settings": _settings(job)["registration"],
            "reference": motion.reference,
        },
        "quality": {
            "verdict": quality.worst.verdict,
            "score": quality.worst.score,
            **asdict(quality),
            "refit_command": refit_command(Path(series.name), quality.refit_exclude),
        },
        "notes": notes,
    }


@contextmanager
def _meanwhile(function: Callable[..., None], *arguments: Any) -> Iterator[None]:
    """Run `function` beside a block that uses one thread, if the bound allows a second."""
    if thread_count() == 1:
        yield
        function(*arguments)
        return
    with ThreadPoolExecutor(1) as pool:
        task = pool.submit(function, *arguments)
        yield
        task.result()


@contextmanager
def _timed(timings: dict[str, float], step: str) -> Iterator[None]:
    start = time.perf_counter()
    yield
    timings[step] = round(time.perf_counter() - start, 3)
