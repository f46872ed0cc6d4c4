"""The training loop. A batch depends on the seed and its step alone, so resuming is exact."""

import hashlib
import logging
import math
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from ...errors import InputError
from ...registration.networks.devices import running_on
from ...registration.networks.network import Network
from ..muon import Muon
from . import losses, runs
from .batches import Bank, Batch, Dice
from .examples import Example, split
from .recipe import Recipe
from .replay import Replayed

log = logging.getLogger(__name__)
_WARM_UP_SHARE = 0.02
_MOST_VALIDATION_BATCHES = 20
_BATCHES_AT_ONCE = 8


def train(
    model: Network,
    examples: Sequence[Example],
    recipe: Recipe,
    out: Path,
    *,
    device: str = "auto",
    resume: bool = False,
    progress: Callable[[int], object] = lambda steps: None,
) -> list[runs.Validation]:
    """Train `model` in place, and leave it with the weights that validated best.

    Each validation rewrites the files in `out`; see `runs`.

    Args:
        resume: Go on from the checkpoint in `out`. Only `steps` and `patience` may differ.
        progress: Called with the number of steps just finished.
    """
    has_truth = all(example.field_mm is not None for example in examples)
    if model.design.network == "moconet" and not has_truth:
        raise InputError("MOCOnet needs the motion of every example; register them first")
    taught, held_out = split(examples, recipe.validation_share, recipe.seed)
    remedy = 'lower `batch_frames=` or `crop=`, give fewer series, or use `device="cpu"`'
    with running_on(device, remedy) as place:
        log.info("Training on %s: %d slices, and %d held out", place, len(taught), len(held_out))
        learner = _Learner(model, recipe, Bank(taught, place), Bank(held_out, place))
        run = runs.Run(out, model, learner.optimiser, recipe, _summary(examples))
        if resume:
            run.restore()
        else:
            run.record(learner.validate(0, []))
        step, recent = run.history[-1].step, []
        progress(step)
        while step < recipe.steps:
            if run.validations_since_best >= recipe.patience:
                log.info("Stopping early: no better validation loss in %d tries", recipe.patience)
                break
            recent.append(learner.learn(step))
            step += 1
            progress(1)
            if step % recipe.validate_every == 0 or step >= recipe.steps:
                run.record(learner.validate(step, recent))
                recent = []
    run.publish()
    model.load_state_dict(run.best)
    model.eval()
    return run.history


class _Learner:
    """A model on its device, with what it learns from and what it is validated on."""

    def __init__(self, model: Network, recipe: Recipe, taught: Bank, held_out: Bank) -> None:
        self.recipe, self.taught, self.held_out, place = recipe, taught, held_out, taught.device
        self.model, self.supervised = model.to(place), model.design.network == "moconet"
        on_gpu = place.type == "cuda"
        helps = on_gpu and torch.cuda.is_bf16_supported(including_emulation=False)
        self.mixed = recipe.precision == "mixed" or (recipe.precision == "auto" and helps)
        # What changes between steps is a tensor, which a CUDA graph reads afresh.
        rate, self.coarse = torch.zeros((), device=place), torch.zeros((), device=place)
        adam = partial(torch.optim.Adam, fused=True, capturable=on_gpu)
        self.optimiser = (Muon if recipe.optimiser == "muon" else adam)(model.parameters(), rate)
        self.descend = Replayed(self._descend) if on_gpu else self._descend
        self.batches: dict[int, Batch] = {}

    def learn(self, step: int) -> Tensor:
        """Take one step, and give its loss without waiting for the device."""
        if step not in self.batches:
            first = step - step % _BATCHES_AT_ONCE
            self.batches = dict(enumerate(self._draw(self.taught, _BATCHES_AT_ONCE, first), first))
        self.optimiser.param_groups[0]["lr"].fill_(learning_rate(step, self.recipe))
        self.coarse.fill_(coarse_weight(step, self.recipe))
        return self.descend(self.batches[step])

    @torch.no_grad()
    def validate(self, step: int, recent: list[Tensor]) -> runs.Validation:
        self.model.eval()
        figures = []
        for number in range(min(4 * len(self.held_out.starts), _MOST_VALIDATION_BATCHES)):
            (batch,) = self._draw(self.held_out, 1, number)
            loss, field = self._judge(batch, 0.0)
            figures.append(torch.stack([loss, losses.error_mm(field, batch)]))
        mean_loss, error_mm = torch.stack(figures).mean(0).tolist()
        if not math.isfinite(mean_loss):
            raise InputError(f"training diverged by step {step}; lower `learning_rate=`")
        training_loss = torch.stack(recent).mean().item() if recent else None
        known = self.held_out.fields_mm is not None
        return runs.Validation(step, training_loss, mean_loss, error_mm if known else None)

    def _draw(self, bank: Bank, number: int, key: int) -> list[Batch]:
        recipe = self.recipe
        dice = Dice(bank.device, recipe.seed, number, key)
        moves = {"predeform": recipe.predeform, "breathe": recipe.predeform or self.supervised}
        # Against such a template, all the motion that is learned comes from the deformation.
        depth = 1.6 if recipe.template == "before" else 1
        return bank.draw(dice, number, recipe.batch_frames, recipe.crop, depth, **moves)

    def _judge(self, batch: Batch, coarse: Tensor | float) -> tuple[Tensor, Tensor]:
        with torch.autocast(batch.frames.device.type, torch.bfloat16, self.mixed, False):
            fields = self.model(batch.frames, batch.n_frames, batch.template)
        if self.supervised:
            return losses.supervised(fields, batch), fields[0]
        return losses.unsupervised(fields, batch, self.recipe, coarse), fields[0]

    def _descend(self, batch: Batch) -> Tensor:
        self.model.train()
        self.optimiser.zero_grad()
        loss, _ = self._judge(batch, self.coarse)
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self.model.parameters(), 1.0)
        self.optimiser.step()
        return loss.detach()


def learning_rate(step: int, recipe: Recipe) -> float:
    """A short warm-up, a plateau, and a straight fall over the last two thirds."""
    rise = (step + 1) / max(_WARM_UP_SHARE * recipe.steps, 20)
    return recipe.learning_rate * min(rise, 1, 1.5 * (1 - step / recipe.steps))


def coarse_weight(step: int, recipe: Recipe) -> float:
    """Coarse images teach a U-Net to reach far, but shift edges, so they fade out."""
    return 2 * (1 - step / recipe.steps)


def _summary(examples: Sequence[Example]) -> dict[str, Any]:
    """Enough to tell one set of examples from another, and nothing that names a subject."""
    digest = hashlib.sha256()
    for example in examples:
        digest.update(example.frames.contiguous().numpy().data)
        digest.update(repr(example.heart).encode())
    subjects = len({example.subject for example in examples})
    return {"slices": len(examples), "subjects": subjects, "sha256": digest.hexdigest()}
