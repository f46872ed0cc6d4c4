"""Moving masks, points and other frames with a result's motion."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from ..io.discovery.search import read_frames
from ..io.formats import images, masks
from ..io.formats.tables import Row, read_table, write_csv
from ..io.results import Result, open_result
from ..io.results.staging import output
from ..motion import Motion

MAX_LABELS = 64


def apply(
    result: Result | Path | str,
    source: Path | str,
    out: Path | str | None = None,
    *,
    frame: int | None = None,
    inverse: bool = False,
    labels: bool | None = None,
    overwrite: bool = False,
) -> Path:
    """Move the image or table of points `source`, as `move_image` does. Returns the new file."""
    result, source = result if isinstance(result, Result) else open_result(result), Path(source)
    suffixes, motion = output_suffixes(source), result.motion
    name = f"{Path(result.name).name}-{'source' if inverse else 'corrected'}{suffixes[0]}"
    out = Path(out or Path("t1moco-results", "apply", name))
    if not out.name.lower().endswith(suffixes) or out.is_dir():
        raise InputError(f"`out=` must name a file that ends in {' or '.join(suffixes)}")
    inputs = [source, *(result.folder / name for name in result.meta.files)]
    if suffixes == (".csv",):
        rows = _moved_points(motion, source, frame, inverse)
        with output(out, overwrite, inputs) as file:
            write_csv(file, list(rows[0]), rows)
        return out
    data = _read_image(motion, source)
    try:
        moved = move_image(motion, data, frame=frame, inverse=inverse, labels=labels)
    except InputError as error:
        raise InputError(f"{source}: {error}") from error
    with output(out, overwrite, inputs) as file:
        images.write(file, moved, motion.geometry)
    return out


def output_suffixes(source: Path) -> tuple[str, ...]:
    is_table = source.suffix.lower() in {".csv", ".tsv", ".txt", ".xlsx"}
    return (".csv",) if is_table else (".nii.gz", ".nii", ".nrrd", ".mha")


def move_image(
    motion: Motion,
    data: NDArray[Any],
    *,
    frame: int | None = None,
    inverse: bool = False,
    labels: bool | None = None,
) -> NDArray[Any]:
    """Move an (X, Y, slices[, frames]) image from the source frames to the corrected position.

    Args:
        frame: The one that the image was drawn on; with `inverse`, the one to move it to.
        inverse: Move it from the corrected position to the source frames.
        labels: Keep values whole, or interpolate them. By default, a few whole numbers are labels.
    """
    data = data.reshape(*motion.geometry.shape, -1)
    if labels is None:
        labels = masks.is_whole_numbers(data) and np.unique(data).size <= MAX_LABELS
    elif labels and not masks.is_whole_numbers(data):
        raise InputError("its values are not whole numbers from 0; leave out `labels=True`")
    if frame is not None:
        motion = motion.of_frame(frame)
        data = data[..., [frame]] if data.shape[3] > 1 else data
    elif data.shape[3] == 1 and not inverse:
        raise InputError("it is a single frame; say which one it was drawn on with `frame=`")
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


def _read_image(motion: Motion, path: Path) -> NDArray[Any]:
    if images.is_image(path):
        return masks.read_on_grid(path, motion.geometry, motion.n_frames)
    data, geometry = read_frames(path)
    return masks.fit_to_grid(path, data, geometry, motion.geometry, motion.n_frames)


def _moved_points(
    motion: Motion, path: Path, frame: int | None, inverse: bool
) -> list[dict[str, object]]:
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
                raise row.error(f"its frame is not {frame}; leave out `frame=`")
        elif frame is None and not inverse:
            raise row.error("say which frame the point is on, in a frame column or with `frame=`")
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
