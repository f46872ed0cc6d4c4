"""`t1moco demo`."""

from pathlib import Path

import click

from . import options, running
from .console import notice


@click.command("demo")
@running.output("demo")
@options.overwrite
@options.threads
def command(out: Path | None, overwrite: bool) -> None:
    """Correct and fit a simulated, breathing heart that comes with t1moco."""
    from ..io.results import PICTURE, REPORT, open_result
    from ..simulate import demo_series

    out = out or running.DEFAULT_OUT / "demo"
    running.run(demo_series(), out, "momind-opt", overwrite=overwrite)
    folder = open_result(out).folder
    notice(f"\nOpen {folder / REPORT} in a browser, or look at {folder / PICTURE}.")
    notice("For your own scans: t1moco register FOLDER")
