"""`t1moco train`."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from ..errors import as_flags
from ..registration.networks import NETWORKS
from ..registration.networks.design import ChoiceError
from ..training.motion.launch import train_network
from ..training.motion.recipe import LOSSES, PRECISIONS, TEMPLATES, Recipe
from . import options
from .console import progress_bar


def _choice(name: str, kind: Any, text: str) -> Callable[[Any], Any]:
    """An option for a field of `Recipe`, which holds its defaults and checks its range."""
    recipes = Recipe(), *map(Recipe.published, NETWORKS)
    usual, unet, moconet = (getattr(recipe, name.replace("-", "_")) for recipe in recipes)
    plain = f"{unet}" if moconet in (usual, unet) else f"{unet} for unet and {moconet} for moconet"
    default = f"{usual}" if usual == unet else f"{usual}; with --plain, {plain}"
    return click.option(f"--{name}", type=kind, help=f"{text}  [default: {default}]")


def _widths(ctx: click.Context, param: click.Parameter, text: str | None) -> Any:
    return text and tuple(click.INT(word, param, ctx) for word in text.replace(",", " ").split())


@click.command("train")
@click.argument("path", metavar="[INPUT]", type=options.PATH, required=False)
@click.option(
    "--method",
    type=click.Choice(NETWORKS),
    default="unet",
    show_default=True,
    help="The network to train: unet and moconet are hybrids, unless --plain.",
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
@click.option(
    "--plain", is_flag=True, help="The network as its paper describes it: no solver inside."
)
@click.option("--fine-tune", is_flag=True, help="Start from the shipped weights.")
@click.option("--weights", metavar="FILE|paper", help="Start from these weights.")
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
@click.option(
    "--predeform/--no-predeform",
    default=None,
    help="Apply pre-deformation, the default, or do not.",
)
@_choice("loss", click.Choice(LOSSES), "U-Net: the similarity.")
@_choice("template", click.Choice(TEMPLATES), "U-Net: what the similarity compares a frame with.")
@_choice("smoothness", float, "U-Net: the weight of the smoothness penalty.")
@_choice("smallness", float, "U-Net: the weight of the small-deformation penalty.")
@click.option("--passes", type=int, help="How often the trained network is run on a series.")
@click.option("--encoder", callback=_widths, metavar="A,B,C,D", help="Channels, finest first.")
@click.option("--decoder", callback=_widths, metavar="A,B,C,D", help="Channels, finest first.")
@options.device
@options.reading
@options.overwrite
@options.threads
def command(path: Path | None, **choices: Any) -> None:
    """Train or fine-tune a network on the series in INPUT, or on the simulator.

    Each folder directly under INPUT is one subject. Use the result with
    `t1moco register --method METHOD --weights OUT`.
    """
    given = {name: value for name, value in choices.items() if value is not None}
    if not given["select"]:
        del given["select"]
    try:
        click.echo(train_network(path, bar=progress_bar, **given))
    except ChoiceError as error:
        raise click.UsageError(as_flags(str(error))) from error
