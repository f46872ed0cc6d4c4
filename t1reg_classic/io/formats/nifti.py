"""The one NIfTI reader and writer. nibabel keeps NaN, which SimpleITK reads as 0."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from isal import igzip
from numpy.typing import NDArray

from ...errors import InputError
from ...geometry import Geometry
from ...series import MAX_SAMPLES

SUFFIXES = (".nii.gz", ".nii")
_MM_PER_UNIT = {"meter": 1000.0, "micron": 0.001}
_NIFTI2_HEADER_BYTES = 540


def read_header(path: Path) -> tuple[tuple[int, ...], Geometry]:
    """The array's shape, with at least three axes, and the grid of the first three."""
    with _opened(path) as (header, _):
        return _layout(header)


def read(path: Path) -> tuple[NDArray[Any], Geometry]:
    """The scaled values, with at least three axes and in Fortran order, and their grid."""
    with _opened(path) as (header, stream):
        shape, geometry = _layout(header)
        if math.prod(shape) > 2 * MAX_SAMPLES:  # a displacement has two values per sample
            raise ValueError(f"its shape {shape} is past the limit of {MAX_SAMPLES:,} samples")
        data = np.asarray(header.data_from_fileobj(stream))
        stream.read(1)  # gzip checks its checksum only at the end
        if data.dtype.kind not in "iufc":
            raise ValueError("it holds colours, not numbers")
    native = data.dtype.newbyteorder("=")
    return data.astype(native, copy=False).reshape(shape, order="F"), geometry


def write(path: Path, data: NDArray[Any], geometry: Geometry, slope: float = 1.0) -> None:
    """Write `data` in its own type, to be read times `slope`. The same data give the same bytes."""
    data = np.asfortranarray(data, np.uint8 if data.dtype == bool else data.dtype.newbyteorder("="))
    header = _placed_header(geometry.affine.tobytes()).copy()
    header.set_data_shape(data.shape)
    header.set_data_dtype(data.dtype)
    header.set_slope_inter(slope, 0)
    header.set_data_offset(header.single_vox_offset)
    with Path(path).open("wb") as file:
        zipped = igzip.IGzipFile("", "wb", 1, file, mtime=0) if _zipped(path) else file
        with zipped as stream:
            header.write_to(stream)
            stream.write(data.T.data)


@lru_cache(maxsize=4)  # placing a header takes longer than compressing a map
def _placed_header(affine_bytes: bytes) -> Any:
    import nibabel

    affine, header = np.frombuffer(affine_bytes).reshape(4, 4), nibabel.Nifti1Header()
    spacing = np.linalg.norm(affine[:3, :3], axis=0)
    header["pixdim"][1:4] = spacing
    header.set_xyzt_units("mm")
    header.set_sform(affine, "scanner")
    axes = affine[:3, :3] / spacing
    if np.allclose(axes.T @ axes, np.eye(3), atol=1e-4):  # a qform cannot hold shear
        header.set_qform(affine, "scanner")
    return header


@contextmanager
def _opened(path: Path) -> Iterator[tuple[Any, Any]]:
    import nibabel

    try:
        with igzip.open(path) if _zipped(path) else Path(path).open("rb") as stream:
            block = stream.read(_NIFTI2_HEADER_BYTES)
            kind = nibabel.Nifti2Header if block[4:7] == b"n+2" else nibabel.Nifti1Header
            header = kind(block[: kind.sizeof_hdr], check=False)
            if header["magic"].item() != kind.single_magic:
                raise ValueError("it has no NIfTI header")
            yield header, stream
    except FileNotFoundError:
        raise InputError(f"{path}: no such file") from None
    except Exception as error:  # nibabel and gzip raise many kinds on damaged bytes
        cause = str(error).partition("\n")[0]
        raise InputError(
            f"{path}: damaged or unreadable NIfTI file ({cause}); export or copy it again"
        ) from error


def _layout(header: Any) -> tuple[tuple[int, ...], Geometry]:
    shape = tuple(int(size) for size in header.get_data_shape())
    shape += (1,) * (3 - len(shape))
    if min(shape) < 1:
        raise ValueError(f"its shape is {shape}")
    if header["pixdim"][0] == 0:  # the standard reads this handedness as 1
        header["pixdim"][0] = 1
    affine = header.get_best_affine()
    if not affine[:3, 2].any():  # 2-D files may have no slice thickness
        normal = np.cross(affine[:3, 0], affine[:3, 1])
        affine[:3, 2] = normal / (np.linalg.norm(normal) or 1)
    affine[:3] *= _MM_PER_UNIT.get(header.get_xyzt_units()[0], 1.0)
    return shape, Geometry((shape[0], shape[1], shape[2]), affine)


def _zipped(path: Path) -> bool:
    return str(path).lower().endswith(".gz")
