"""`t1moco segments`."""

from pathlib import Path
from typing import Any

import click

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

    A mask, points and a level each replace the result's own. A MASK with neither points nor a
    level is a plain label map, and each label gets a row.
    """
    if not table and len(results) != 1:
        raise click.UsageError("Give one RESULT, or a --table.")
    if out.is_dir():
        raise click.UsageError(f"-o names the table, as in {out / 'segments.csv'}.")
    drawn = outlines.outlines_of(table, choices)

    from ..analysis.segments import Table
    from ..export.tables import save_segments
    from ..stored.measuring import result_named, segments

    tables = (segments(result_named(cell, results, table), outline) for cell, outline in drawn)
    measured, inputs = sum(tables, Table()), outlines.files_of(table, drawn)
    files = save_segments(measured, out, overwrite=overwrite, inputs=inputs)
    outlines.show(measured, "t1_median_ms", files)
