"""`t1moco figure`."""

from pathlib import Path
from typing import Any

import click

from . import handing, options


@click.command("figure")
@click.argument("results", metavar="RESULT...", nargs=-1, required=True, type=options.PATH)
@click.option(
    "-o",
    "--out",
    type=options.PATH,
    metavar="FILE",
    default="figure.pdf",
    show_default=True,
    help="Ends in .svg, .pdf or .png.",
)
@click.option(
    "--kind",
    type=click.Choice(["map", "ecv", "bullseye", "before-after"], case_sensitive=False),
    default="map",
    show_default=True,
)
@click.option(
    "--range",
    "limits",
    type=float,
    nargs=2,
    metavar="LOW HIGH",
    help="Of the colour bar.  [default: around the myocardium's values]",
)
@click.option(
    "--colours", default="lipari", show_default=True, metavar="NAME", help="Or one of Matplotlib's."
)
@click.option("--contours/--no-contours", default=True, help="Draw the contours on maps.")
@click.option("--whole", is_flag=True, help="Show the whole slice, not only the heart.")
@click.option("--dpi", type=int, default=600, show_default=True, metavar="N")
@handing.partner
@options.overwrite
@options.threads
def command(
    results: tuple[Path, ...], out: Path, dpi: int, overwrite: bool, **choices: Any
) -> None:
    """Draw maps with contours, bull's-eyes or before-and-after panels, as reviewed."""
    from ..export.figures import save_figure
    from ..stored.handing_on import figure

    click.echo(save_figure(figure(results, **choices), out, dpi=dpi, overwrite=overwrite))
