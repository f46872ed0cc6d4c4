"""The parts that every PNG picture is made of."""

from collections.abc import Sequence
from functools import cache, lru_cache
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageColor, ImageDraw, ImageFont

from ..geometry import Geometry
from .colours import Scale
from .view import View

PANEL = 448
_GAP, _TITLE, _BAR = 10, 30, 80
BACKGROUND, INK = (18, 20, 24), (235, 237, 240)

Ink = str | tuple[int, int, int]
Panel = tuple[str, Image.Image]


@cache
def _font(size: int) -> Any:
    return ImageFont.load_default(size)


def write_text(
    image: Image.Image,
    at: Sequence[float] | NDArray[Any],
    text: str,
    anchor: str = "mm",
    size: int = 15,
    ink: Ink = INK,
) -> None:
    """Light text on a dark patch, which reads on any colour."""
    if text:
        patch, left, top = _patch(text, anchor, size, ink)
        image.paste(patch, (round(at[0]) + left, round(at[1]) + top), patch)


@lru_cache(maxsize=256)  # a cohort's pictures share their words, which are slow to set
def _patch(text: str, anchor: str, size: int, ink: Ink) -> tuple[Image.Image, int, int]:
    left, top, right, bottom = _font(size).getbbox(text, anchor=anchor)
    patch = Image.new("RGBA", (right - left + 6, bottom - top + 5))
    draw = ImageDraw.Draw(patch)
    draw.rounded_rectangle((0, 0, patch.width - 1, patch.height - 1), 3, (*BACKGROUND, 170))
    draw.text((3 - left, 2 - top), text, ink, _font(size), anchor)
    return patch, left - 3, top - 2


def enlarge(rgb: NDArray[np.uint8], size_mm: Sequence[float], longest: int = PANEL) -> Image.Image:
    """A (rows, columns, 3) image at its true proportions, with every pixel left a sharp block."""
    width, height = (max(round(longest * side / max(size_mm)), 1) for side in size_mm)
    return Image.fromarray(rgb).resize((width, height), Image.Resampling.NEAREST)


def slice_panel(values: NDArray[Any], view: View, scale: Scale) -> Image.Image:
    """An (X, Y) map, turned for reading, with the patient's sides at its edges."""
    image = enlarge(scale.paint(view.turn(values)), view.size_mm)
    mark_sides(image, view)
    return image


def mark_sides(image: Image.Image, view: View) -> None:
    width, height = image.size
    places = ((4, height / 2), (width - 4, height / 2), (width / 2, 4), (width / 2, height - 4))
    for side, at, anchor in zip(view.edges, places, ("lm", "rm", "mt", "mb"), strict=False):
        write_text(image, at, side, anchor, 13)


def map_png(t1_ms: NDArray[Any], geometry: Geometry) -> bytes:
    file, scale = BytesIO(), Scale.for_t1(t1_ms)
    save_sheet(file, [[("T1", slice_panel(t1_ms, View.of(geometry), scale))]], scale)
    return file.getvalue()


def frames_png(frames: NDArray[Any], geometry: Geometry) -> bytes:
    """(X, Y, frames) as a strip, each at its own brightness."""
    view, panels = View.of(geometry), []
    for number, frame in enumerate(view.turn(np.nan_to_num(np.abs(frames)))):
        scale = Scale.grey(100, "Signal, %")
        rgb = scale.paint(100 * frame / (np.percentile(frame, 99) or 1))
        panels.append((f"Frame {number}", enlarge(rgb, view.size_mm, 150)))
    file = BytesIO()
    save_sheet(file, [panels[start : start + 6] for start in range(0, len(panels), 6)], scale)
    return file.getvalue()


def save_sheet(
    path: Path | BytesIO, rows: Sequence[Sequence[Panel]], scale: Scale, inks: Sequence[str] = ()
) -> None:
    """Write titled panels in rows, with a colour bar at the right.

    Naming the `inks` of all that is drawn on them allows a palette, which is four times as fast.
    """
    width = max(image.width for row in rows for _, image in row) + _GAP
    height = max(image.height for row in rows for _, image in row) + _TITLE
    right = _GAP + width * max(map(len, rows))
    sheet = Image.new("RGB", (right + _BAR, height * len(rows) + _GAP), BACKGROUND)
    for r, row in enumerate(rows):
        for c, (title, image) in enumerate(row):
            left, top = _GAP + c * width, r * height + _TITLE
            write_text(sheet, (left, top - 7), title, "ls")
            sheet.paste(image, (left, top))
    bar = max(height - _TITLE, 2)
    colours = scale.paint(np.linspace(scale.top, 0, bar)[:, None].repeat(18, axis=1))
    sheet.paste(Image.fromarray(colours), (right, _TITLE))
    write_text(sheet, (right, _TITLE - 7), scale.label, "ls")
    for share in np.linspace(0, 1, 5):
        at = (right + 24, _TITLE + 6 + (bar - 12) * (1 - share))
        write_text(sheet, at, f"{share * scale.top:g}", "lm", 13)
    if inks:
        greys = np.linspace(BACKGROUND, INK, 14)
        others = np.vstack([(0, 0, 0), greys, *map(ImageColor.getrgb, inks)])
        table = np.unique(scale.table, axis=0)
        table = table[np.linspace(0, len(table) - 1, 256 - len(others)).round().astype(int)]
        palette = Image.new("P", (1, 1))
        palette.putpalette(np.vstack([others, table]).astype(np.uint8).tobytes())
        sheet = sheet.quantize(palette=palette, dither=Image.Dither.NONE)
    sheet.save(path, "PNG", compress_level=1)
