"""The agreement of our T1 with the scanner's own."""

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from .style import canvas


def bland_altman(ours_ms: ArrayLike, scanner_ms: ArrayLike, title: str = "") -> Figure:
    """Each pair's difference against its mean, with the bias and the 95% limits of agreement."""
    ours, theirs = np.asarray(ours_ms, float), np.asarray(scanner_ms, float)
    gaps = ours - theirs
    figure = canvas(5.2, 3.6)
    axes = figure.add_subplot(xlabel="Mean of the two, ms", ylabel="t1moco - scanner, ms")
    axes.set_title(f"{title} (n = {gaps.size})".strip(), size=10, parse_math=False)
    axes.spines[["top", "right"]].set_visible(False)
    opacity = float(np.clip(15 / np.sqrt(gaps.size), 0.1, 0.8))
    axes.plot((ours + theirs) / 2, gaps, "o", ms=4, mew=0, alpha=opacity, color="#2b5d8a")
    lines = {"bias": gaps.mean()}
    if gaps.size > 1:
        lines |= {f"{k:+} SD": gaps.mean() + k * gaps.std(ddof=1) for k in (-1.96, 1.96)}
    for name, value in lines.items():
        axes.axhline(value, color="0.3", lw=0.8, ls="-" if name == "bias" else "--")
        place = axes.get_yaxis_transform()
        axes.text(1.01, value, f"{name}\n{value:+.1f}", transform=place, va="center", size=8)
    return figure
