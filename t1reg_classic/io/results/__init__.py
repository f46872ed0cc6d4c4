"""Result folders: their record, their files, and writing them whole or not at all."""

from .folder import (
    CORRECTED,
    DISPLACEMENT,
    FORMAT_VERSION,
    MAP_FILES,
    RECORD,
    Result,
    is_result,
    open_result,
    write_frames,
    write_maps,
    write_record,
)

__all__ = [
    "CORRECTED",
    "DISPLACEMENT",
    "FORMAT_VERSION",
    "MAP_FILES",
    "RECORD",
    "Result",
    "is_result",
    "open_result",
    "write_frames",
    "write_maps",
    "write_record",
]
