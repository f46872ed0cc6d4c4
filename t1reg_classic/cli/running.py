"""What `register`, `baseline`, `fit` and `demo` share: their options and the loop over series."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..errors import InputError
from ..failures import describe
from ..registration.networks import NETWORKS, require_extra
from . import options
from .console import notice, progress_bar

if TYPE_CHECKING:
    from ..io import Found
    from ..pipeline import Options, Outcome
    from ..registration import Settings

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


def take_settings(method: str | None, choices: dict[str, Any]) -> "Settings":
    """Remove the method's settings from `choices`. Those of another method are refused."""
    from ..registration import Settings

    given = {part.name: choices.pop(part.name, None) for part in fields(Settings)}
    given = {name: value for name, value in given.items() if value not in (None, "auto")}
    for name, value in given.items():
        owners = NETWORKS if name in ("weights", "device") else ("momind-opt",)
        if method not in owners and value != "cpu":
            raise click.UsageError(f"--{name} is only for --method {' or '.join(owners)}")
    if method in NETWORKS:
        require_extra()
    return Settings(**given)


def run(
    input_path: Path,
    out: Path | None,
    method: str | None,
    *,
    times_ms: Any = None,
    scheme: str | None = None,
    select: tuple[str, ...] = (),
    overwrite: bool = False,
    **choices: Any,
) -> list["Outcome"]:
    """Process every series under `input_path`, and exit with status 1 if any of them fails."""
    from .. import io, pipeline
    from ..io.sources import record_sources

    out = out or DEFAULT_OUT / (method or "fit")
    if os.path.lexists(out) and not out.is_dir():
        raise InputError(f"{out} is not a folder; choose another -o")
    inside = not input_path.resolve().is_relative_to(out.resolve())
    scan = io.scan(
        input_path, times_ms=times_ms, scheme=scheme, select=select, exclude=[out] * inside
    )
    if scan.skipped:
        count = sum(len(part.files) for part in scan.skipped)
        notice(f"Skipped {count} other file{'s' * (count > 1)}; `t1moco inspect` says why.")
    series = [_named_as_before(found) if method is None else found for found in scan.found]
    if len({found.name for found in series}) < len(series):
        raise InputError(f"{input_path} holds copies of one result; refit them one at a time")
    # The key comes first, so that no result is without its row if the run is killed.
    fresh = [found for found in series if not (found.problem or (out / found.name).exists())]
    record_sources(out, {found.name: found.source for found in fresh})

    outcomes, redone = [], {}
    try:
        for number, found in enumerate(series, 1):
            notice(f"[{number}/{len(series)}] " * (len(series) > 1) + _title(found))
            with _reporting_failure(found):
                _guard_input(out / found.name, input_path)
                slices = found.geometry.shape[2] if found.geometry and method else 1
                with progress_bar(slices, "slice") as progress:
                    job = _options(method, choices)
                    outcome = pipeline.process(
                        found, out, job, overwrite=overwrite, progress=progress
                    )
                outcomes.append(outcome)
                redone[found.name] = found.source
                _show(outcome)
    finally:
        record_sources(out, redone)
    if failed := len(series) - len(outcomes):
        if len(series) > 1:
            notice(f"{failed} of {len(series)} series failed.")
        raise click.exceptions.Exit(1)
    return outcomes


def _named_as_before(found: "Found") -> "Found":
    from ..pipeline import earlier_result

    try:
        earlier = earlier_result(found)
    except InputError as error:
        return replace(found, problem=str(error))
    return replace(found, name=earlier.name) if earlier else found


def _options(method: str | None, choices: dict[str, Any]) -> "Options":
    from ..fit_options import FitOptions
    from ..pipeline import Options

    given = {name: value for name, value in choices.items() if value is not None}
    fit = {part.name: given.pop(part.name) for part in fields(FitOptions) if part.name in given}
    return Options(method, fit=FitOptions(**fit), **given)


def _guard_input(folder: Path, input_path: Path) -> None:
    """Within the input, only a result may be replaced: anything else may be another source."""
    from ..io.results import is_result

    within = folder.resolve().is_relative_to(input_path.resolve())
    if within and folder.exists() and not is_result(folder):
        raise InputError(f"{folder} is part of the input, which is never replaced; change -o")


@contextmanager
def _reporting_failure(found: "Found") -> Iterator[None]:
    try:
        yield
    except Exception as error:  # whatever spoils one series must not stop the others
        message, files = describe(error), found.source.files
        named = not files or str(files[0].parent) in message
        notice(f"Error: {message}" if named else f"Error: {files[0]}: {message}")


def _title(found: "Found") -> str:
    if found.problem or not found.geometry:
        return found.name
    x, y, slices = found.geometry.shape
    size = f"{x} x {y}" + f", {slices} slices" * (slices > 1)
    return f"{found.name}: {size}, {found.n_frames} frames, scheme {found.scheme}"


def _show(outcome: "Outcome") -> None:
    from ..io.results.record import refit_command
    from ..report.wording import verdicts

    result = outcome.result
    for note in result.record["notes"]:
        notice(f"  Note: {note}")
    for _, title, reasons in verdicts(result.record):
        notice(f"  {title}. {' '.join(reasons)}")
    if command := refit_command(result.folder, result.record["quality"]["refit_exclude"]):
        notice(f"  To refit without the suspect frames: {command}")
    if outcome.reused:
        notice("  Reused: the input and settings are the same as before.")
    click.echo(result.folder)
