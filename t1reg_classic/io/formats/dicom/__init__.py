"""DICOM. Its modules import pydicom, so they are loaded only when DICOM is at hand."""
