"""`t1moco segments`."""

from glob import glob
from pathlib import Path
from typing import Any

import click

from ..errors import InputError
from . import options, outlines


@click.command("segments")
@click.argument("results", metavar="[RESULT]...", nargs=-1, type=options.PATH)
@click.option(
    "-o",
    "--out",
    type=options.PATH,
    metavar="FILE.csv",
    default="segments.csv",
    show_default=True,
    help="The table. Its pictures go beside it.",
)
@outlines.drawing
@options.overwrite
@options.threads
def command(
    results: tuple[Path, ...], out: Path, table: Path | None, overwrite: bool, **choices: Any
) -> None:
    """Measure T1 in the AHA segments, the septum, the whole wall and the blood pool.

    Without insertion points, MASK is a plain label map, and each label gets a row.
    """
    if not table and len(results) != 1:
        raise click.UsageError("Give one RESULT, or a --table.")
    if out.is_dir():
        raise click.UsageError(f"-o names the table, as in {out / 'segments.csv'}.")
    drawn = outlines.outlines_of(table, choices)

    from ..analysis.segments import Table
    from ..export.tables import save_segments
    from ..measuring import segments

    measured, inputs = Table(), [table] if table else []
    for cell, outline in drawn:
        measured += segments(_result_of(cell, results, table), outline)
        inputs.append(Path(str(outline.mask)))
    files = save_segments(measured, out, overwrite=overwrite, inputs=inputs)
    outlines.show(measured, "t1_median_ms", files)


def _result_of(cell: str, results: tuple[Path, ...], table: Path | None) -> Path:
    """A row names a RESULT, a result inside one, or a path or pattern from the table's folder."""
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
