"""`t1moco train`."""

import atexit
import gc
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from ..errors import as_flags
from ..registration.networks import NETWORKS
from ..registration.networks.design import ChoiceError
from ..training.motion.launch import train_network
from ..training.motion.recipe import LOSSES, OPTIMISERS, PRECISIONS, TEMPLATES, Recipe
from . import options
from .console import notice, progress_bar

_FOR_CONTOURS = {"labels", "weights", "steps", "learning_rate", "seed", "device", "overwrite"}
_CONTOUR_STEPS = 500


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
    type=click.Choice([*NETWORKS, "contours"]),
    default="unet",
    show_default=True,
    help="unet and moconet are hybrids, unless --plain. contours finds the heart.",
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
@click.option(
    "--labels", type=options.PATH, metavar="DIR", help="Contours: NAME.nii.gz for each result."
)
@click.option("--fine-tune", is_flag=True, help="Start from the shipped weights.")
@click.option("--weights", metavar="FILE|paper", help="Start from these weights.")
@click.option("--resume", is_flag=True, help="Go on from OUT's checkpoint.")
@_choice("steps", int, "Stop after this many steps.")
@_choice("seed", int, "Fixes the first weights, the split and the batches.")
@_choice("learning-rate", float, "The schedule's peak.")
@_choice("optimiser", click.Choice(OPTIMISERS), "muon learns more in a short run.")
@_choice("batch-frames", int, "Frames in a step.")
@_choice("crop", int, "The side of a training image, in the network's pixels.")
@_choice("validation-share", float, "The share of subjects held out.")
@_choice("validate-every", int, "Steps between validations and checkpoints.")
@_choice("patience", int, "Stop after this many validations without a better one.")
@_choice("precision", click.Choice(PRECISIONS), "auto is mixed on a GPU that has bfloat16.")
@click.option(
    "--predeform/--no-predeform",
    default=True,
    help="Apply pre-deformation, or do not.",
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
def command(path: Path | None, out: Path | None, method: str, **choices: Any) -> None:
    """Train or fine-tune a network on the series in INPUT, or on the simulator.

    Each folder directly under INPUT is one subject. Use the result with
    `t1moco register --method METHOD --weights OUT`.

    For contours, INPUT is results or a cohort, and the network is fine-tuned on the slices drawn
    or accepted in review, and on --labels. It takes 500 steps at a rate of 0.0001 by default.
    """
    # Triton, which PyTorch's optimisers import, lists whatever is not collected at exit as a leak.
    atexit.unregister(gc.freeze)
    source = click.get_current_context().get_parameter_source
    given = {name: x for name, x in choices.items() if source(name) is not ParameterSource.DEFAULT}
    try:
        if method == "contours":
            _tune_contours(path, out or Path("t1moco-training", method), **given)
        elif "labels" in given:
            raise ChoiceError("--labels is only for --method contours")
        else:
            click.echo(train_network(path, out, method, bar=progress_bar, **given))
    except ChoiceError as error:
        raise click.UsageError(as_flags(str(error))) from error


def _tune_contours(path: Path | None, out: Path, fine_tune: bool = True, **given: Any) -> None:
    """The contour network is always fine-tuned, so that flag changes nothing."""
    if wrong := sorted(given.keys() - _FOR_CONTOURS):
        raise ChoiceError(f"`{wrong[0]}=` is only for --method unet or moconet")
    if path is None:
        raise ChoiceError("give INPUT, the results to learn from")
    from ..training.contours import tuning

    with progress_bar(given.setdefault("steps", _CONTOUR_STEPS), "step") as progress:
        tuned = tuning.fine_tune(path, out, advance=progress, **given)
    click.echo(tuned)
    notice(f"Next: t1moco register INPUT --contour-weights {tuned.weights}")
