"""Segments and ECV of stored results, as their readers left them."""

from collections.abc import Sequence
from pathlib import Path

from .analysis import ecv as analysis_ecv
from .analysis import segments as analysis_segments
from .analysis.ecv import Ecv, SyntheticHaematocrit
from .analysis.segments import Table
from .heart.outline import Outline
from .io.results import Result, open_result
from .maps import Maps


def segments(source: Result | Maps | Path | str, outline: Outline | None = None) -> Table:
    """T1 in each AHA segment, the septum, the whole wall and the blood pool."""
    source = open_result(source) if isinstance(source, str | Path) else source
    return analysis_segments.segments(source, outline)


def ecv(
    native: Result | Path | str,
    post: Result | Path | str,
    outlines: Outline | Sequence[Outline] | None = None,
    haematocrit: float | str | SyntheticHaematocrit | None = None,
) -> Ecv:
    native, post = (r if isinstance(r, Result) else open_result(r) for r in (native, post))
    return analysis_ecv.ecv(native, post, outlines, haematocrit)
