"""Aligning the scanner's own T1 map to ours."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..io.results import Result
from ..io.results.digits import significant
from ..tissue import tissue
from .job import Job

_MOST_DIFFERENCE = 0.3  # of log T1; past it a pixel is another tissue, however much it differs


def scanner_map(result: Result, job: Job) -> NDArray[np.float32] | None:
    """The scanner's map as the result keeps it, if the export has one and we have one too."""
    if job.earlier:
        return job.earlier.scanner_t1_ms
    theirs_ms = job.found.load_scanner_t1() if job.found and result.has_maps else None
    return None if theirs_ms is None else significant(aligned(theirs_ms, result))


def aligned(scanner_t1_ms: NDArray[Any], result: Result) -> NDArray[np.float32]:
    """The map as moved with whichever frame brings it closest to ours, or else as it is.

    A scanner corrects motion to one of the frames, and does not say which.
    """
    motion, body = result.motion, tissue(result.corrected.frames)
    frames = np.broadcast_to(scanner_t1_ms[..., None], motion.displacement_mm.shape[:4])
    moved, labels = motion.warp(frames, cubic=False), result.labels()
    best = np.array(scanner_t1_ms, np.float32)
    for index, heart in enumerate(result.hearts):
        region = (labels if heart else body)[:, :, index] > 0
        candidates = [best[:, :, index], *np.moveaxis(moved[:, :, index], -1, 0)]
        ours = result.maps.t1_ms[:, :, index][region]
        best[:, :, index] = min(candidates, key=lambda map_: _difference(map_[region], ours))
    return best


def _difference(theirs_ms: NDArray[Any], ours_ms: NDArray[Any]) -> float:
    """Apart from a common factor, such as the scanner's correction for inversion efficiency."""
    with np.errstate(divide="ignore", invalid="ignore"):
        ratios = np.log(theirs_ms / ours_ms)
    if not (known := np.isfinite(ratios)).any():
        return np.inf
    return float(np.fmin(np.abs(ratios - np.median(ratios[known])), _MOST_DIFFERENCE).mean())
