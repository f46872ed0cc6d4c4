"""The stored values of DICOM images."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pydicom
from numpy.typing import NDArray
from pydicom import uid
from pydicom.encaps import generate_frames

from ....errors import InputError

_END_OF_IMAGE = b"\xff\xd9"


def read_pixels(path: Path, indices: Sequence[int]) -> list[NDArray[Any]]:
    """These frames of the file, each as an (X, Y) array."""
    try:
        with warnings.catch_warnings(action="ignore"):  # they quote the header
            dataset = pydicom.dcmread(path, force=True)
            implicit = dataset.original_encoding[0]
            usual = uid.ImplicitVRLittleEndian if implicit else uid.ExplicitVRLittleEndian
            syntax = dataset.file_meta.setdefault("TransferSyntaxUID", usual).value
            if syntax in {*uid.UncompressedTransferSyntaxes, uid.RLELossless}:
                stack = dataset.pixel_array.reshape(-1, dataset.Rows, dataset.Columns)
                return [stack[index].T for index in indices]
            count = int(dataset.get("NumberOfFrames") or 1)
            codes = list(generate_frames(dataset.PixelData, number_of_frames=count))
            return [_decoded(dataset, syntax, codes[index]).T for index in indices]
    except Exception as error:  # damaged bytes can make pydicom raise nearly anything
        raise InputError(
            f"{path}: damaged DICOM file: its pixel data are corrupt, or compressed in a way that "
            "cannot be decoded; export it again, uncompressed"
        ) from error


def _decoded(dataset: pydicom.Dataset, syntax: str, code: bytes) -> NDArray[Any]:
    import imagecodecs

    if syntax in uid.JPEGTransferSyntaxes:
        image = _whole_jpeg(code)
    elif syntax in uid.JPEGLSTransferSyntaxes:
        image = imagecodecs.jpegls_decode(code)
    else:
        image = imagecodecs.jpeg2k_decode(code)
    if image.shape != (dataset.Rows, dataset.Columns):
        raise ValueError("the image is not of the size that the header states")
    values = image.astype(np.int32)
    if dataset.PixelRepresentation:  # JPEG knows no signs, so they are in two's complement
        spare_bits = 32 - dataset.BitsStored
        values = values << spare_bits >> spare_bits
    return np.asarray(values)


def _whole_jpeg(code: bytes) -> NDArray[Any]:
    """libjpeg invents pixels where the data run out, and then more data would change them."""
    from imagecodecs import jpeg8_decode

    start = code.index(b"\xff\xda")
    body, _, rest = code[start:].partition(_END_OF_IMAGE)
    image = jpeg8_decode(code)
    longer = jpeg8_decode(code[:start] + body.rstrip(b"\xff") + b"\x5a" * 64 + _END_OF_IMAGE)
    if _END_OF_IMAGE in rest or not np.array_equal(image, longer):
        raise ValueError("the data end before the image does")
    return np.asarray(image)
