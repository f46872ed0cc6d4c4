"""The choices that change a fit."""

from dataclasses import dataclass, fields, replace
from operator import index
from typing import Self

from .errors import InputError


@dataclass(frozen=True)
class FitOptions:
    """The defaults use every frame and apply no correction beyond the scheme's own.

    Attributes:
        exclude: Frames to leave out of every slice, counted from 0 in the series' order.
        efficiency_factor: Multiplies a MOLLI or ShMOLLI T1, to make up for an imperfect
            inversion. Some scanners use about 1.035. Other schemes do not depend on it.
        sasha_parameters: 3, or 2 to assume a perfect saturation (B = A).
    """

    exclude: tuple[int, ...] = ()
    efficiency_factor: float = 1.0
    sasha_parameters: int = 3

    def __new__(cls, *values: object, **named: object) -> Self:
        options = super().__new__(cls)
        given = [part.name for part in fields(cls)[: len(values)]] + list(named)
        object.__setattr__(options, "_given", given)
        return options

    def __post_init__(self) -> None:
        object.__setattr__(self, "exclude", tuple(sorted(set(map(index, self.exclude)))))
        object.__setattr__(self, "efficiency_factor", float(self.efficiency_factor))
        if not 1 <= self.efficiency_factor <= 1.5:
            raise InputError(
                f"the efficiency factor multiplies T1 and must be from 1 to 1.5, not "
                f"{self.efficiency_factor}; for an inversion efficiency of 0.96, give 1.042"
            )
        if self.sasha_parameters not in (2, 3):
            raise InputError(f"SASHA has 2 or 3 parameters, not {self.sasha_parameters}")

    def over(self, earlier: FitOptions) -> FitOptions:
        """`earlier`, but for the options that were named when these were made."""
        given = vars(self).get("_given", [part.name for part in fields(self)])
        return replace(earlier, **{name: getattr(self, name) for name in given})
