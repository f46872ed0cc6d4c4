"""The AHA bull's-eye (Cerqueira 2002): base outermost, anterior at the top, septum at the left.

As SVG from a template, which takes a hundredth of Matplotlib's time, for every patient of a cohort.
"""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..heart.aha import SEGMENTS
from ..pictures.colours import lipari
from .templates import render

# By AHA number: the ring's outer radius, and the angle at which it starts and its width in degrees.
PLACES = {
    number: (radius, 90 + (index + 0.5) * 360 / len(names), 360 / len(names))
    for radius, names in zip((3.6, 2.6, 1.6), SEGMENTS.values(), strict=True)
    for index, number in enumerate(names)
}
_RING = 40  # in the picture's units

Panels = Mapping[str, Mapping[int, float]]
Flags = Mapping[str, Collection[int]]


def write_bullseye(file: Path, panels: Panels, flagged: Flags) -> None:
    """A bull's-eye for each title, of values by AHA number. Flagged segments get an asterisk."""
    drawn = [_panel(title, values, flagged[title]) for title, values in panels.items()]
    ramp = [_hex(colour) for colour in lipari()[::17]]
    file.write_text(render("bullseye.svg", panels=drawn, ramp=ramp), encoding="utf-8")


def limits_around(values: ArrayLike, least_share: float) -> tuple[float, float]:
    """Round limits that hold the values, and reach at least this share of their median each way."""
    low, middle, high = np.percentile(np.asarray(values), [0, 50, 100])
    reach = max(least_share * abs(middle), 1.0)
    step = max(5 * 10 ** np.floor(np.log10(reach / 7)), 1)
    low, high = min(low, middle - reach), max(high, middle + reach)
    return float(np.floor(low / step) * step), float(np.ceil(high / step) * step)


def _panel(title: str, values: Mapping[int, float], flagged: Collection[int]) -> dict[str, Any]:
    low, high = limits_around(list(values.values()), 0.1)
    wedges = []
    for number, (radius, start_deg, width_deg) in PLACES.items():
        colour, text = np.array([237, 237, 237]), ""
        if number in values:
            colour = lipari()[round(255 * (values[number] - low) / (high - low))]
            text = f"{values[number]:.{int(high < 200)}f}" + "*" * (number in flagged)
        end_deg, outer, inner = start_deg + width_deg, _RING * radius, _RING * (radius - 1)
        path = (
            f"M{_at(outer, start_deg)} A{outer:g} {outer:g} 0 0 0 {_at(outer, end_deg)} "
            f"L{_at(inner, end_deg)} A{inner:g} {inner:g} 0 0 1 {_at(inner, start_deg)}Z"
        )
        ink = "white" if colour @ (0.3, 0.59, 0.11) < 140 else "black"
        middle = _at((outer + inner) / 2, start_deg + width_deg / 2)
        wedges.append((number, path, _hex(colour), middle, ink, text))
    title += " (* to review)" * bool(flagged)
    return {"title": title, "low": f"{low:g}", "high": f"{high:g}", "wedges": wedges}


def _at(radius: float, angle_deg: float) -> str:
    point = radius * np.exp(-1j * np.radians(angle_deg))
    return f"{point.real:.1f} {point.imag:.1f}"


def _hex(colour: ArrayLike) -> str:
    return "#" + np.asarray(colour, np.uint8).tobytes().hex()
