"""A whole training run, from a user's choices. PyTorch loads only once they are checked."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...errors import InputError
from ...registration.networks import PAPER, require_extra, weights_file
from ...registration.networks.design import ChoiceError, Design
from .recipe import Recipe

if TYPE_CHECKING:
    from .examples import Example

# From a number of steps and their unit, to a function that counts the finished ones.
Bar = Callable[[int, str], AbstractContextManager[Callable[[int], object]]]
_UNET_ONLY = ("loss", "template", "smoothness", "smallness")


def train_network(
    path: Path | str | None = None,
    out: Path | str | None = None,
    method: str = "unet",
    *,
    simulate: int | None = None,
    hearts: Path | str | None = None,
    plain: bool = False,
    fine_tune: bool = False,
    weights: Path | str | None = None,
    resume: bool = False,
    overwrite: bool = False,
    device: str = "auto",
    bar: Bar = lambda total, unit: nullcontext(lambda steps: None),
    **choices: Any,
) -> Path:
    """Train a registration network, and give the file of its best weights.

    Args:
        path: The series. Each folder directly under it is one subject.
        simulate: The number of simulated subjects to train on instead.
        hearts: A table of the heart's voxel in each series, in the columns series, i and j.
        plain: The network as its paper describes it, rather than the hybrid.
        fine_tune, weights: Start from the shipped weights, or from these.
        choices: Fields of `Design` and `Recipe`, and the options of `io.scan`.
    """
    shape, plan = (
        {part.name: choices.pop(part.name) for part in fields(kind) if part.name in choices}
        for kind in (Design, Recipe)
    )
    start = weights or (PAPER if plain and fine_tune else None)
    pretrained = fine_tune or weights is not None
    if (path is None) == (simulate is None):
        raise ChoiceError("give either series to read or `simulate=`")
    if simulate and (given := [*choices, *["hearts"] * bool(hearts)]):
        raise ChoiceError(f"`{given[0]}=` needs series to read; leave it out with `simulate=`")
    if method != "unet" and (given := [name for name in _UNET_ONLY if name in plan]):
        raise ChoiceError(f'`{given[0]}=` is only for `method="unet"`')
    if pretrained and (given := [*shape, *["plain"] * (plain and start != PAPER)]):
        raise ChoiceError(f"the starting weights fix `{given[0]}=`; leave it out")
    if resume and overwrite:
        raise ChoiceError("give either `resume=True` or `overwrite=True`")
    design, recipe = (Design.published if plain else Design)(method, **shape), Recipe(**plan)

    require_extra()
    from ...io.results.staging import check_replaceable, locked
    from ...registration.networks.devices import choose_device
    from ...registration.networks.weights import build, load
    from . import examples, loop, runs

    choose_device(device)  # before the long wait for the examples
    out = Path(out or Path("t1moco-training", method))
    if out.exists() and not out.is_dir():
        raise InputError(f"{out} is not a folder; choose another `out=`")
    if resume and plain and runs.checkpoint(out)[1]["design"]["kind"] == "unmatched":
        design = Design(method, kind="unmatched", **shape)  # what `plain` meant in format 1
    model = load(method, start) if pretrained else build(design, recipe.seed)
    if model.design.kind == PAPER:
        recipe = Recipe.published(method, **plan)
    with locked(out / "run"):
        for name in () if resume else runs.FILES:
            inputs = [weights_file(method, start)] * pretrained
            check_replaceable(out / name, overwrite, inputs, "holds a run that `resume=` continues")
        pool = _read(Path(path), hearts, method == "moconet", bar, choices) if path else []
        # A template of moving frames has doubled edges, and teaches little.
        stride = 2 if recipe.template == "before" else 1
        with bar(simulate or 0, "subject") as progress:
            for number in range(simulate or 0):
                pool.append(examples.simulated(stride * number, recipe.seed))
                progress(1)
        with bar(recipe.steps, "step") as progress:
            loop.train(model, pool, recipe, out, device=device, resume=resume, progress=progress)
    return out / runs.WEIGHTS


def _read(
    root: Path, table: Path | str | None, labelled: bool, bar: Bar, reading: Mapping[str, Any]
) -> list[Example]:
    from ... import io
    from . import cohort

    series = io.scan(root, **reading).found
    if problem := next((found.problem for found in series if found.problem), None):
        raise InputError(problem)
    hearts = cohort.read_hearts(Path(table), series) if table else {}
    pool: list[Example] = []
    with bar(len(series), "series") as progress:
        for found, subject in zip(series, cohort.subjects_of(series, root), strict=True):
            pool += cohort.examples_of(found, subject, hearts, labelled=labelled)
            progress(1)
    return pool
