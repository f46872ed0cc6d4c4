"""What `register`, `baseline`, `fit` and `demo` share: their options and the loop over series."""

from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..failures import describe
from ..fit_options import FitOptions
from ..registration.methods import METHODS, Settings, takers
from . import options
from .console import notice, progress_bar

if TYPE_CHECKING:
    from ..pipeline import Options, Outcome

DEFAULT_OUT = Path("t1moco-results")


def _frame_list(ctx: click.Context, param: click.Parameter, texts: tuple[str, ...]) -> Any:
    words = " ".join(texts).replace(",", " ").lower().split()
    if not all(word.isdecimal() or word == "none" for word in words):
        raise click.BadParameter("give frame numbers from 0, as in 3 or 3,5")
    return tuple(int(word) for word in words if word != "none") if texts else None


def output(default: str) -> Callable[[Any], Any]:
    return click.option(
        "-o",
        "--out",
        type=options.PATH,
        metavar="OUT",
        help=f"Each series gets OUT/<name>/.  [default: {DEFAULT_OUT / default}]",
    )


reference = click.option(
    "--reference",
    type=click.IntRange(min=0),
    metavar="FRAME",
    help="Move the frames to this one, counted from 0, not to their mean position.",
)

products = options.stack(
    click.option(
        "--exclude",
        multiple=True,
        callback=_frame_list,
        metavar="FRAMES",
        help="Leave these frames, counted from 0, out of the fit: 3, or 3,5, or none.",
    ),
    click.option(
        "--efficiency-factor",
        type=click.FloatRange(1, 1.5),
        metavar="FACTOR",
        help="Multiply a MOLLI or ShMOLLI T1; some scanners use 1.035.  [default: 1]",
    ),
    click.option(
        "--sasha-parameters",
        type=click.Choice([2, 3]),
        help="Fit SASHA with this many parameters.  [default: 3]",
    ),
    click.option(
        "--contour-weights",
        type=options.PATH,
        metavar="FILE",
        help="What `t1moco train --method contours` wrote.  [default: the shipped network]",
    ),
    click.option("--dicom", is_flag=True, help="Also write DICOM series, from a DICOM source."),
    click.option("--report/--no-report", default=True, help="Write report.html, or do not."),
)

shared = options.stack(
    options.reading,
    click.option(
        "--mask",
        type=options.PATH,
        metavar="MASK",
        help="A label image of the heart, to focus the registration and the quality checks.",
    ),
    products,
    options.overwrite,
    options.threads,
)


network = options.stack(
    click.option(
        "--weights",
        metavar="FILE|paper",
        help="For a network: what `t1moco train` wrote, or paper for the network as its paper "
        "describes it.  [default: the shipped hybrid of a network and a solver]",
    ),
    options.device,
)


def offered_by(command: str) -> options.LiveChoice:
    """The methods that a command offers, less the prefix that repeats its name."""
    return options.LiveChoice(
        lambda: [n.removeprefix(f"{command}-") for n, m in METHODS.items() if m.command == command]
    )


def take_settings(method: str | None, choices: dict[str, Any]) -> Settings:
    """Remove the method's settings from `choices`. Those of another method are refused."""
    given = _take(Settings, choices)
    for name, value in given.items():
        if value not in {"auto", "cpu"} and not (method and name in METHODS[method].settings):
            raise click.UsageError(f"--{name} is only for --method {takers(name)}")
    if method:
        METHODS[method].check()
    return Settings(**given)


def take_options(method: str | None, choices: dict[str, Any]) -> Options:
    """Remove from `choices` all that makes up the `Options`."""
    from ..pipeline import Options

    settings, fit = take_settings(method, choices), FitOptions(**_take(FitOptions, choices))
    return Options(method, settings, fit=fit, **_take(Options, choices))


def run(input_path: Path, out: Path | None, method: str | None, **choices: Any) -> None:
    """Process every series under `input_path`, and exit with status 1 if any of them fails."""
    from ..pipeline import process_all

    job, failed = take_options(method, choices), []
    out = out or DEFAULT_OUT / (method or "fit")
    for found, outcome in process_all(input_path, out, job, progress=progress_bar, **choices):
        failed.append(isinstance(outcome, Exception))
        if isinstance(outcome, Exception):
            message, files = describe(outcome), found.source.files
            named = not files or str(files[0].parent) in message
            notice(f"Error: {message}" if named else f"Error: {files[0]}: {message}")
        else:
            _show(outcome)
    if any(failed):
        if len(failed) > 1:
            notice(f"{sum(failed)} of {len(failed)} series failed.")
        raise click.exceptions.Exit(1)


def _take(kind: type, choices: dict[str, Any]) -> dict[str, Any]:
    given = {part.name: choices.pop(part.name, None) for part in fields(kind)}
    return {name: value for name, value in given.items() if value is not None}


def _show(outcome: Outcome) -> None:
    from ..io.results.record import refit_command
    from ..report.wording import verdict_lines

    result, quality = outcome.result, outcome.result.meta.quality
    for note in result.meta.notes:
        notice(f"  Note: {note}")
    for _, title, reasons in verdict_lines(quality):
        notice(f"  {title}. {' '.join(reasons)}")
    if command := refit_command(result.folder, quality.refit_exclude):
        notice(f"  {quality.refit_effect} To refit without the suspect frames: {command}")
    if outcome.reused:
        notice("  Reused: the input and settings are the same as before.")
    click.echo(result.folder)
