"""`t1moco dicom`."""

from pathlib import Path
from typing import Any

import click

from ..errors import T1MocoError
from ..failures import describe
from . import handing, options
from .console import notice


@click.command("dicom")
@click.argument("results", metavar="RESULT...", nargs=-1, required=True, type=options.PATH)
@click.option(
    "-o",
    "--out",
    type=options.PATH,
    metavar="OUT",
    default="t1moco-results/dicom",
    show_default=True,
    help="Gets a folder for each result.",
)
@handing.partner
@options.overwrite
@options.threads
def command(results: tuple[Path, ...], out: Path, **choices: Any) -> None:
    """Write maps, contours and a page of results as DICOM, as reviewed.

    RESULT may also be a folder of results. The files join the source's study, so they carry the
    patient's details.
    """
    from ..io.results import RECORD
    from ..stored.handing_on import save_dicom

    inside = [sorted(file.parent for file in path.glob(f"[!.]*/{RECORD}")) for path in results]
    folders = [
        folder for path, own in zip(results, inside, strict=True) for folder in own or [path]
    ]
    if choices["post"] and len(folders) > 1:
        raise click.UsageError("--post goes with one RESULT.")
    failed = False
    for folder in folders:
        try:
            click.echo(save_dicom(folder, out, **choices))
        except (T1MocoError, OSError) as error:
            notice(f"Error: {describe(error)}")
            failed = True
    if failed:
        raise click.exceptions.Exit(1)
