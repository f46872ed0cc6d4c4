"""`t1moco baseline`."""

from pathlib import Path
from typing import Any

import click

from . import options, running
from .console import notice


@click.group("baseline")
def command() -> None:
    """Register with another tool, for comparison. Resampling, fit and files are the same."""


@command.command()
@options.input_path
@running.output("elastix-<preset>")
@click.option(
    "--preset",
    type=running.offered_by("elastix"),
    default="mi",
    show_default=True,
    help="Mutual information, each frame to one reference frame; or groupwise PCA.",
)
@running.reference
@running.shared
def elastix(input_path: Path, out: Path | None, preset: str, **choices: Any) -> None:
    """Correct the motion of every T1 series in INPUT with elastix, then fit T1."""
    notice("elastix can take a minute or more for each slice.")
    running.run(input_path, out, f"elastix-{preset}", **choices)
