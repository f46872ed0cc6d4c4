"""Fitting T1 to each pixel. Numba loads with the first fit, not with this package."""

from ..fit_options import FitOptions
from .checks import check
from .schemes import fit, preload

__all__ = ["FitOptions", "check", "fit", "preload"]
