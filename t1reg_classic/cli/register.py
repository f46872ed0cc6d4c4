"""`t1moco register`."""

from pathlib import Path
from typing import Any

import click

from ..registration.methods import DEFAULT
from . import options, running


@click.command("register")
@options.input_path
@running.output("<method>")
@click.option(
    "--method",
    type=running.offered_by("register"),
    default=DEFAULT,
    show_default=True,
    help="How to estimate the motion: the optimiser, or a hybrid of a network and a solver.",
)
@running.reference
@click.option(
    "--template",
    type=click.Choice(["mean", "pca"]),
    help="Match each frame to the others, or to the paper's PCA template.  [default: mean]",
)
@click.option(
    "--region",
    type=click.Choice(["sparse", "dense"]),
    help="Search eight neighbours, or the paper's 11 x 11 region.  [default: sparse]",
)
@click.option(
    "--descriptor",
    type=click.Choice(["momind", "mind"]),
    help="Use mo-MIND, or plain MIND.  [default: momind]",
)
@running.network
@running.shared
def command(input_path: Path, out: Path | None, method: str, **choices: Any) -> None:
    """Correct the motion of every T1 series in INPUT, then fit T1.

    INPUT is a DICOM folder or file, a NIfTI, NRRD or MetaImage file, or a folder of those.
    """
    running.run(input_path, out, method, **choices)
