"""Segments and ECV of stored results, as their readers left them."""

from collections.abc import Sequence
from glob import glob
from pathlib import Path

from .analysis import ecv as analysis_ecv
from .analysis import segments as analysis_segments
from .analysis.ecv import Ecv, SyntheticHaematocrit
from .analysis.segments import Table
from .errors import InputError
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


def result_named(cell: str, results: Sequence[Path], table: Path | None) -> Path:
    """A table's row names one of `results`, one inside them, or a path or pattern from its folder."""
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
