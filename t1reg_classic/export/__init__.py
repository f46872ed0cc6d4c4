"""Handing results on: DICOM objects, and figures for a paper."""
