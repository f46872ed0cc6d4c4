"""The acquisition schemes."""

from enum import StrEnum
from typing import NoReturn

from .errors import InputError


class Scheme(StrEnum):
    """How the frames were prepared, which decides the fit. STONE is `IR`; `NONE` has no fit."""

    MOLLI = "molli"
    SHMOLLI = "shmolli"
    SASHA = "sasha"
    IR = "ir"
    NONE = "none"

    @classmethod
    def _missing_(cls, value: object) -> NoReturn:
        raise InputError(f"unknown scheme {value!r}; choose one of {', '.join(cls)}")
