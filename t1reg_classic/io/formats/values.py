"""The pixels of frames of any format."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from ...errors import InputError
from . import images
from .frames import Frame


def stored_values(frames: Sequence[Frame]) -> list[NDArray[Any]]:
    """Each frame's (X, Y) values as its file holds them. Each file is read once."""
    by_file = defaultdict(list)
    for frame in frames:
        by_file[frame.path].append(frame)
    values: dict[tuple[Path, int], NDArray[Any]] = {}
    for path, own in by_file.items():
        indices = [frame.index for frame in own]
        if own[0].dicom:
            from .dicom.pixels import read_pixels

            planes = read_pixels(path, indices)
        else:
            data = images.read(path)[0]
            stack = data.reshape((*data.shape[:2], -1), order="F")
            planes = [stack[..., index] for index in indices if index < stack.shape[2]]
        if [plane.shape for plane in planes] != [frame.grid.shape[:2] for frame in own]:
            raise InputError(f"{path}: it changed while it was being read; run again")
        values |= {(path, index): plane for index, plane in zip(indices, planes, strict=True)}
    return [values[frame.path, frame.index] for frame in frames]
