"""The options by which `segments` and `ecv` take what the user drew."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..errors import InputError
from . import options
from .console import notice

if TYPE_CHECKING:
    from ..analysis.segments import Table
    from ..heart.outline import Outline

_PER_SLICE = ("mask", "rv_anterior", "rv_inferior", "level", "slice_index")


def _point(ctx: click.Context, param: click.Parameter, text: str | None) -> Any:
    if text is None:
        return None
    try:
        i, j = map(float, text.strip("()[] ").replace(",", " ").split())
    except ValueError:
        i = j = math.nan
    if not math.isfinite(i + j):
        raise click.BadParameter("give two voxel indices, as in 112,87")
    return i, j


def _insertion(which: str) -> Any:
    meaning = f"The {which} RV insertion point, as voxel indices from 0."
    return click.option(f"--rv-{which}", metavar="I,J", callback=_point, help=meaning)


def _margin(flag: str, side: str) -> Any:
    meaning = f"Leave out this {side} share of the wall's thickness.  [default: 20]"
    kind = click.FloatRange(0, 90)
    return click.option(
        f"--{flag}-margin", f"{flag}_margin_pct", type=kind, metavar="PERCENT", help=meaning
    )


labels = options.stack(
    click.option("--blood-label", type=int, metavar="N", help="Of LV blood.  [default: 1]"),
    click.option("--wall-label", type=int, metavar="N", help="Of myocardium.  [default: 2]"),
    _margin("endo", "inner"),
    _margin("epi", "outer"),
)

drawing = options.stack(
    click.option(
        "--mask",
        type=options.PATH,
        metavar="MASK",
        help="A label image to measure by.",
    ),
    _insertion("anterior"),
    _insertion("inferior"),
    click.option(
        "--level",
        type=click.Choice(["basal", "mid", "apical"], case_sensitive=False),
        help="The slice's level.",
    ),
    click.option(
        "--slice",
        "slice_index",
        type=click.IntRange(min=0),
        metavar="K",
        help="The slice, from 0, where there are several.",
    ),
    click.option(
        "--table",
        type=options.PATH,
        metavar="FILE.csv",
        help="In place of the above, a row a slice: result, mask, level, rv_anterior_i, "
        "rv_anterior_j, rv_inferior_i, rv_inferior_j and, if needed, slice and frame.",
    ),
    click.option(
        "--frame",
        type=click.IntRange(min=0),
        metavar="FRAME",
        help="Mask and points were drawn on this source frame, not on the map.",
    ),
    labels,
)


def outlines_of(table: Path | None, choices: dict[str, Any]) -> list[tuple[str, Outline]]:
    """Each outline that the options give, with the text of its row's `result` cell."""
    from ..heart.outline import Outline, read_outlines

    given = {name: value for name, value in choices.items() if value is not None}
    if table and any(name in given for name in _PER_SLICE):
        raise click.UsageError("With --table, masks, points, levels and slices go in the table.")
    if table:
        return read_outlines(table, **given)
    try:
        return [("", Outline(**given))]
    except InputError as error:
        raise click.UsageError(str(error)) from error


def files_of(table: Path | None, drawn: list[tuple[str, Outline]]) -> list[Path]:
    """What the user gave, which no output may replace."""
    given = [table, *(outline.mask for _, outline in drawn)]
    return [file for file in given if isinstance(file, Path)]


def show(table: Table, column: str, files: list[Path]) -> None:
    """The main column on standard output, and the files on standard error."""
    width = max(len(row["region"]) for row in table.rows)
    for part in table.slices:
        click.echo(f"{part.rows[0]['result']}, slice {part.placed.slice_index}: {column}")
        for row in part.rows:
            value = "no value" if row[column] is None else f"{row[column]:7.1f}"
            reach = row[column.replace("median", "uncertainty")]
            doubt = "" if reach is None else f" +/- {reach:<5.1f} {row['verdict']}"
            click.echo(f"  {row['segment'] or '':>2} {row['region']:<{width}} {value}{doubt}")
    for warning in table.warnings:
        notice(f"Warning: {warning}")
    click.echo(f"Wrote {', '.join(map(str, files))}", err=True)
