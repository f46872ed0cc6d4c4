"""`t1moco evaluate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..errors import InputError, as_flags
from . import options
from .console import notice, progress_bar

if TYPE_CHECKING:
    from ..analysis.evaluation import Evaluation


@click.command("evaluate")
@click.argument("folders", metavar="RESULTS...", nargs=-1, required=True, type=options.PATH)
@click.option("--truth", type=options.PATH, metavar="FOLDER", help="OUT of `t1moco simulate`.")
@click.option("--mask", metavar="FILE", help="Labels on the source frames, or one map's.")
@click.option("--landmarks", metavar="FILE", help="A table of landmark, frame, i, j and slice.")
@click.option("--motion", metavar="FILE", help="The true displacement, as a result stores it.")
@click.option("--forward", metavar="FILE", help="Or its inverse, which moved the still frames.")
@click.option("--blood-label", type=int, default=1, metavar="N", show_default=True)
@click.option("--wall-label", type=int, default=2, metavar="N", show_default=True)
@click.option(
    "-o",
    "--out",
    type=options.PATH,
    metavar="FILE.csv",
    help="Write a row per result; FILE.summary.csv and FILE.wilcoxon.csv go beside it.",
)
@options.overwrite
@options.threads
def command(folders: tuple[Path, ...], out: Path | None, overwrite: bool, **choices: Any) -> None:
    """Measure how well series were corrected, and compare methods.

    Each of RESULTS is one method's output folder, or a result in it. For several series, a FILE
    holds {name} for the result's name, or {folder} and {stem} for its source file's.
    """
    from ..analysis.evaluation import Known, by_method, evaluate

    try:
        known = Known(**choices)
    except InputError as error:
        raise click.UsageError(as_flags(str(error))) from error
    with progress_bar(sum(map(len, by_method(folders).values())), "result") as advance:
        found = evaluate(folders, known, progress=advance)
    for failure in found.failures:
        notice(f"Error: {failure}")
    if found.summaries:
        _show(found)
        if out:
            files = found.save(out, overwrite=overwrite, inputs=map(Path, known.patterns.values()))
            notice(f"Wrote {', '.join(map(str, files))}")
        if not (known.truth or known.mask):
            notice("T1 SD, R squared, Dice and contour distance need --mask or --truth.")
    if found.failures:
        raise click.exceptions.Exit(1)


def _show(found: Evaluation) -> None:
    cells: dict[str, dict[str, str]] = {}
    for s in found.summaries:
        form = ".1f" if s.measure.endswith("_ms") else ".3f"
        spread = (
            f" +/- {s.sd:{form}} [{s.ci_low:{form}}, {s.ci_high:{form}}]" if s.series > 1 else ""
        )
        cells.setdefault(s.measure, {})[s.method] = f"{s.mean:{form}}{spread}"
    methods = found.figures
    rows = [
        ["mean +/- SD [95% CI]", *methods],
        ["series", *(str(len(m)) for m in methods.values())],
    ]
    _print_table(
        rows + [[name, *(row.get(m, "-") for m in methods)] for name, row in cells.items()]
    )
    if found.differences:
        click.echo()
        rows = [
            [
                "Wilcoxon signed-rank test",
                "measure",
                "pairs",
                "median difference",
                "p",
                "mean difference [95% CI]",
            ]
        ]
        for d in found.differences:
            mean = f"{d.mean_difference:+.3f} [{d.ci_low:+.3f}, {d.ci_high:+.3f}]"
            test = [f"{d.pairs}", f"{d.median_difference:+.3f}", f"{d.p:.2g}"]
            rows.append([f"{d.second} - {d.first}", d.measure, *test, mean])
        _print_table(rows)
    elif len(methods) > 1:
        notice("A Wilcoxon test needs two or more series that two methods share.")


def _print_table(rows: list[list[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        click.echo("   ".join(map(str.ljust, row, widths, strict=True)).rstrip())
