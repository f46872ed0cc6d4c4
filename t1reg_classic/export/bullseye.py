"""The AHA bull's-eye as a Matplotlib figure."""

from collections.abc import Collection, Mapping
from pathlib import Path

import numpy as np
from matplotlib.collections import PatchCollection
from matplotlib.figure import Figure, SubFigure
from matplotlib.patches import Wedge
from PIL import Image

from ..report.bullseye import PLACES, Flags, Panels, limits_around
from .style import Style, canvas, pixels

_SIDE_IN = 3.4


def bullseye(panels: Panels, flagged: Flags | None = None, style: Style | None = None) -> Figure:
    """A bull's-eye for each title, of values by AHA number. Flagged segments get an asterisk."""
    figure = canvas(_SIDE_IN * len(panels), 1.12 * _SIDE_IN, arranged=False)
    places = figure.subfigures(1, len(panels), squeeze=False)[0]
    for place, (title, values) in zip(places, panels.items(), strict=True):
        draw_bullseye(place, title, values, (flagged or {}).get(title, ()), style or Style())
    return figure


def save_bullseye(file: Path, panels: Panels, flagged: Flags | None = None) -> None:
    """As a small PNG."""
    Image.fromarray(pixels(bullseye(panels, flagged), 125)).save(file, "PNG", compress_level=1)


def draw_bullseye(
    place: SubFigure,
    title: str,
    values: Mapping[int, float],
    flagged: Collection[int],
    style: Style,
) -> None:
    # Ticks are most of Matplotlib's time, so one bare axes holds the colour bar too.
    axes = place.add_axes((0, 0, 1, 1), xlim=(-4.1, 4.1), ylim=(-4.95, 4.25), aspect=1)
    axes.set_axis_off()
    shown = np.array([values.get(number, np.nan) for number in PLACES])
    scale = style.scale(limits_around(list(values.values()) or [0], 0.1), missing="0.93")
    colours = scale.to_rgba(np.ma.masked_invalid(shown))
    wedges = [Wedge((0, 0), r, at, at + width, width=1) for r, at, width in PLACES.values()]
    axes.add_collection(PatchCollection(wedges, facecolors=colours, edgecolors="white"))

    def write(x: float, y: float, text: str, size: float, colour: str = "0.25") -> None:
        axes.text(x, y, text, size=size, color=colour, ha="center", va="center", parse_math=False)

    low, high = scale.get_clim()
    for (number, (radius, start_deg, width_deg)), colour in zip(
        PLACES.items(), colours, strict=True
    ):
        if number in values:
            at = (radius - 0.5) * np.exp(1j * np.radians(start_deg + width_deg / 2))
            text = f"{values[number]:.{int(high < 200)}f}" + "*" * (number in flagged)
            dark = colour[:3] @ (0.3, 0.59, 0.11) < 0.55
            write(at.real, at.imag, text, 8, "white" if dark else "black")
    for x, y, side in ((0, 3.85, "anterior"), (-3.85, 0, "S"), (3.85, 0, "L")):
        write(x, y, side, 8)
    ramp = np.linspace(low, high, 64)[None]
    axes.pcolormesh(
        np.linspace(-2.6, 2.6, 65),
        [-4.2, -3.95],
        ramp,
        cmap=scale.cmap,
        vmin=low,
        vmax=high,
        rasterized=True,
    )
    write(-3.15, -4.1, f"{low:g}", 8)
    write(3.15, -4.1, f"{high:g}", 8)
    write(0, -4.6, title + "   (* flagged)" * any(n in values for n in flagged), 9, "black")
