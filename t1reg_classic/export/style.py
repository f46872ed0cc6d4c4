"""What every Matplotlib figure shares: its canvas, colours and ranges."""

from dataclasses import dataclass

import matplotlib as mpl
import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.figure import Figure
from numpy.typing import NDArray

from ..errors import InputError
from ..pictures.colours import lipari


@dataclass(frozen=True)
class Style:
    """The choices for a figure.

    Attributes:
        limits: The values at the ends of the colour bar; by default around the myocardium's.
        colours: "lipari", or the name of one of Matplotlib's colour maps.
        contours: Whether to draw the contours and the insertion points.
        whole: Whether to show the whole slice, rather than the heart.
    """

    limits: tuple[float, float] | None = None
    colours: str = "lipari"
    contours: bool = True
    whole: bool = False

    def __post_init__(self) -> None:
        if self.limits is not None and not -np.inf < self.limits[0] < self.limits[1] < np.inf:
            raise InputError(f"the range must run from a lower to a higher value: {self.limits}")
        if self.colours != "lipari" and self.colours not in mpl.colormaps:
            raise InputError(
                f"unknown colours {self.colours!r}; choose lipari, or one of Matplotlib's colour "
                "maps, such as viridis, magma or gray"
            )

    def scale(self, default: tuple[float, float], missing: str = "black") -> ScalarMappable:
        own = self.colours == "lipari"
        colours = ListedColormap(lipari() / 255) if own else mpl.colormaps[self.colours]
        return ScalarMappable(
            Normalize(*self.limits or default), colours.with_extremes(bad=missing)
        )


def canvas(width_in: float, height_in: float, *, arranged: bool = True) -> Figure:
    """A white figure that pyplot does not know of, so that it needs no screen and is freed."""
    figure = Figure(
        (width_in, height_in), facecolor="white", layout="compressed" if arranged else None
    )
    FigureCanvasAgg(figure)
    return figure


def pixels(figure: Figure, dpi: int) -> NDArray[np.uint8]:
    """The figure as (rows, columns, 3) RGB."""
    figure.set_dpi(dpi)
    drawn = FigureCanvasAgg(figure)
    drawn.draw()
    return np.asarray(drawn.buffer_rgba())[..., :3]
