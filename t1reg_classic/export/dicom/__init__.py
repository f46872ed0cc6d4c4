"""A result as new DICOM series in its source's study."""

from .writing import write_dicom

__all__ = ["write_dicom"]
