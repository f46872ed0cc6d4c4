"""`t1moco evaluate`."""

import re
from dataclasses import asdict, fields
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..errors import InputError, T1MocoError
from ..failures import describe
from . import options
from .console import notice, progress_bar

if TYPE_CHECKING:
    from collections.abc import Callable

    from ..analysis.comparison import Difference, Figures
    from ..io.results import Result

_PLACEHOLDER = re.compile(r"\{(name|stem|folder)\}")
_TRUTH_FILES = {
    "mask": "frame_labels.nii.gz",
    "landmarks": "landmarks.csv",
    "forward": "forward.nii.gz",
}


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
    help="Write a row per result, and the tests to FILE.wilcoxon.csv.",
)
@options.overwrite
@options.threads
def command(
    folders: tuple[Path, ...],
    truth: Path | None,
    blood_label: int,
    wall_label: int,
    out: Path | None,
    overwrite: bool,
    **files: str | None,
) -> None:
    """Measure how well series were corrected, and compare methods.

    Each of RESULTS is one method's output folder, or a result in it. For several series, a FILE
    holds {name} for the result's name, or {folder} and {stem} for its source file's.
    """
    from ..analysis.comparison import compare
    from ..io.results import open_result
    from ..io.results.staging import check_replaceable

    patterns = {kind: text for kind, text in files.items() if text}
    if (truth and patterns) or {"motion", "forward"} <= set(patterns):
        raise click.UsageError("Give --truth alone, and only one of --motion and --forward.")
    if blood_label == wall_label:
        raise click.UsageError("Blood and wall need two different labels.")
    outputs = [out, out.with_suffix(".wilcoxon.csv")] if out else []
    for file in outputs:
        check_replaceable(file, overwrite, [*folders, *map(Path, patterns.values())])
    methods = _methods(folders)
    if len({folder.name for found in methods.values() for folder in found}) > 1:
        for kind, text in patterns.items():
            if not _PLACEHOLDER.search(text):
                raise click.UsageError(
                    f"There are several series, so --{kind} needs {{name}}, {{stem}} or {{folder}}."
                )

    sources = cache(_sources)
    figures: dict[str, dict[str, dict[str, float]]] = {method: {} for method in methods}
    work = [(method, folder) for method, found in methods.items() for folder in found]
    with progress_bar(len(work), "result") as advance:
        for method, folder in work:
            try:
                result = open_result(folder)
                paths = _paths(result, truth, patterns, sources)
                figures[method][folder.name] = _measure(result, paths, blood_label, wall_label)
            except (T1MocoError, OSError) as error:
                notice(f"Error: {method}/{folder.name}: {describe(error)}")
            advance(1)
    if measured := sum(map(len, figures.values())):
        differences = compare(figures)
        _show(figures, differences)
        if outputs:
            _write(outputs, figures, differences)
        if not (truth or "mask" in patterns):
            notice("T1 SD, R squared, Dice and contour distance need --mask or --truth.")
    if measured < len(work):
        raise click.exceptions.Exit(1)


def _methods(folders: tuple[Path, ...]) -> dict[str, list[Path]]:
    """Result folders by method, which is the name of the folder that they are in."""
    from ..io.results import RECORD, is_result

    groups: dict[Path, set[Path]] = {}
    for folder in folders:
        inside = [file.parent for file in folder.resolve().glob(f"[!.]*/{RECORD}")]
        if not (found := [folder.resolve()] if is_result(folder) else inside):
            raise InputError(f"{folder}: it holds no result; give OUT of `t1moco register`")
        groups.setdefault(found[0].parent, set()).update(found)
    distinct = len({parent.name for parent in groups}) == len(groups)
    return {p.name if distinct else str(p): sorted(found) for p, found in groups.items()}


def _sources(out: Path) -> dict[str, Path]:
    from ..io.formats.tables import read_table
    from ..io.sources import KEY

    rows = read_table(out / KEY, ["result", "source"]) if (out / KEY).exists() else []
    return {row["result"]: Path(row["source"]) for row in rows if row["source"]}


def _paths(
    result: "Result",
    truth: Path | None,
    patterns: dict[str, str],
    sources: "Callable[[Path], dict[str, Path]]",
) -> dict[str, Path]:
    values = {"name": result.folder.name}
    if source := sources(result.folder.parent).get(result.folder.name):
        values |= {"folder": str(source.parent), "stem": Path(source.name.removesuffix(".gz")).stem}
    if truth:
        names = [values[key] for key in ("stem", "name") if key in values]
        for folder in (root / name for root in (truth / "truth", truth) for name in names):
            if (folder / "truth.json").is_file():
                return {kind: folder / name for kind, name in _TRUTH_FILES.items()}
        raise InputError(f"{truth} has no truth for {names[0]}; give OUT of `t1moco simulate`")

    def fill(match: re.Match[str]) -> str:
        if match[1] not in values:
            raise InputError(f"no sources.csv lists this result, so use {{name}}, not {match[0]}")
        return values[match[1]]

    return {kind: Path(_PLACEHOLDER.sub(fill, text)) for kind, text in patterns.items()}


def _measure(
    result: "Result", paths: dict[str, Path], blood_label: int, wall_label: int
) -> dict[str, float]:
    from ..analysis.measures import Reference, measure
    from ..analysis.references import read_landmarks, read_motion
    from ..io.formats.masks import read_masks

    motion = result.motion
    known: dict[str, Any] = {"blood_label": blood_label, "wall_label": wall_label}
    if "mask" in paths:
        known["labels"] = read_masks(paths["mask"], motion.geometry, motion.n_frames)
    if "landmarks" in paths:
        known["landmarks"] = read_landmarks(paths["landmarks"], motion)
    if "motion" in paths:
        known["forward"] = read_motion(paths["motion"], motion).inverse()
    if "forward" in paths:
        known["forward"] = read_motion(paths["forward"], motion)
    return measure(motion, result.maps if result.has_maps else None, Reference(**known))


def _show(figures: "Figures", differences: list["Difference"]) -> None:
    import numpy as np

    from ..analysis.comparison import measure_names, values_of

    def summary(method: str, measure: str) -> str:
        values = list(values_of(figures, method, measure).values())
        digits = 1 if measure.endswith("_ms") else 3
        spread = f" +/- {np.std(values, ddof=1):.{digits}f}" if len(values) > 1 else ""
        return f"{np.mean(values):.{digits}f}{spread}" if values else "-"

    rows = [["mean +/- SD", *figures], ["series", *(str(len(part)) for part in figures.values())]]
    rows += [[name, *(summary(m, name) for m in figures)] for name in measure_names(figures)]
    _print_table(rows)
    if differences:
        click.echo()
        rows = [["Wilcoxon signed-rank test", "measure", "pairs", "median difference", "p"]]
        rows += [
            [
                f"{d.second} - {d.first}",
                d.measure,
                f"{d.pairs}",
                f"{d.median_difference:+.3f}",
                f"{d.p:.2g}",
            ]
            for d in differences
        ]
        _print_table(rows)
    elif len(figures) > 1:
        notice("A Wilcoxon test needs two or more series that two methods share.")


def _print_table(rows: list[list[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        click.echo("   ".join(map(str.ljust, row, widths)).rstrip())


def _write(outputs: list[Path], figures: "Figures", differences: list["Difference"]) -> None:
    from ..analysis.comparison import Difference, measure_names
    from ..io.formats.tables import write_csv
    from ..io.results.staging import locked, staged

    rows: list[dict[str, Any]] = [
        {"method": method, "result": name, **row}
        for method, series in figures.items()
        for name, row in series.items()
    ]
    tables = [
        (["method", "result", *measure_names(figures)], rows),
        ([column.name for column in fields(Difference)], list(map(asdict, differences))),
    ]
    for path, (columns, table) in zip(outputs, tables, strict=True):
        with locked(path), staged(path) as file:
            write_csv(file, columns, table)
    notice(f"Wrote {outputs[0]} and {outputs[1]}")
