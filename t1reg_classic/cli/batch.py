"""`t1moco batch`."""

import sys
from pathlib import Path
from typing import Any

import click

from . import options, outlines, running
from .console import notice

_OUTLINE = ("blood_label", "wall_label", "endo_margin_pct", "epi_margin_pct")


def _method(ctx: click.Context, param: click.Parameter, name: str) -> str | None:
    from ..registration import METHODS

    name = click.Choice([*METHODS, "none"]).convert(name, param, ctx)
    return None if name == "none" else name


@click.command("batch")
@options.input_path
@running.output("<method>")
@click.option(
    "--method",
    default="momind-opt",
    metavar="METHOD",
    callback=_method,
    help="A method of `register`, elastix-mi, elastix-pca, or none.  [default: momind-opt]",
)
@running.reference
@running.network
@options.timing
@running.products
@outlines.labels
@click.option(
    "--synthetic-hct",
    type=float,
    nargs=2,
    metavar="A B",
    help="Where the manifest has no haematocrit, take A / native blood T1 in ms + B.",
)
@click.option("--overwrite", is_flag=True, help="Replace results whose input or settings differ.")
@click.option(
    "--workers",
    type=click.IntRange(min=1),
    metavar="N",
    help="Work on N series at a time.  [default: one for each core]",
)
@click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster instead.")
@click.option(
    "--timeout",
    "timeout_s",
    type=click.FloatRange(min=0, min_open=True),
    metavar="SECONDS",
    help="Give up a series after this long for each slice, and a cluster with no workers.  "
    "[default: 300]",
)
@options.threads
def command(
    input_path: Path,
    out: Path | None,
    method: str | None,
    synthetic_hct: tuple[float, float] | None,
    **choices: Any,
) -> None:
    """Process a cohort into OUT/patients.csv, with a row for each examination.

    INPUT is a tree of studies, or a manifest with the column path and, as needed, study and
    haematocrit. Its other columns are series, slice, level, post_series, mask, frame,
    rv_anterior_i, rv_anterior_j, rv_inferior_i, rv_inferior_j, decision, reason, exclude_segments,
    exclude_frames and comment. Each run adds to OUT. After an interruption, run it again.
    """
    if choices["workers"] and choices["scheduler"]:
        raise click.UsageError("With --scheduler, the cluster decides the number of workers.")
    from tqdm import tqdm

    from ..analysis.ecv import SyntheticHaematocrit
    from ..batch import run_batch

    job = running.take_options(method, choices)
    given = {name: value for name, value in choices.items() if value is not None}
    out = out or running.DEFAULT_OUT / (method or "fit")
    outline = {name: given.pop(name) for name in _OUTLINE if name in given}
    # A log file gets a line a minute.
    interval_s = 0.2 if sys.stderr.isatty() else 60
    with tqdm(unit=" series", delay=5 * interval_s, mininterval=interval_s, leave=False) as bar:

        def progress(finished: int, expected: int) -> None:
            bar.total = expected
            bar.update(finished - bar.n)

        try:
            cohort = run_batch(
                input_path,
                out,
                job,
                outline=outline,
                synthetic_haematocrit=synthetic_hct and SyntheticHaematocrit(*synthetic_hct),
                progress=progress,
                **given,
            )
        except KeyboardInterrupt, OSError:
            notice("Stopped. Finished results are kept; run the same command again to resume.")
            raise
    notice(f"{cohort.made} series made, {cohort.reused} reused, {cohort.failed} failed.")
    for count, what in (
        (cohort.doubtful, "Results to look at"),
        (cohort.unmeasured, "Results with a problem in segments or ECV"),
        (cohort.skipped, "Studies with no T1 series"),
    ):
        if count:
            notice(f"{what}: {count}.")
    notice(f"The table of patients, with {len(cohort.patients)} row(s): {out / 'patients.csv'}")
    notice(f"Open {out / 'index.html'}, or check and mend the cohort with: t1moco review {out}")
    click.echo(out / "summary.csv")
    if cohort.failed or cohort.unmeasured:
        raise click.exceptions.Exit(1)
