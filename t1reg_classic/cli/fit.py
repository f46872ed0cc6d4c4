"""`t1moco fit`."""

from pathlib import Path
from typing import Any

import click

from . import options, running


@click.command("fit")
@options.input_path
@running.output("fit")
@running.shared
def command(input_path: Path, out: Path | None, **choices: Any) -> None:
    """Fit T1 to every series in INPUT, with no registration.

    INPUT may be a result folder. Its corrected frames are then fitted, and the new result keeps
    its motion, and those of its fit options that you do not give again.
    """
    running.run(input_path, out, None, **choices)
