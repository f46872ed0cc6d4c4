"""Image files of any supported format: NIfTI through nibabel, NRRD and MetaImage through ITK."""

import math
import os
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...errors import InputError
from ...geometry import Geometry
from ...series import MAX_SAMPLES
from . import nifti

SUFFIXES = (*nifti.SUFFIXES, ".nrrd", ".nhdr", ".mha", ".mhd")
_FLIP_LPS = np.diag([-1.0, -1.0, 1.0, 1.0])


def is_image(path: Path | str) -> bool:
    return str(path).lower().endswith(SUFFIXES)


def read_header(path: Path) -> tuple[tuple[int, ...], Geometry]:
    """The array's shape, with at least three axes, and the grid of the first three."""
    if _is_nifti(path):
        return nifti.read_header(path)
    with _itk_reader(path) as reader:
        return _layout(reader)


def read(path: Path) -> tuple[NDArray[Any], Geometry]:
    """The values as (X, Y, slices, ...), and their grid. A list of volumes comes last."""
    if _is_nifti(path):
        return nifti.read(path)
    import SimpleITK as sitk

    with _itk_reader(path) as reader:
        shape, geometry = _layout(reader)
        if math.prod(shape) > MAX_SAMPLES:
            raise InputError(
                f"{path}: its shape {shape} is past the limit of {MAX_SAMPLES:,} samples"
            )
        _verify_checksum(Path(path))
        data = sitk.GetArrayFromImage(reader.Execute()).T
        if reader.GetNumberOfComponents() > 1 and not np.iscomplexobj(data):
            data = np.moveaxis(data, 0, -1)
        return data.reshape(shape, order="F"), geometry


def read_fields(path: Path) -> dict[str, str]:
    """The key-value pairs of an NRRD or MetaImage header. They may identify a patient."""
    if _is_nifti(path):
        return {}
    with _itk_reader(path) as reader:
        return {key: reader.GetMetaData(key) for key in reader.GetMetaDataKeys()}


def write(path: Path, data: NDArray[Any], geometry: Geometry) -> None:
    """Write (X, Y, slices) or (X, Y, slices, frames) in the format that the name asks for."""
    if _is_nifti(path):
        nifti.write(path, data, geometry)
        return
    import SimpleITK as sitk

    affine = _FLIP_LPS @ geometry.affine
    axes = np.eye(data.ndim)
    axes[:3, :3] = affine[:3, :3]
    spacing = np.linalg.norm(axes, axis=0)
    image = sitk.GetImageFromArray(data.T, isVector=False)
    image.SetSpacing(spacing.tolist())
    image.SetDirection((axes / spacing).ravel().tolist())
    image.SetOrigin([*affine[:3, 3], 0.0][: data.ndim])
    try:
        sitk.WriteImage(image, str(path), useCompression=True)
    except RuntimeError as error:
        raise InputError(f"{path}: cannot be written; try a .nii.gz name") from error


def _is_nifti(path: Path) -> bool:
    if not is_image(path):
        raise InputError(f"{path}: not a known image format; use one of {', '.join(SUFFIXES)}")
    return str(path).lower().endswith(nifti.SUFFIXES)


@contextmanager
def _itk_reader(path: Path) -> Iterator[Any]:
    import SimpleITK as sitk

    if not Path(path).is_file():
        raise InputError(f"{path}: no such file")
    reader = sitk.ImageFileReader()
    reader.SetFileName(str(path))
    is_nrrd = str(path).lower().endswith((".nrrd", ".nhdr"))
    reader.SetImageIO("NrrdImageIO" if is_nrrd else "MetaImageIO")
    try:
        reader.ReadImageInformation()
        yield reader
    except (RuntimeError, OSError, zlib.error) as error:
        raise InputError(
            f"{path}: damaged or incomplete {'NRRD' if is_nrrd else 'MetaImage'} file; "
            "export or copy it again, with its data file if it has one"
        ) from error


def _verify_checksum(path: Path) -> None:
    """ITK returns whatever damaged compressed data inflate to, so they are inflated here first."""
    with path.open("rb") as file:
        header = b""
        # NRRD's header ends with an empty line, and MetaImage's with ElementDataFile.
        while (line := file.readline(2**20)).strip():
            header += line
            if line.startswith(b"ElementDataFile"):
                break
        if not re.search(rb"(?im)^(encoding: *gz|CompressedData *= *t)", header):
            return
        source, start = path, file.tell()
    detached = re.search(
        rb"(?im)^(?:data ?file:|ElementDataFile *=) *(?!LOCAL\s)(\S.*?)\s*$", header
    )
    if detached:
        source, start = path.parent / os.fsdecode(detached[1]), 0
    if not source.is_file():  # a list of files, or a missing one, which ITK reports
        return
    inflater = zlib.decompressobj(32 + zlib.MAX_WBITS)  # with a gzip or a zlib header
    with source.open("rb") as file:
        file.seek(start)
        while not inflater.eof:
            if not (block := file.read(2**16)):
                raise zlib.error("the data end early")
            inflater.decompress(block)


def _layout(reader: Any) -> tuple[tuple[int, ...], Geometry]:
    import SimpleITK as sitk

    size = reader.GetSize()
    spatial = min(len(size), 3)
    axes = np.reshape(reader.GetDirection(), (len(size), len(size))) * reader.GetSpacing()
    affine = np.eye(4)
    affine[:spatial, :spatial] = axes[:spatial, :spatial]
    affine[:spatial, 3] = reader.GetOrigin()[:spatial]
    shape = (*size, *[1] * (3 - len(size)))
    is_complex = reader.GetPixelID() in {sitk.sitkComplexFloat32, sitk.sitkComplexFloat64}
    if reader.GetNumberOfComponents() > 1 and not is_complex:
        shape += (reader.GetNumberOfComponents(),)
    try:
        return shape, Geometry((shape[0], shape[1], shape[2]), _FLIP_LPS @ affine)
    except InputError as error:
        raise InputError(f"{reader.GetFileName()}: {error}") from None
