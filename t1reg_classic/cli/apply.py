"""t1moco apply"""

from pathlib import Path
from typing import Any

import click

from . import options
from .console import notice


@click.command("apply")
@click.argument("result", type=options.PATH)
@click.argument("image", type=options.PATH)
@click.option(
    "-o",
    "--out",
    type=options.PATH,
    metavar="FILE",
    help="An image, or a .csv for points.  [default: a file in t1moco-results/apply]",
)
@click.option(
    "--frame",
    type=click.IntRange(min=0),
    metavar="FRAME",
    help="The frame, from 0, that IMAGE was drawn on; with --inverse, the frame to move it to.",
)
@click.option("--inverse", is_flag=True, help="Move from the corrected position to the source.")
@click.option(
    "--labels/--no-labels",
    default=None,
    help="Keep values whole, or interpolate them.  [default: labels, for up to 64 whole numbers]",
)
@options.overwrite
@options.threads
def command(result: Path, image: Path, out: Path | None, **choices: Any) -> None:
    """Move masks, points or other frames with the motion saved in RESULT.

    IMAGE is a NIfTI, NRRD or MetaImage file, a DICOM series, or a table of points with the columns
    i and j, and where needed slice and frame. It moves from the source frames to the corrected
    position, or with --inverse the other way.
    """
    from ..pipeline.moving import apply, output_suffixes

    if out and not out.name.lower().endswith(suffixes := output_suffixes(image)):
        raise click.UsageError(f"-o must name a file that ends in {' or '.join(suffixes)}")
    notice(f"Wrote {apply(result, image, out, **choices)}")
