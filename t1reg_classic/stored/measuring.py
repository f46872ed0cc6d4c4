"""Segments and ECV of stored results."""

from collections.abc import Sequence
from glob import glob
from pathlib import Path

from ..analysis import ecv as ecv_analysis
from ..analysis import segments as segment_analysis
from ..analysis.ecv import Ecv, SyntheticHaematocrit
from ..analysis.segments import Table
from ..decisions import Reviewed, reviewed
from ..errors import InputError
from ..heart.outline import Outline
from ..io.results import Result, open_result
from ..maps import Maps
from ..pipeline import complete

Stored = Result | Path | str
Haematocrit = float | str | SyntheticHaematocrit


def segments(source: Stored | Maps, outline: Outline | None = None) -> Table:
    """T1 in each AHA segment, the septum, the whole wall and the blood pool.

    Args:
        source: A result or its folder, which is measured as reviewed; or maps, with a mask.
        outline: Whatever should replace the result's own contours, points or level. A mask with
            neither points nor a level is a plain label map, and gives a row for each label.
    """
    if isinstance(source, Maps):
        return segment_analysis.segments(source, outline)
    scan = as_reviewed(source)
    free = Table() if outline and outline.mask is not None else scan.free_regions()
    if free.slices and not any(scan.result.hearts):
        return free
    table = segment_analysis.segments(scan.result, outline, exclude=exclusions(scan, [outline]))
    return table + free


def ecv(
    native: Stored,
    post: Stored,
    outlines: Outline | Sequence[Outline] | None = None,
    haematocrit: Haematocrit | None = None,
) -> Ecv:
    """ECV = (1 - haematocrit) x the change in 1/T1, over that change in blood.

    Args:
        outlines: On the native result, one for each slice; by default its own contours.
        haematocrit: 0.42, 42 or "42%", or a site's synthetic one.

    Raises:
        InputError: The results are swapped, of two examinations, or of other slices.
    """
    before, after = as_reviewed(native), as_reviewed(post)
    given = outlines if isinstance(outlines, Sequence) else [outlines]
    exclude = exclusions(before, given)
    return ecv_analysis.ecv(
        before.result,
        after.result,
        outlines,
        haematocrit,
        exclude=exclude,
        exclude_post=exclusions(after),
    )


def as_reviewed(source: Stored) -> Reviewed:
    """A result with its readers' decisions. One of 0.1.0 gets its contours, in memory."""
    result = source if isinstance(source, Result) else open_result(source)
    return reviewed(complete(result, store=False))


def exclusions(
    scan: Reviewed, outlines: Sequence[Outline | None] = ()
) -> dict[int, set[int] | None]:
    """By slice, the segments that readers excluded; None where they rejected it whole."""
    levels = {own.slice_index: own.level for own in outlines if own and own.level}
    found: dict[int, set[int] | None] = {}
    for index, heart in enumerate(scan.result.hearts):
        level = levels.get(index) or levels.get(None) or (heart.level if heart else None)
        found[index] = set(scan.standing.excluded_segments(index, level)) if level else set()
    return found | dict.fromkeys(scan.standing.rejected)


def result_named(cell: str, results: Sequence[Path], table: Path | None) -> Path:
    """A row names one of `results`, one inside them, or a path or pattern from the table."""
    if not (cell and table):
        if len(results) != 1:
            raise InputError(f"{table}: name each row's result in a column `result`")
        return results[0]
    written = Path(cell.replace("\\", "/")).expanduser()
    named = [path for path in results if cell in (path.name, str(path))]
    named += [path / written for path in results if (path / written).is_dir()]
    if not named and "*" in cell:
        named = [table.parent / match for match in glob(str(written), root_dir=table.parent)]  # noqa: PTH207
    if len({path.resolve() for path in named}) > 1:
        raise InputError(f"{table}: {cell} fits several results; write the path of one")
    return named[0] if named else table.parent / written
