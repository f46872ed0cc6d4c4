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
    """Take a simulated examination of a breathing patient to its row in the patients' table."""
    from ..batch.demo import run_demo
    from ..io.results import REPORT

    out = out or running.DEFAULT_OUT / "demo"
    notice("Simulating three slices before and after contrast, then running `t1moco batch`.")
    row, example = run_demo(out, overwrite=overwrite)
    click.echo(example)
    notice(f"\nOpen {example / REPORT} in a browser, or check all with: t1moco review {out}")
    notice("For your own scans: t1moco batch FOLDER")
    notice(
        f"\n{out / 'patients.csv'}:\n{'':10}{'native T1, ms':>15}{'post T1, ms':>15}{'ECV, %':>15}"
    )
    for region in ("global", "septum", *(f"{number:02}" for number in range(1, 17))):
        names = f"native_t1_{region}_ms", f"post_t1_{region}_ms", f"ecv_{region}_pct"
        cells = [
            f"{row[name]:15.{name.endswith('pct'):d}f}" if name in row else " " * 15
            for name in names
        ]
        notice(f"{'segment ' * region.isdigit() + region:10}{''.join(cells)}")
