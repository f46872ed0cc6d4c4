"""The training loop. A batch depends on the seed and its step alone, so resuming is exact."""

import hashlib
import logging
import math
from collections.abc import Callable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ...errors import InputError
from ...registration.networks.hybrids import Layer, Network
from ...registration.networks.inference import prepare_device
from . import losses, runs
from .batches import Batch, draw_batch
from .examples import Example, split
from .recipe import Recipe

log = logging.getLogger(__name__)
_WARM_UP_STEPS = 20
_MOST_VALIDATION_BATCHES = 40

Trial = tuple[Batch, Tensor]  # with the jitter that its loss takes


def train(
    model: Network,
    examples: Sequence[Example],
    recipe: Recipe,
    out: Path,
    *,
    device: str = "auto",
    resume: bool = False,
    progress: Callable[[int], object] | None = None,
) -> list[runs.Validation]:
    """Train `model` in place, and leave it with the weights that validated best.

    Each validation rewrites the files in `out`; see `runs`.

    Args:
        resume: Go on from the checkpoint in `out`. Only `steps` and `patience` may differ.
        progress: Called with the number of steps just finished.
    """
    supervised = model.design.network == "moconet"
    has_truth = all(example.field_mm is not None for example in examples)
    if supervised and not has_truth:
        raise InputError("MOCOnet needs the motion of every example; register them first")
    place = prepare_device(device)
    taught, held_out = split(examples, recipe.validation_share, recipe.seed)
    log.info("Training on %d slices and validating on %d, on %s", len(taught), len(held_out), place)
    _set_precision(model.to(place), recipe.precision, place)
    optimiser = torch.optim.Adam(model.parameters(), fused=True)
    facts = {"recipe": asdict(recipe), "examples": _summary(examples)}
    run = runs.Run(out, model, optimiser, facts)
    if resume:
        run.restore()

    def draw(source: Sequence[Example], *key: int) -> Trial:
        rng = np.random.default_rng([recipe.seed, *key])
        size = recipe.batch_frames, recipe.crop
        batch = draw_batch(rng, source, *size, predeform=recipe.predeform, breathe=supervised)
        jitter = torch.from_numpy(rng.random((1, 2, 1, 1), np.float32) - 0.5)
        return batch.to(place), jitter.to(place)

    def judge(batch: Batch, jitter: Tensor) -> tuple[Tensor, Tensor]:
        fields = model(batch.frames, batch.n_frames)
        if supervised:
            return losses.supervised(fields, batch), fields[0]
        return losses.unsupervised(fields, batch, recipe, jitter), fields[0]

    @torch.no_grad()
    def validate(step: int, recent: list[float]) -> None:
        figures = []
        for number in range(min(4 * len(held_out), _MOST_VALIDATION_BATCHES)):
            batch, jitter = draw(held_out, 1, number)
            loss, field = judge(batch, jitter)
            figures.append((loss.item(), losses.error_mm(field, batch).item()))
        mean_loss, error_mm = np.mean(figures, axis=0).tolist()
        _check_finite(mean_loss, step)
        training_loss = float(np.mean(recent)) if recent else None
        run.record(runs.Validation(step, training_loss, mean_loss, error_mm if has_truth else None))

    if not run.history:
        validate(0, [])
    done, recent = run.history[-1].step, []
    if progress:
        progress(done)
    for step in range(done, recipe.steps):
        if run.validations_since_best >= recipe.patience:
            log.info("Stopping early: no better validation loss in %d tries", recipe.patience)
            break
        optimiser.param_groups[0]["lr"] = learning_rate(step, recipe)
        optimiser.zero_grad()
        loss, _ = judge(*draw(taught, 2, step))
        loss.backward()
        _check_finite(torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0).item(), step)
        optimiser.step()
        recent.append(loss.item())
        if progress:
            progress(1)
        if (step + 1) % recipe.validate_every == 0 or step + 1 == recipe.steps:
            validate(step + 1, recent)
            recent = []
    run.publish()
    model.load_state_dict(run.best)
    _set_precision(model, "full", place)
    return run.history


def learning_rate(step: int, recipe: Recipe) -> float:
    """A short warm-up, a plateau, and a straight fall over the last two thirds."""
    share = min((step + 1) / _WARM_UP_STEPS, 1, 1.5 * (1 - step / recipe.steps))
    return share * recipe.learning_rate


def _set_precision(model: Network, precision: str, place: torch.device) -> None:
    helps = place.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
    for layer in model.modules():
        if isinstance(layer, Layer):
            layer.half_precision = precision == "mixed" or (precision == "auto" and helps)


def _check_finite(value: float, step: int) -> None:
    if not math.isfinite(value):
        raise InputError(f"training diverged at step {step}; lower the learning rate")


def _summary(examples: Sequence[Example]) -> dict[str, Any]:
    """Enough to tell one set of examples from another, and nothing that names a subject."""
    digest = hashlib.sha256()
    for example in examples:
        digest.update(example.frames.contiguous().numpy().data)
        digest.update(repr(example.heart).encode())
    subjects = len({example.subject for example in examples})
    return {"slices": len(examples), "subjects": subjects, "sha256": digest.hexdigest()}
