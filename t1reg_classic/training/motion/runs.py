"""A training run's folder: the best weights, a checkpoint, and the loss curves."""

import logging
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from torch import Tensor
from torch.optim import Optimizer

from ... import __version__
from ...errors import InputError
from ...io.formats.tables import write_csv
from ...io.results.staging import staged_files
from ...registration.networks import weights
from ...registration.networks.design import Design
from ...registration.networks.network import Network
from .recipe import Recipe

log = logging.getLogger(__name__)
FILES = ("weights.safetensors", "checkpoint.safetensors", "history.csv", "curves.png")
WEIGHTS, CHECKPOINT, HISTORY, CURVES = FILES
_MAY_CHANGE = ("steps", "patience")


@dataclass(frozen=True)
class Validation:
    """`training_loss` is the mean since the last validation. `error_mm` needs the true motion."""

    step: int
    training_loss: float | None
    validation_loss: float
    error_mm: float | None


@dataclass
class Run:
    """The files' headers hold the `recipe`, and the summary of the `examples`."""

    folder: Path
    model: Network
    optimiser: Optimizer
    recipe: Recipe
    examples: dict[str, Any]
    history: list[Validation] = field(default_factory=list)
    best: dict[str, Tensor] = field(default_factory=dict)

    @property
    def validations_since_best(self) -> int:
        losses = [validation.validation_loss for validation in self.history]
        return len(losses) - 1 - losses.index(min(losses))

    def record(self, validation: Validation) -> None:
        """Add a validation of the model as it is now, and write every file."""
        self.history.append(validation)
        if not self.validations_since_best:
            self.best = {name: value.clone() for name, value in self.model.state_dict().items()}
        self.publish()
        error = "" if validation.error_mm is None else f", error {validation.error_mm:.2f} mm"
        log.info(
            "Step %d: validation loss %.4f%s", validation.step, validation.validation_loss, error
        )

    def publish(self) -> None:
        parts = {"now": self.model.state_dict(), "best": self.best}
        parts |= self.optimiser.state_dict()["state"]
        state = {f"{part}/{name}": x for part, group in parts.items() for name, x in group.items()}
        design, rows = self.model.design, [asdict(row) for row in self.history]
        facts = {"recipe": asdict(self.recipe), "examples": self.examples}
        best = {"tool_version": __version__, "validation": rows[-1 - self.validations_since_best]}
        with staged_files(self.folder, FILES, overwrite=True) as work:
            weights.write(work / CHECKPOINT, state, design, facts | {"history": rows})
            weights.write(work / WEIGHTS, self.best, design, facts | best)
            write_csv(work / HISTORY, list(rows[0]), rows)
            _draw_curves(work / CURVES, self.history)

    def restore(self) -> None:
        """Take up the checkpoint's state, if it is of the same run."""
        path = self.folder / CHECKPOINT
        tensors, header = checkpoint(self.folder)
        was = asdict(Design(**header["design"])) | asdict(Recipe(**header["recipe"]))
        for name, value in (asdict(self.model.design) | asdict(self.recipe)).items():
            if name not in _MAY_CHANGE and was[name] != value:
                raise InputError(
                    f"{path}: that run's {name} was {was[name]}, not {value}; "
                    "resume with the same options"
                )
        if header["examples"] != self.examples:
            raise InputError(f"{path}: that run had other examples; resume with the same input")
        parts: dict[str, dict[str, Tensor]] = {}
        for key, tensor in tensors.items():
            part, name = key.split("/")
            parts.setdefault(part, {})[name] = tensor
        self.model.load_state_dict(parts.pop("now"))
        self.best = parts.pop("best")
        state = {int(index): moments for index, moments in parts.items()}
        self.optimiser.load_state_dict(self.optimiser.state_dict() | {"state": state})
        self.history = [Validation(**row) for row in header["history"]]


def checkpoint(folder: Path) -> tuple[dict[str, Tensor], dict[str, Any]]:
    path = folder / CHECKPOINT
    tensors, header = weights.read(path) if path.is_file() else ({}, {})
    if "history" not in header:
        raise InputError(f"{path}: no checkpoint to resume; check `out=`, or leave `resume=` out")
    return tensors, header


def _draw_curves(path: Path, history: list[Validation]) -> None:
    from matplotlib.figure import Figure

    panels: dict[str, tuple[str, ...]] = {"Loss": ("training_loss", "validation_loss")}
    if history[0].error_mm is not None:
        panels["Validation error at the heart, mm"] = ("error_mm",)
    figure = Figure((4.5 * len(panels), 3.5), layout="constrained")
    for number, (title, names) in enumerate(panels.items(), 1):
        axes = figure.add_subplot(1, len(panels), number, title=title, xlabel="Step")
        for name in names:
            values = [getattr(row, name) for row in history]
            axes.plot([row.step for row in history], values, ".-", label=name.split("_")[0])
        if len(names) > 1:
            axes.legend()
    figure.savefig(path, format="png")
