"""t1moco apply"""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..errors import InputError
from . import options
from .console import notice

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from ..motion import Motion

_TABLE_SUFFIXES = (".csv", ".tsv", ".txt")
_MAX_LABELS = 64


@click.command("apply")
@click.argument("result", type=options.PATH)
@click.argument("image", type=options.PATH)
@click.option(
    "-o",
    "--out",
    type=options.PATH,
    metavar="FILE",
    help="An image, or a .csv for points.  [default: a file in t1moco-results/apply]",
)
@click.option(
    "--frame",
    type=click.IntRange(min=0),
    metavar="FRAME",
    help="The frame, from 0, that IMAGE was drawn on; with --inverse, the frame to move it to.",
)
@click.option("--inverse", is_flag=True, help="Move from the corrected position to the source.")
@click.option(
    "--labels/--no-labels",
    default=None,
    help="Keep values whole, or interpolate them.  "
    f"[default: labels if there are at most {_MAX_LABELS} whole numbers]",
)
@options.overwrite
@options.threads
def command(
    result: Path,
    image: Path,
    out: Path | None,
    frame: int | None,
    inverse: bool,
    labels: bool | None,
    overwrite: bool,
) -> None:
    """Move masks, points or other frames with the motion saved in RESULT.

    IMAGE is a NIfTI, NRRD or MetaImage file, a DICOM series, or a table of points with the columns
    i and j, and where needed slice and frame. It moves from the source frames to the corrected
    position, or with --inverse the other way.
    """
    from ..io.formats import images, tables
    from ..io.results import open_result
    from ..io.results.staging import check_replaceable, locked, staged

    opened = open_result(result)
    is_table = image.suffix.lower() in _TABLE_SUFFIXES
    if out is None:
        name = f"{Path(opened.name).name}-{'source' if inverse else 'corrected'}"
        out = Path("t1moco-results", "apply", name + (".csv" if is_table else ".nii.gz"))
    suffixes = (".csv",) if is_table else (".nii.gz", ".nii", ".nrrd", ".mha")
    if not out.name.lower().endswith(suffixes) or out.is_dir():
        raise click.UsageError(f"-o must name a file that ends in {' or '.join(suffixes)}")
    motion = opened.motion
    if is_table:
        rows = _moved_points(motion, image, frame, inverse)
    else:
        moved = _moved_image(motion, image, frame, inverse, labels)
    with locked(out):
        own_files = [opened.folder / name for name in opened.record["files"]]
        check_replaceable(out, overwrite, [image, *own_files])
        with staged(out) as work:
            if is_table:
                tables.write_csv(work, list(rows[0]), rows)
            else:
                images.write(work, moved, motion.geometry)
    notice(f"Wrote {out}")


def _moved_image(
    motion: "Motion", path: Path, frame: int | None, inverse: bool, labels: bool | None
) -> "NDArray[Any]":
    import numpy as np

    from ..io.formats import masks

    data = _read_image(motion, path)
    if labels is None:
        labels = masks.is_whole_numbers(data) and np.unique(data).size <= _MAX_LABELS
    elif labels and not masks.is_whole_numbers(data):
        raise InputError(f"{path}: its values are not whole numbers from 0; leave out --labels")
    if frame is not None:
        motion = motion.of_frame(frame)
        data = data[..., [frame]] if data.shape[3] > 1 else data
    elif data.shape[3] == 1 and not inverse:
        raise InputError(
            f"{path}: it is a single frame; say which one it was drawn on with --frame"
        )
    data = np.broadcast_to(data, motion.displacement_mm.shape[:4])
    motion = motion.inverse() if inverse else motion
    if labels:
        whole = np.rint(np.nan_to_num(data))
        moved = motion.warp_labels(whole.astype(np.min_scalar_type(int(whole.max()))))
    else:
        moved = motion.warp(data)
        if not np.iscomplexobj(data) and not (data < 0).any():
            moved = np.maximum(moved, 0)  # cubic interpolation overshoots at dark edges
    return moved[..., 0] if moved.shape[3] == 1 else moved


def _read_image(motion: "Motion", path: Path) -> "NDArray[Any]":
    from ..io.discovery.search import read_frames
    from ..io.formats import images, masks

    if images.is_image(path):
        return masks.read_on_grid(path, motion.geometry, motion.n_frames)
    data, geometry = read_frames(path)
    return masks.fit_to_grid(path, data, geometry, motion.geometry, motion.n_frames)


def _moved_points(
    motion: "Motion", path: Path, frame: int | None, inverse: bool
) -> list[dict[str, object]]:
    from ..io.formats.tables import Row, read_table

    def index(row: Row, column: str, count: int) -> int:
        if (value := row.number(column)) not in range(count):
            raise row.error(f"{column} must be a whole number from 0 to {count - 1}")
        return int(value)

    x, y, slices = motion.geometry.shape
    if frame is not None:
        motion.of_frame(frame)  # refuses a frame that is not there
    rows: list[dict[str, Any]] = []
    batches: dict[tuple[int, int], list[dict[str, Any]]] = {}
    for row in read_table(path, ["i", "j"]):
        i, j = row.number("i"), row.number("j")
        if not (-0.5 <= i <= x - 0.5 and -0.5 <= j <= y - 0.5):
            raise row.error(f"{i:g}, {j:g} is outside the {x} x {y} image; give voxel indices")
        slice_index = index(row, "slice", slices) if row["slice"] or slices > 1 else 0
        frames = range(motion.n_frames) if frame is None else [frame]
        if row["frame"]:
            frames = [index(row, "frame", motion.n_frames)]
            if frame not in {None, *frames}:
                raise row.error(f"its frame is not {frame}; leave out --frame")
        elif frame is None and not inverse:
            raise row.error("say which frame the point is on, in a frame column or with --frame")
        for own in frames:
            cells = {name: text for name, text in row.cells.items() if name}
            rows.append(cells | {"slice": slice_index, "frame": own, "i": i, "j": j})
            batches.setdefault((slice_index, own), []).append(rows[-1])
    # A displacement points from the corrected position to the source.
    field = motion if inverse else motion.inverse()
    for (slice_index, own), batch in batches.items():
        points = field.source_points([(p["i"], p["j"]) for p in batch], slice_index, own)
        for point, (i, j) in zip(batch, points.round(3).tolist(), strict=True):
            point |= {"i": i, "j": j}
    return rows
