"""From what is stored of a slice to the verdict of any region of it."""

import numpy as np
from numpy.typing import NDArray

from ...maps import Maps
from ...verdict import SegmentQuality, SliceQuality, Verdict

TRUSTED_PCT = 5.0


def judge(
    quality: SliceQuality, maps: Maps, slice_index: int, pixels: NDArray[np.bool_]
) -> SegmentQuality:
    """Whether the median T1 of these (X, Y) pixels can be trusted to 5%."""
    t1_ms, sd_ms = (image[:, :, slice_index][pixels] for image in (maps.t1_ms, maps.t1_sd_ms))
    if not (fitted := np.isfinite(t1_ms)).any():
        return SegmentQuality(Verdict.FAIL, None, ("No pixel has a T1.",), 0.0)
    uncertainty_ms = float(4 * np.median(sd_ms[fitted]) / np.sqrt(fitted.sum()))
    severity = 100 * uncertainty_ms / float(np.median(t1_ms[fitted])) / TRUSTED_PCT
    verdict = Verdict.worst([list(Verdict)[min(int(severity), 2)], quality.verdict])
    reasons = quality.reasons + ("T1 is noisy.",) * (severity >= 1)
    score = min(round(100 * 0.5**severity, 1), quality.score)
    return SegmentQuality(verdict, round(uncertainty_ms, 1), reasons, score)
