"""Result folders: their record, their files, and writing them whole or not at all."""

from .folder import (
    CORRECTED,
    DISPLACEMENT,
    LABELS,
    MAP_FILES,
    PICTURE,
    REPORT,
    SEGMENTS,
    THUMBNAIL,
    Result,
    is_result,
    open_result,
)
from .record import FORMAT_VERSION, RECORD, Record

__all__ = [
    "CORRECTED",
    "DISPLACEMENT",
    "FORMAT_VERSION",
    "LABELS",
    "MAP_FILES",
    "PICTURE",
    "RECORD",
    "REPORT",
    "SEGMENTS",
    "THUMBNAIL",
    "Record",
    "Result",
    "is_result",
    "open_result",
]
