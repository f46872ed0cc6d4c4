"""Telling native scans from those after contrast."""

from collections.abc import Sequence
from itertools import permutations
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from ..contours import BLOOD, MYOCARDIUM
from ..io.results import Result

Contrast = Literal["native", "post", ""]

# Native blood has a T1 of 1,100 ms at 0.55 T and more above; after a usual dose, 200 to 700 ms.
_SURELY_POST_MS, _SURELY_NATIVE_MS = 800, 1000
# Ours. Repeats and stress scans of one slice differ by a few percent, and contrast by a third.
_MOST_POST_SHARE = 0.8
MOST_DELAY_S = 4 * 3600
_DAY_S = 86_400


def contrast_of(result: Result, labels: NDArray[Any] | None = None) -> Contrast:
    """By the blood's T1, and else by the headers; empty where neither tells.

    Args:
        labels: (X, Y, slices), in place of the result's own.
    """
    tagged = result.meta.acquisition.after_contrast
    return _by_blood(result, labels) or ("post" if tagged else "")


def contrasts(results: Sequence[Result], labels: Sequence[NDArray[Any] | None]) -> list[Contrast]:
    """The same for the scans of one examination, of which those with no heart can be compared.

    The tags come last, since many scanners copy them to every series of an examination.
    """
    known = {result: _by_blood(result, own) for result, own in zip(results, labels, strict=True)}
    for native, post in permutations(results, 2):
        if known[native] != "post" and known[post] != "native" and _is_enhanced(post, native):
            known[native], known[post] = "native", "post"

    def by_clock(result: Result) -> Contrast:
        for other, contrast in known.items():
            delay = delay_s(result, other) if contrast == "native" else delay_s(other, result)
            if contrast and delay and delay <= MOST_DELAY_S:
                return contrast
        return "post" if result.meta.acquisition.after_contrast else ""

    return [known[result] or by_clock(result) for result in results]


def delay_s(first: Result, second: Result) -> float | None:
    """From one scan to the next, perhaps past midnight; None where a clock is missing."""
    start, end = first.meta.acquisition.acquired_s, second.meta.acquisition.acquired_s
    return None if start is None or end is None else (end - start) % _DAY_S


def may_follow(post: Result, native: Result) -> bool:
    """Whether the clocks allow that both belong to one visit, in this order."""
    return (delay_s(native, post) or 0) <= MOST_DELAY_S


def _by_blood(result: Result, labels: NDArray[Any] | None) -> Contrast:
    if not result.has_maps or (labels is None and not any(result.hearts)):
        return ""
    labels, t1_ms = result.labels() if labels is None else labels, result.maps.t1_ms
    blood, wall = (t1_ms[(labels == label) & np.isfinite(t1_ms)] for label in (BLOOD, MYOCARDIUM))
    if not (blood.size and wall.size):
        return ""
    # Muscle may fill half the cavity, so blood is the quartile that is least like the wall.
    quartiles, wall_ms = np.percentile(blood, [25, 75]), np.median(wall)
    blood_ms = quartiles[np.abs(quartiles - wall_ms).argmax()]
    if blood_ms < _SURELY_POST_MS and wall_ms < _SURELY_NATIVE_MS:
        return "post"
    return "native" if blood_ms > _SURELY_NATIVE_MS else ""


def _is_enhanced(post: Result, native: Result) -> bool:
    """Only like is compared with like: another field of view holds another share of fat."""
    short_ms, long_ms = post.meta.long_t1_ms, native.meta.long_t1_ms
    return bool(
        short_ms
        and long_ms
        and short_ms < _MOST_POST_SHARE * long_ms
        and post.meta.series.scheme == native.meta.series.scheme
        and post.geometry.matches(native.geometry, tolerance_mm=10)
        and may_follow(post, native)
    )
