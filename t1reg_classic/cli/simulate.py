"""`t1moco simulate`."""

import json
import shlex
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from .. import __version__
from ..errors import InputError
from ..scheme import Scheme
from . import options
from .console import notice, progress_bar

if TYPE_CHECKING:
    from ..series import Series
    from ..simulate import Truth

TRUTH_VERSION = 1


def _number(flag: str, meaning: str) -> Any:
    return click.option(flag, type=float, metavar="X", help=meaning)


@click.command("simulate")
@click.option(
    "-o",
    "--out",
    type=options.PATH,
    default="t1moco-simulated",
    show_default=True,
    help="Gets series/ and truth/.",
)
@click.option("--seed", type=click.IntRange(min=0), default=0, help="Of the first series.")
@click.option("--count", type=click.IntRange(1, 100_000), default=1, help="Series, a seed each.")
@click.option("--random", is_flag=True, help="Draw every choice not given here from a wide range.")
@click.option(
    "--scheme",
    type=click.Choice(Scheme, case_sensitive=False),
    help="STONE is ir; none is a joint T1 and T2 series with no times.  [default: molli]",
)
@click.option("--pattern", metavar="TEXT", help="MOLLI's pattern, such as '3(3)3(3)5'.")
@click.option("--post-contrast/--native", default=None, help="A seed has one anatomy for both.")
@click.option("--phase", is_flag=True, default=None, help="Write complex frames.")
@click.option("--shape", type=int, nargs=2, metavar="X Y", help="Pixels.  [default: 192 160]")
@_number("--spacing-mm", "Pixel size.  [default: 1.5]")
@_number("--snr", "Of fully recovered myocardium.  [default: 40]")
@_number("--heart-rate-bpm", "[default: 65]")
@click.option("--level", type=click.Choice(["basal", "mid", "apical"]), help="[default: mid]")
@_number("--position", "From 0 at the base to 1 at the apex, in place of --level.")
@click.option(
    "--view",
    type=click.Choice(["short-axis", "long-axis", "excised", "abdomen", "phantom"]),
    help="[default: short-axis]",
)
@click.option("--disease", type=click.Choice(["hypertrophy", "dilatation", "infarct"]))
@click.option(
    "--varied", is_flag=True, default=None, help="Widen the anatomy, contrast and artefacts."
)
@_number("--wall-mm", "Wall thickness.  [default: 7 to 11]")
@_number("--rotation-deg", "Of the body in the image.  [default: 0]")
@click.option("--off-centre-mm", type=float, nargs=2, metavar="X Y", help="The heart's place.")
@_number("--haematocrit", "As a fraction.  [default: 0.42]")
@_number("--ecv", "As a fraction.  [default: 0.26]")
@click.option("--lesion", type=float, nargs=2, metavar="MM DEG", help="Its diameter and angle.")
@_number("--breathing-mm", "Range of the heart's positions.  [default: 10]")
@_number("--breathing-deg", "From the line of the chest wall.  [default: -20 to 20]")
@_number("--contraction", "SD of the cavity's relative radius.  [default: 0.02]")
@_number("--predeform", "Share of Yue's pre-deformation, 0 to 1.  [default: 0]")
@_number("--hold-offset-mm", "Shift of the whole breath-hold.  [default: 0]")
@click.option(
    "--fault",
    type=click.Choice(["through-plane", "mistrigger", "corrupt"]),
    help="Spoil one frame.",
)
@click.option("--fault-frame", type=int, metavar="FRAME", help="From 0.  [default: any]")
@options.overwrite
@options.threads
def command(
    out: Path, seed: int, count: int, random: bool, overwrite: bool, **choices: Any
) -> None:
    """Make short-axis series with known motion, labels and T1.

    OUT/series is an INPUT for the other commands, and `t1moco evaluate --truth OUT` scores them.
    """
    from ..io.results.staging import check_replaceable, locked, staged
    from ..simulate import Case, Lesion, random_case, simulate

    fixed = {name: value for name, value in choices.items() if value is not None}
    if "lesion" in fixed:
        fixed["lesion"] = Lesion(*fixed["lesion"])
    if "pattern" in fixed:
        fixed.setdefault("scheme", Scheme.MOLLI)
    try:
        case = Case(**fixed)
    except InputError as error:
        raise click.UsageError(str(error)) from error
    with progress_bar(count, "series") as advance:
        for number in range(seed, seed + count):
            series, truth = simulate(number, random_case(number, **fixed) if random else case)
            file, folder = out / "series" / f"{series.name}.nii.gz", out / "truth" / series.name
            for path in (file, folder):
                check_replaceable(path, overwrite, ())
            with locked(folder), staged(folder) as work:
                _write_truth(truth, work)
                _write_rounded(series, file)
            advance(1)
    notice(f"Wrote {count} series to {out / 'series'}, and the truth to {out / 'truth'}.")
    notice(f"Next: t1moco register {shlex.quote(str(out / 'series'))}")


def _write_rounded(series: Series, file: Path) -> None:
    """Whole numbers, as a scanner stores; they also compress well."""
    from ..io import write_series

    file.parent.mkdir(parents=True, exist_ok=True)
    write_series(replace(series, frames=series.frames.round()), file)


def _write_truth(truth: Truth, folder: Path) -> None:
    from ..io.formats import nifti, tables

    _write_rounded(truth.still, folder / "still.nii.gz")
    images: dict[str, Any] = {
        "displacement": truth.motion.displacement_mm,
        "forward": truth.forward.displacement_mm,
        "frame_labels": truth.frame_labels,
        "labels": truth.labels,
        "tissues": truth.tissues,
        "t1": truth.t1_ms,
    }
    for name, image in images.items():
        nifti.write(folder / f"{name}.nii.gz", image, truth.motion.geometry)
    names = ("rv_anterior", "rv_inferior")[: len(truth.insertions)]
    rows = [
        {"landmark": name, "slice": 0, "frame": frame, "i": i, "j": j}
        for frame, points in enumerate(truth.frame_insertions.round(3).tolist())
        for name, (i, j) in zip(names, points, strict=True)
    ]
    tables.write_csv(folder / "landmarks.csv", ["landmark", "slice", "frame", "i", "j"], rows)
    record = {
        "format_version": TRUTH_VERSION,
        "tool_version": __version__,
        "seed": truth.seed,
        "case": asdict(truth.case),
        "fault_frame": truth.fault_frame,
        "tissue_t1_ms": {tissue.name.lower(): t1 for tissue, t1 in truth.tissue_t1_ms.items()},
        **dict(zip(names, truth.insertions.round(3).tolist(), strict=True)),
    }
    (folder / "truth.json").write_text(json.dumps(record, indent=2) + "\n", encoding="utf-8")
