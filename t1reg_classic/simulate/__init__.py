"""Simulated short-axis series with known truth.

series, truth = simulate(seed=1, breathing_mm=15)
series, truth = simulate(7, random_case(7))
"""

from pathlib import Path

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
    "demo_series",
    "random_case",
    "simulate",
]


def demo_series() -> Path:
    """The folder of the built-in series: in the installed package, or else in the checkout."""
    package = Path(__file__).resolve().parents[1]
    installed = package / "data" / "demo"
    return installed if installed.is_dir() else package.parent / "data" / "demo"
