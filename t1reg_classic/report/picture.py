"""The before-and-after picture of a result."""

from pathlib import Path

import numpy as np
from PIL import Image

from ..maps import Maps
from ..series import Series
from .colours import Scale, noise, tissue
from .drawing import BACKGROUND, save_sheet, slice_panel
from .view import View

_MOST_SLICES = 16
_THUMBNAIL = 160


def draw_before_after(
    path: Path,
    thumbnail: Path,
    worst_slice: int,
    before: Series | None,
    after: Series,
    maps_before: Maps | None,
    maps: Maps | None,
) -> None:
    """T1 before and after correction, a row a slice. Without a fit, the mean of the frames."""
    view = View.of(after.geometry)
    if maps:
        body = tissue(after.frames)
        hidden = noise(body, maps)
        what, scale = "T1", Scale.for_t1(maps.t1_ms[body])
        images = [np.where(hidden, np.nan, fit.t1_ms) for fit in (maps_before, maps) if fit]
    else:
        what, images = "Mean frame", [np.abs(s.frames).mean(axis=3) for s in (before, after) if s]
        white = np.percentile(np.nan_to_num(images[-1]), 99.5) or 1
        images = [100 * image / white for image in images]
        scale = Scale(np.arange(256, dtype=np.uint8)[:, None].repeat(3, axis=1), 100, "Signal, %")
    titles = [f"{what} before correction", f"{what} after correction"] if before else [what]
    count = after.n_slices
    rows = [
        [
            (title + f", slice {index}" * (count > 1), slice_panel(image[:, :, index], view, scale))
            for title, image in zip(titles, images, strict=True)
        ]
        for index in np.linspace(0, count - 1, min(count, _MOST_SLICES)).round().astype(int)
    ]
    save_sheet(path, rows, scale)

    small = Image.new("RGB", ((_THUMBNAIL + 4) * len(images) - 4, _THUMBNAIL), BACKGROUND)
    size = [max(round(_THUMBNAIL * side / max(view.size_mm)), 1) for side in view.size_mm]
    left, top = ((_THUMBNAIL - side) // 2 for side in size)
    for place, image in enumerate(images):
        panel = Image.fromarray(scale.paint(view.turn(image[:, :, worst_slice])))
        small.paste(panel.resize((size[0], size[1])), (left + place * (_THUMBNAIL + 4), top))
    small.save(thumbnail, quality=85)
