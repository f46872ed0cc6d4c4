"""`t1moco ecv`."""

from pathlib import Path
from typing import Any

import click

from ..errors import InputError
from . import options, outlines
from .console import notice


@click.command("ecv")
@click.argument("native", type=options.PATH)
@click.argument("post", type=options.PATH)
@click.option(
    "-o",
    "--out",
    type=options.PATH,
    metavar="OUT",
    default="t1moco-results/ecv",
    show_default=True,
    help="Gets the maps, the table and its pictures.",
)
@click.option("--hct", metavar="VALUE", help="The measured haematocrit: 0.42 or 42%.")
@click.option(
    "--synthetic-hct",
    type=float,
    nargs=2,
    metavar="A B",
    help="Or take it as A / native blood T1 in ms + B, with your site's coefficients.",
)
@outlines.drawing
@options.overwrite
@options.threads
def command(
    native: Path,
    post: Path,
    out: Path,
    hct: str | None,
    synthetic_hct: tuple[float, float] | None,
    table: Path | None,
    overwrite: bool,
    **choices: Any,
) -> None:
    """Map extracellular volume from the results of a NATIVE and a POST-contrast series.

    It measures by NATIVE's own contours, unless you give a mask or points drawn on it.
    """
    if (hct is None) == (synthetic_hct is None):
        raise click.UsageError("Give either --hct or --synthetic-hct.")
    drawn = outlines.outlines_of(table, choices)
    if len({cell for cell, _ in drawn}) > 1:
        raise InputError(f"{table}: it names several results; keep only the rows of {native}")

    from ..analysis.ecv import SyntheticHaematocrit, as_haematocrit
    from ..export.tables import save_ecv
    from ..stored.measuring import ecv

    try:
        haematocrit = (
            SyntheticHaematocrit(*synthetic_hct) if synthetic_hct else as_haematocrit(hct or "")
        )
    except InputError as error:
        raise click.BadParameter(str(error), param_hint="--hct") from error
    found = ecv(native, post, [outline for _, outline in drawn], haematocrit)
    files = save_ecv(found, out, overwrite=overwrite, inputs=outlines.files_of(table, drawn))
    for part in found.record["slices"]:
        notice(
            f"Slice {part['slice']}: {part['haematocrit_from']} haematocrit "
            f"{part['haematocrit']:.3f}; blood T1 {part['blood_t1_native_ms']:.0f} ms before and "
            f"{part['blood_t1_post_ms']:.0f} ms after contrast; "
            f"the heart moved {part['shift_mm']:.1f} mm between the scans."
        )
    outlines.show(found.table, "ecv_median_pct", files)
