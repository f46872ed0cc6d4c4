"""Maps with their contours, as Matplotlib panels."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.figure import Figure, SubFigure
from numpy.typing import NDArray

from ..contours import MYOCARDIUM, Heart
from ..geometry import Geometry
from ..pictures.view import View
from ..report.bullseye import limits_around
from .style import Style

_INK = "#00e5c0"
_ECV_LIMITS = (10, 60)  # from below healthy muscle to scar and blood


@dataclass(frozen=True, eq=False)
class Panel:
    """An (X, Y) map. Panels of one `quantity`, such as "T1, ms", share a colour bar."""

    title: str
    quantity: str
    image: NDArray[Any]
    geometry: Geometry
    heart: Heart | None


def draw_row(place: Figure | SubFigure, panels: Sequence[Panel], style: Style, width: int) -> None:
    """Panels of one quantity in rows of `width`, with their colour bar."""
    scale = style.scale(_default_limits(panels))
    grid = place.subplots(-(-len(panels) // width), width, squeeze=False)
    for axes in grid.flat:
        axes.set_axis_off()
    for axes, panel in zip(grid.flat, panels, strict=False):
        _draw(axes, panel, scale, style)
    bar = place.colorbar(scale, ax=grid, label=panels[0].quantity, shrink=0.9, aspect=18, pad=0.02)
    bar.ax.spines["outline"].set_visible(False)


def _default_limits(panels: Sequence[Panel]) -> tuple[float, float]:
    if panels[0].quantity.endswith("%"):
        return _ECV_LIMITS
    walls = [p.image[p.heart.labels(p.image.shape) == MYOCARDIUM] for p in panels if p.heart]
    values = np.concatenate(walls or [panel.image.ravel() for panel in panels])
    values = values[np.isfinite(values)]
    if not values.size:
        return 0, 1
    # The wall's border is mixed with blood and fat, and air is noise: neither sets the range.
    return limits_around(np.percentile(values, [20, 50, 80] if walls else [2, 50, 90]), 0.3)


def _draw(axes: Axes, panel: Panel, scale: ScalarMappable, style: Style) -> None:
    view, heart = View.of(panel.geometry), panel.heart
    pixel_mm = np.divide(view.size_mm, view.size)
    aspect = pixel_mm[1] / pixel_mm[0]
    image = axes.imshow(view.turn(panel.image), scale.cmap, aspect=aspect, interpolation="nearest")
    image.set_clim(scale.get_clim())
    axes.set_title(panel.title, size=9, parse_math=False)
    if heart is None:
        return
    if style.contours:
        for contour in (heart.endocardium, heart.epicardium):
            axes.fill(*view.place(contour).T, fill=False, edgecolor=_INK, lw=0.8)
        for point, fill in ((heart.rv_anterior, _INK), (heart.rv_inferior, "none")):
            axes.plot(*view.place(point), "o", ms=4, mec=_INK, mfc=fill)
    if not style.whole:
        outer = view.place(heart.epicardium)
        reach = 0.95 * (np.ptp(outer, axis=0) * pixel_mm).max() / pixel_mm
        (left, top), (right, bottom) = outer.mean(axis=0) - reach, outer.mean(axis=0) + reach
        axes.set(xlim=(left, right), ylim=(bottom, top))
