"""The picture to check a table of regions by."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from ..analysis.segments import Measured, Table
from ..pictures.colours import Scale
from ..pictures.drawing import Panel, enlarge, mark_sides, save_sheet, write_text
from ..pictures.view import View

_MOST_PANELS = 24
_SURROUNDINGS_MM = 18
_WALL, _OTHER = (0, 255, 208), (40, 110, 255)


def save_overlay(file: Path, table: Table, scale: Scale, what: str) -> None:
    panels = [_overlay(part, scale, what) for part in table.slices[:_MOST_PANELS]]
    save_sheet(file, [panels[start : start + 3] for start in range(0, len(panels), 3)], scale)


def _overlay(part: Measured, scale: Scale, what: str) -> Panel:
    """The map around the regions, with the outline of the very pixels that each row measures."""
    view, placed = View.of(part.placed.geometry), part.placed
    has_segments = placed.points is not None
    shown = [r for r in part.regions if r.segment or r.name == "blood" or not has_segments]
    marked = np.argwhere(view.turn(placed.labels) != 0)
    pixel_mm = np.divide(view.size_mm, view.size)[::-1]
    margin = np.ceil(_SURROUNDINGS_MM / pixel_mm).astype(int)
    start = np.maximum(marked.min(axis=0) - margin, 0)
    stop = np.minimum(marked.max(axis=0) + margin + 1, view.size[::-1])
    crop = tuple(map(slice, start, stop, strict=True))
    image = enlarge(scale.paint(view.turn(part.image)[crop]), ((stop - start) * pixel_mm)[::-1])

    def to_screen(voxel: np.ndarray) -> np.ndarray:
        return (view.place(voxel) - start[::-1] + 0.5) * image.size / (stop - start)[::-1]

    for region in shown:
        small = Image.fromarray(view.turn(region.pixels)[crop])
        inside = np.pad(np.array(small.resize(image.size, Image.Resampling.NEAREST)), 1)
        core = inside[:-2, 1:-1] & inside[2:, 1:-1] & inside[1:-1, :-2] & inside[1:-1, 2:]
        edge = Image.fromarray(inside[1:-1, 1:-1] & ~core)
        image.paste(_OTHER if region.name == "blood" else _WALL, mask=edge)
    for region in shown:
        if region.pixels.any() and region.name != "wall":
            pixels = np.argwhere(region.pixels)
            middle = pixels[np.square(pixels - pixels.mean(axis=0)).sum(axis=1).argmin()]
            text = str(region.segment or region.name.removeprefix("label "))
            write_text(image, to_screen(middle), text, size=17)
    if placed.points is not None:
        for name, (x, y) in zip(("anterior", "inferior"), to_screen(placed.points), strict=True):
            ImageDraw.Draw(image).ellipse((x - 5, y - 5, x + 5, y + 5), "white", "black", 2)
            write_text(image, (x, y + (-16 if y < image.height / 2 else 16)), f"RV {name}")
    mark_sides(image, view)
    title = [what, part.rows[0]["result"], f"slice {placed.slice_index}", placed.level]
    return ", ".join(filter(None, title)), image
