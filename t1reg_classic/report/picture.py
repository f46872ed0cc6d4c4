"""The before-and-after picture of a result, and its thumbnail."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from ..pictures.colours import TONES, Scale
from ..pictures.drawing import BACKGROUND, enlarge, save_sheet, slice_panel, write_text
from .scene import Scene

_MOST_SLICES = 16
_THUMBNAIL = 160


def draw_before_after(path: Path, scene: Scene) -> None:
    """T1 before and after correction, a row a slice. Without a fit, the mean of the frames."""
    images, scale = _images(scene)
    what, count = "T1" if scene.result.has_maps else "Mean frame", scene.after.n_slices
    titles = [f"{what} before correction", f"{what} after correction"] if scene.before else [what]
    rows = []
    for index in np.linspace(0, count - 1, min(count, _MOST_SLICES)).round().astype(int):
        panels = [slice_panel(image[:, :, index], scene.view, scale) for image in images]
        _draw_overlay(panels[-1], scene, index, numbered=True)
        place = f", slice {index}" * (count > 1)
        rows.append([(title + place, panel) for title, panel in zip(titles, panels, strict=True)])
    save_sheet(path, rows, scale, list(TONES.values()))


def draw_thumbnail(path: Path, scene: Scene) -> None:
    """The same for the worst slice, small."""
    (images, scale), index, view = _images(scene), scene.worst_slice, scene.view
    sheet = Image.new("RGB", ((_THUMBNAIL + 4) * len(images) - 4, _THUMBNAIL), BACKGROUND)
    for place, image in enumerate(images):
        panel = enlarge(scale.paint(view.turn(image[:, :, index])), view.size_mm, 2 * _THUMBNAIL)
        if image is images[-1]:
            _draw_overlay(panel, scene, index, numbered=False)
        left, top = (_THUMBNAIL // 2 - side // 4 for side in panel.size)
        sheet.paste(panel.reduce(2), (left + place * (_THUMBNAIL + 4), top))
    sheet.save(path, "JPEG", quality=85)


def _images(scene: Scene) -> tuple[list[NDArray[Any]], Scale]:
    if scene.result.has_maps:
        maps = scene.t1_before_ms, scene.result.maps.t1_ms[scene.window]
        return [np.where(scene.air, np.nan, t1) for t1 in maps if t1 is not None], scene.scale
    means = [np.abs(s.frames).mean(axis=3) for s in (scene.uncorrected, scene.after) if s]
    white = np.percentile(np.nan_to_num(means[-1]), 99.5) or 1
    return [100 * image / white for image in means], Scale.grey(100, "Signal, %")


def _draw_overlay(panel: Image.Image, scene: Scene, index: int, *, numbered: bool) -> None:
    lines, marks = scene.overlays[index]
    pen, zoom = ImageDraw.Draw(panel), np.divide(panel.size, scene.view.size)
    for line in lines:
        points = (np.add(line.points, 0.5) * zoom).ravel().tolist()
        width = 5 if line.tone in {"review", "fail"} else 2
        pen.line(points, TONES[line.tone], width)
    for mark in marks if numbered else ():
        write_text(panel, np.add(mark.at, 0.5) * zoom, mark.text, size=13, ink=TONES[mark.tone])
