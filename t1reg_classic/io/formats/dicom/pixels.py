"""The stored values of DICOM images."""

import subprocess
import sys
import tempfile
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pydicom
from numpy.typing import NDArray
from pydicom import uid
from pydicom.encaps import encapsulate, generate_frames

from ....errors import InputError

_PIXEL_KEYWORDS = (
    "Rows",
    "Columns",
    "SamplesPerPixel",
    "BitsAllocated",
    "BitsStored",
    "HighBit",
    "PixelRepresentation",
)
_DECODE_LIMIT_S = 300


def read_pixels(images: Sequence[tuple[Path, int]]) -> list[NDArray[Any]]:
    """Each (file, frame in that file) as an (X, Y) array."""
    wanted: dict[Path, list[int]] = {}
    for path, index in images:
        wanted.setdefault(path, []).append(index)
    pixels = {}
    compressed = {}
    for path, indices in wanted.items():
        try:
            with warnings.catch_warnings(action="ignore"):  # they quote the header
                dataset = pydicom.dcmread(path, force=True)
                meta = dataset.file_meta
                if "TransferSyntaxUID" not in meta:
                    explicit = not dataset.original_encoding[0]
                    meta.TransferSyntaxUID = (
                        uid.ImplicitVRLittleEndian,
                        uid.ExplicitVRLittleEndian,
                    )[explicit]
                if meta.TransferSyntaxUID in {*uid.UncompressedTransferSyntaxes, uid.RLELossless}:
                    stack = dataset.pixel_array.reshape(-1, dataset.Rows, dataset.Columns)
                    pixels.update({(path, index): stack[index].T for index in indices})
                else:
                    count = int(dataset.get("NumberOfFrames") or 1)
                    codes = list(generate_frames(dataset.PixelData, number_of_frames=count))
                    compressed.update({(path, i): _bare(dataset, codes[i]) for i in indices})
        except Exception as error:  # damaged bytes can make pydicom raise nearly anything
            raise _damaged(path) from error
    if compressed:
        pixels.update(_decode(compressed))
    return [pixels[image] for image in images]


def _bare(source: pydicom.Dataset, code: bytes) -> pydicom.Dataset:
    """One compressed frame with no patient details, and no scaling for GDCM to apply."""
    image = pydicom.Dataset()
    image.file_meta = pydicom.dataset.FileMetaDataset()
    image.file_meta.TransferSyntaxUID = source.file_meta.TransferSyntaxUID
    image.SOPClassUID, image.SOPInstanceUID = uid.SecondaryCaptureImageStorage, uid.generate_uid()
    image.PhotometricInterpretation = "MONOCHROME2"
    for keyword in _PIXEL_KEYWORDS:
        setattr(image, keyword, source[keyword].value)
    image.add_new("PixelData", "OB", encapsulate([code]))
    return image


def _decode(
    images: dict[tuple[Path, int], pydicom.Dataset],
) -> dict[tuple[Path, int], NDArray[Any]]:
    """Decode in a process of its own: on damaged data GDCM may abort, or only print a warning."""
    with tempfile.TemporaryDirectory(prefix="t1moco-") as folder:
        for number, image in enumerate(images.values()):
            image.save_as(Path(folder, f"{number}.dcm"), enforce_file_format=True)
        script = Path(__file__).with_name("decoder.py")
        command = [sys.executable, "-P", str(script), folder, str(len(images))]
        try:
            errors = subprocess.run(command, capture_output=True, timeout=_DECODE_LIMIT_S).stderr
        except subprocess.TimeoutExpired as error:
            errors = error.stderr or b""
        if b"\0" not in errors:
            raise InputError(
                "SimpleITK, which decodes compressed DICOM, did not start; reinstall it"
            )
        complaints = errors.split(b"\0")[1:]
        decoded = {}
        for number, (key, image) in enumerate(images.items()):
            result = Path(folder, f"{number}.npy")
            if not result.exists() or _is_damage(complaints[number]):
                raise _damaged(key[0])
            decoded[key] = np.load(result).T
            if decoded[key].shape != (image.Columns, image.Rows):
                raise _damaged(key[0])
    return decoded


def _is_damage(complaint: bytes) -> bool:
    """libjpeg returns an image after these warnings, with invented pixels."""
    return any(word in complaint for word in (b"Corrupt JPEG", b"Premature end", b"Invalid"))


def _damaged(path: Path) -> InputError:
    return InputError(
        f"{path}: damaged DICOM file: its pixel data are corrupt, or compressed in a way that "
        "cannot be decoded; export it again, uncompressed"
    )
