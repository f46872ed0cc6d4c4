"""Which post-contrast series goes with which native one."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

import numpy as np

from ..analysis.pairing import facing_slice
from ..errors import InputError
from ..geometry import Geometry
from .rows import SeriesRow

# Ours. Repeats and stress scans differ by a few percent, and contrast by a third or more.
_MOST_POST_SHARE = 0.8
_MOST_DELAY_S = 4 * 3600
_DAY_S = 86_400


def partners(
    rows: Sequence[SeriesRow], grids: Mapping[str, Geometry]
) -> dict[tuple[str, int], list[SeriesRow]]:
    """For each (result, slice) that is native, the post-contrast series that could be its partner.

    They share its examination, scheme and place, came after it, and have a far shorter T1. Of
    several, only the last is kept, if their order is known.
    """
    fitted = [row for row in rows if row.long_t1_ms]
    enhanced, found = after_contrast(rows), {}
    for native in [row for row in fitted if row.result not in enhanced]:
        later = [post for post in fitted if _is_enhanced(post, native)]
        later = [post for post in later if _delay_s(native, post) <= _MOST_DELAY_S]
        grid = grids[native.result]
        for index in range(grid.shape[2]):
            if posts := [post for post in later if _faces(grid, index, grids[post.result])]:
                found[native.result, index] = _last(native, posts)
    return found


def after_contrast(rows: Sequence[SeriesRow]) -> set[str]:
    """The results whose T1 is far shorter than that of another of their examination."""
    fitted = [row for row in rows if row.long_t1_ms]
    return {post.result for row in fitted for post in fitted if _is_enhanced(post, row)}


def _is_enhanced(post: SeriesRow, native: SeriesRow) -> bool:
    return (native.examination, native.scheme) == (post.examination, post.scheme) and (
        post.long_t1_ms or 0
    ) < _MOST_POST_SHARE * (native.long_t1_ms or 0)


def _delay_s(native: SeriesRow, post: SeriesRow) -> float:
    """0 where it is unknown. An examination may run past midnight."""
    start, end = native.acquired_s, post.acquired_s
    return 0 if start is None or end is None else (end - start) % _DAY_S


def _faces(native: Geometry, index: int, post: Geometry) -> bool:
    with suppress(InputError):
        facing_slice(native, post, index, np.divide(native.shape[:2], 2), "")
        return True
    return False


def _last(native: SeriesRow, posts: Sequence[SeriesRow]) -> list[SeriesRow]:
    for order in ([_delay_s(native, p) for p in posts], [p.series_number or 0 for p in posts]):
        if all(order) and order.count(max(order)) == 1:
            return [posts[order.index(max(order))]]
    return list(posts)
