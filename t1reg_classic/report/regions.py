"""Writing tables of segments and ECV, with the pictures to check them by."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from ..analysis.ecv import Ecv
from ..analysis.segments import Measured, Table
from ..heart.aha import SEGMENTS
from ..io.formats import nifti
from ..io.formats.tables import write_csv
from ..io.results import write_record
from ..io.results.staging import staged_files
from .colours import Scale
from .drawing import BACKGROUND, PANEL, Panel, enlarge, mark_sides, save_sheet, write_text
from .view import View

_MOST_PANELS = 24
_SURROUNDINGS_MM = 18
_WALL, _OTHER = (0, 255, 208), (40, 110, 255)


def save_segments(
    table: Table, path: Path | str, *, overwrite: bool = False, inputs: Sequence[Path] = ()
) -> list[Path]:
    """Write the CSV file `path`, and beside it an overlay and a bull's-eye. Returns the files."""
    path = Path(path)
    names = [path.name, f"{path.stem}_overlay.png", f"{path.stem}_bullseye.png"]
    values = [part.image[region.pixels] for part in table.slices for region in part.regions]
    with staged_files(path.parent, names, overwrite, inputs) as work:
        scale = Scale.for_t1(np.concatenate(values))
        _write_table(table, [work / name for name in names], scale, "t1_median_ms")
    return [file for name in names if (file := path.parent / name).exists()]


def save_ecv(
    ecv: Ecv, out: Path | str, *, overwrite: bool = False, inputs: Sequence[Path] = ()
) -> list[Path]:
    """Write the maps, the table, its pictures and ecv.json into `out`. Returns the files."""
    out = Path(out)
    maps = {"ecv.nii.gz": ecv.ecv_pct, "ecv_sd.nii.gz": ecv.ecv_sd_pct}
    maps["post_t1.nii.gz"] = ecv.post_t1_ms
    tabled = ["ecv.csv", "ecv_overlay.png", "ecv_bullseye.png"]
    names = [*maps, *tabled, "ecv.json"]
    with staged_files(out, names, overwrite, inputs) as work:
        for name, image in maps.items():
            nifti.write(work / name, image, ecv.geometry)
        what = "Synthetic ECV" if "synthetic_haematocrit" in ecv.record else "ECV"
        files = [work / name for name in tabled]
        _write_table(ecv.table, files, Scale.for_ecv(), "ecv_median_pct", what)
        write_record(work, ecv.record, "ecv.json")
    return [out / name for name in names if (out / name).exists()]


def _write_table(
    table: Table, files: Sequence[Path], scale: Scale, column: str, what: str = "T1"
) -> None:
    write_csv(files[0], list(table.rows[0]), table.rows)
    panels = [_overlay(part, scale, what) for part in table.slices[:_MOST_PANELS]]
    save_sheet(files[1], [panels[start : start + 3] for start in range(0, len(panels), 3)], scale)
    if any(row["segment"] for row in table.rows):
        picture = _bullseye(table, scale, column)
        save_sheet(files[2], [[(f"{what}: median of each AHA segment", picture)]], scale)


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
    crop = tuple(map(slice, start, stop))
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


def _bullseye(table: Table, scale: Scale, column: str) -> Image.Image:
    """The standard layout: base outermost, anterior at the top, septum at the left."""
    fine = 3  # drawn larger and then reduced, for smooth edges
    image = Image.new("RGB", (fine * PANEL, fine * PANEL), BACKGROUND)
    draw, middle, ring = ImageDraw.Draw(image), PANEL / 2, PANEL / 2 / 3.9

    def disc(rings: float) -> list[float]:
        return [fine * (middle + side * rings * ring) for side in (-1, -1, 1, 1)]

    texts = []
    for outer, names in zip((3.6, 2.6, 1.6), SEGMENTS.values(), strict=True):
        width_deg = 360 / len(names)
        for index, number in enumerate(names):
            start_deg = 90 + width_deg * (index + 0.5)
            rows = [r for r in table.rows if r["segment"] == number and r[column] is not None]
            weights = [row["pixels"] for row in rows]
            value = np.average([row[column] for row in rows], weights=weights) if rows else None
            colour = (44, 48, 56) if value is None else tuple(scale.paint(value).tolist())
            angles = (-start_deg - width_deg, -start_deg)
            draw.pieslice(disc(outer), *angles, colour, BACKGROUND, fine)
            at = (outer - 0.5) * ring * np.exp(-1j * np.radians(start_deg + width_deg / 2))
            figure = "" if value is None else f"{value:.{int(scale.top < 200)}f}"
            texts.append((middle + at.real, middle + at.imag, number, figure))
    draw.ellipse(disc(0.6), BACKGROUND)
    image = image.reduce(fine)
    for x, y, number, figure in texts:
        write_text(image, (x, y - 11), str(number), size=11)
        write_text(image, (x, y + 7), figure, size=16)
    write_text(image, (middle, 0), "anterior", "mt", 13)
    write_text(image, (middle, PANEL), "inferior", "mb", 13)
    write_text(image, (0, middle), "S", "lm", 13)
    write_text(image, (PANEL, middle), "L", "rm", 13)
    return image
