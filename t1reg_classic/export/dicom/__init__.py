"""A result as new DICOM series in its source's study."""

from .writing import write_subject

__all__ = ["write_subject"]
