"""Whether a finished result is the one that is asked for, whichever release made it."""

from dataclasses import asdict

import numpy as np

from ..io.results import Result
from ..io.results.record import RunSettings, fingerprint_in_1
from ..series import Series
from .job import Job, Options, read_mask


def made_from(result: Result, series: Series, options: Options | None = None) -> bool:
    """Whether `series` is the input of `result`. One of 0.1.0 also needs its mask, in `options`."""
    mask = options.mask if options and result.meta.settings.mask else None
    return _has_input(result, Job(series, Options(), read_mask(mask, series), None, None))


def obstacle(old: Result, job: Job) -> str | None:
    """Why `old` cannot stand for what `job` would make, if it cannot."""
    before, now = _deciding(old.meta.settings), _deciding(job.settings)
    before["scheme"], now["scheme"] = str(old.meta.series.scheme), str(job.series.scheme)
    if old.meta.heart is None:
        del before["contour_weights"]
    changes = [
        f"`{name}=` {_shown(value)}, not {_shown(now[name])}"
        for name, value in before.items()
        if now.get(name, value) != value
    ]
    if changes:
        return f"holds a result of other settings ({'; '.join(changes)})"
    if old.meta.settings.mask_sha256 not in {None, job.settings.mask_sha256}:
        return "holds a result of another `mask=`"
    if not _has_input(old, job) or (job.earlier and job.earlier.meta.motion != old.meta.motion):
        return "holds a result of another input, or of other `times_ms=`"
    if not old.meta.input_digest and job.series.repetition_ms is not None:
        return "holds a result of 0.1.0, whose fit ignored the changing repetition time"
    return None if old.is_unchanged() else "holds a result with missing or changed files"


def _has_input(result: Result, job: Job) -> bool:
    if result.meta.input_digest:
        return result.meta.input_digest == job.input_digest
    earlier = job.earlier.meta if job.earlier else None
    if result.meta.fingerprint == fingerprint_in_1(result.meta, job.series, job.mask, earlier):
        return True
    return not result.meta.settings.mask and result.is_whole() and _gives_frames(result, job.series)


def _gives_frames(result: Result, series: Series) -> bool:
    """Whether its motion turns `series` into its frames, but for samples that are now left out."""
    stored = result.corrected
    old_ms, new_ms = (-1 if s.times_ms is None else s.times_ms for s in (stored, series))
    if not (
        stored.frames.shape == series.frames.shape
        and stored.geometry.matches(series.geometry)
        and np.allclose(old_ms, new_ms)
    ):
        return False
    gaps = np.abs(result.motion.apply(series).frames - stored.frames)
    differing = (gaps > 1e-4 * np.nanmax(np.abs(stored.frames))).sum()
    # Interpolation spreads the lack of a sample over its neighbours.
    return bool(differing <= min(100 * np.isnan(series.frames).sum(), 0.1 * gaps.size))


def _deciding(settings: RunSettings) -> dict[str, object]:
    """The settings that change numbers. Shipped weights stay the same choice in a new release."""
    chosen = dict(settings.registration or {})
    weights = chosen.pop("weights_sha256", "")
    if chosen.get("weights") == "own":
        chosen["weights"] = f"with the digest {weights[:12]}"
    own = settings.contour_weights_sha256
    return {
        "method": settings.method,
        "reference": settings.reference,
        "mask": "given" if settings.mask else None,
        "contour_weights": f"with the digest {own[:12]}" if own else "shipped",
        **chosen,
        **asdict(settings.fit),
    }


def _shown(value: object) -> str:
    if isinstance(value, tuple):
        value = ",".join(map(str, value)) or None
    return "none" if value is None else str(value)
