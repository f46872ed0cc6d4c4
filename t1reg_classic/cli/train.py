"""`t1moco train`."""

from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..errors import InputError
from ..registration.networks import NETWORKS, require_extra, weights_file
from ..registration.networks.design import Design
from ..training.motion.recipe import LOSSES, PRECISIONS, TEMPLATES, Recipe
from . import options
from .console import progress_bar

if TYPE_CHECKING:
    from ..training.motion.examples import Example

_UNET_ONLY = ("loss", "template", "smoothness", "smallness", "plain")


def _choice(name: str, kind: Any, text: str) -> Callable[[Any], Any]:
    """An option for a field of `Recipe`, which holds its default and checks its range."""
    default = getattr(Recipe, name.replace("-", "_"))
    return click.option(f"--{name}", type=kind, help=f"{text}  [default: {default}]")


def _widths(ctx: click.Context, param: click.Parameter, text: str | None) -> Any:
    return text and tuple(click.INT(word, param, ctx) for word in text.replace(",", " ").split())


@click.command("train")
@click.argument("input_path", metavar="[INPUT]", type=options.PATH, required=False)
@click.option(
    "--method",
    "network",
    type=click.Choice(NETWORKS),
    default="unet",
    show_default=True,
    help="The network to train.",
)
@click.option(
    "-o",
    "--out",
    type=options.PATH,
    metavar="OUT",
    help="The folder for weights, checkpoint and curves.  [default: t1moco-training/<method>]",
)
@click.option(
    "--simulate",
    type=click.IntRange(2, 100_000),
    metavar="N",
    help="Train on N simulated subjects, instead of INPUT.",
)
@click.option(
    "--hearts",
    type=options.PATH,
    metavar="TABLE",
    help="The heart's centre in INPUT's series, in the columns series, i and j.",
)
@click.option("--fine-tune", is_flag=True, help="Start from the shipped weights.")
@click.option("--weights", type=options.PATH, metavar="FILE", help="Start from these weights.")
@click.option("--resume", is_flag=True, help="Go on from OUT's checkpoint.")
@_choice("steps", int, "Stop after this many steps.")
@_choice("seed", int, "Fixes the first weights, the split and the batches.")
@_choice("learning-rate", float, "The schedule's peak.")
@_choice("batch-frames", int, "Frames in a step.")
@_choice("crop", int, "The side of a training image, in the network's pixels.")
@_choice("validation-share", float, "The share of subjects held out.")
@_choice("validate-every", int, "Steps between validations and checkpoints.")
@_choice("patience", int, "Stop after this many validations without a better one.")
@_choice("precision", click.Choice(PRECISIONS), "auto is mixed on a GPU that has bfloat16.")
@click.option("--predeform/--no-predeform", default=True, help="Apply pre-deformation, or do not.")
@_choice("loss", click.Choice(LOSSES), "U-Net: the similarity.")
@_choice("template", click.Choice(TEMPLATES), "U-Net: what mo-MIND or MIND compares a frame with.")
@_choice("smoothness", float, "U-Net: the weight of the smoothness penalty.")
@_choice("smallness", float, "U-Net: the weight of the small-deformation penalty.")
@click.option("--plain", is_flag=True, default=None, help="U-Net: a decoder without matching.")
@click.option("--encoder", callback=_widths, metavar="A,B,C,D", help="Channels, finest first.")
@click.option("--decoder", callback=_widths, metavar="A,B,C,D", help="Channels, finest first.")
@options.device
@options.reading
@options.overwrite
@options.threads
def command(
    input_path: Path | None,
    network: str,
    out: Path | None,
    simulate: int | None,
    hearts: Path | None,
    fine_tune: bool,
    weights: Path | None,
    resume: bool,
    device: str,
    overwrite: bool,
    **choices: Any,
) -> None:
    """Train or fine-tune a network on the series in INPUT, or on the simulator.

    Each folder directly under INPUT is one subject. Use the result with
    `t1moco register --method METHOD --weights OUT`.
    """
    given = {name: value for name, value in choices.items() if value is not None}
    shape, plan = (
        {part.name: given.pop(part.name) for part in fields(kind) if part.name in given}
        for kind in (Design, Recipe)
    )
    pretrained = fine_tune or weights is not None
    if (input_path is None) == (simulate is None):
        raise click.UsageError("give either INPUT or --simulate N")
    if simulate and (hearts or any(len(value) for value in given.values())):
        raise click.UsageError("--hearts, --times, --scheme and --series need INPUT")
    if network != "unet" and (wrong := [name for name in _UNET_ONLY if name in shape | plan]):
        raise click.UsageError(f"--{wrong[0]} is only for --method unet")
    if pretrained and shape:
        raise click.UsageError(f"the starting weights fix --{next(iter(shape))}; leave it out")
    if resume and overwrite:
        raise click.UsageError("give either --resume or --overwrite")
    try:
        design, recipe = Design(network, **shape), Recipe(**plan)
    except InputError as error:
        raise click.UsageError(str(error)) from error

    require_extra("matplotlib")
    from ..io.results.staging import check_replaceable, locked
    from ..registration.networks import hybrids as networks
    from ..registration.networks import inference
    from ..registration.networks.weights import load
    from ..training.motion import examples, runs
    from ..training.motion import loop as training

    inference.prepare_device(device)
    model = load(network, weights) if pretrained else networks.build(design, recipe.seed)
    out = out or Path("t1moco-training", network)
    if out.exists() and not out.is_dir():
        raise InputError(f"{out} is not a folder; choose another -o")
    with locked(out / "run"):
        for name in () if resume else runs.FILES:
            start = [weights_file(network, weights)] if pretrained else []
            check_replaceable(out / name, overwrite, start, "holds a run that --resume continues")
        pool = []
        if input_path:
            pool = _read(input_path, hearts, labelled=network == "moconet", **given)
        with progress_bar(simulate or 0, "subject") as progress:
            for number in range(simulate or 0):
                pool.append(examples.simulated(number, recipe.seed))
                progress(1)
        with progress_bar(recipe.steps, "step") as progress:
            training.train(
                model, pool, recipe, out, device=device, resume=resume, progress=progress
            )
    click.echo(out / runs.WEIGHTS)


def _read(root: Path, table: Path | None, *, labelled: bool, **reading: Any) -> list["Example"]:
    from .. import io
    from ..training.motion import cohort

    series = io.scan(root, **reading).found
    if problem := next((found.problem for found in series if found.problem), None):
        raise InputError(problem)
    hearts = cohort.read_hearts(table, series) if table else {}
    pool: list[Example] = []
    with progress_bar(len(series), "series") as progress:
        for found, subject in zip(series, cohort.subjects_of(series, root), strict=True):
            pool += cohort.examples_of(found, subject, hearts, labelled=labelled)
            progress(1)
    return pool
