"""Registration methods. Each is a function from a series to a motion."""

from .methods import METHODS, Method, register
from .momind.optimiser import align
from .settings import Settings

__all__ = ["METHODS", "Method", "Settings", "align", "register"]
