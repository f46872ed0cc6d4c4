"""Simulated series with known truth.

series, truth = simulate(seed=1, breathing_mm=15)
series, truth = simulate(7, random_case(7))
"""

from .case import Case, Disease, Fault, Lesion, Subject, random_case
from .render import Simulation, Truth, simulate
from .tissues import Tissue

__all__ = [
    "Case",
    "Disease",
    "Fault",
    "Lesion",
    "Simulation",
    "Subject",
    "Tissue",
    "Truth",
    "random_case",
    "simulate",
]
