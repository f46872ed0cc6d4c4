"""Scans of each scheme, and what anonymisers and exports do to their identifiers."""

import numpy as np
from scanner_files import IR, MOLLI, SASHA, SHMOLLI, dicom_series, signal

STONE = (30_000, 135, 1135, 2135, 3135, 4135, 350, 1350, 2350, 3350, 4350)
POST = (120, 1020, 1920, 2820, 200, 1100, 2000, 280, 1180)
# The scheme, the first scan's times, the second's, and their tags.
PROTOCOLS = {
    "repeat": ("molli", MOLLI, MOLLI, {"SeriesDescription": "MOLLI"}),
    "post": ("molli", MOLLI, POST, {"SeriesDescription": "MOLLI"}),
    "unnamed": ("molli", MOLLI, np.add(MOLLI, 35), {"SeriesDescription": None}),
    "shmolli": ("shmolli", SHMOLLI, SHMOLLI, {"SeriesDescription": "ShMOLLI"}),
    "sasha": ("sasha", SASHA, SASHA, {"SeriesDescription": "SASHA", "ScanningSequence": "GR"}),
    "stone": ("ir", STONE, STONE, {"SeriesDescription": "STONE"}),
    "spin echo": ("ir", IR, IR, {"SeriesDescription": "se", "ScanningSequence": ["SE", "IR"]}),
}


def scan(protocol, second=False, slices=1, **tags):
    """The files of a protocol's first or second scan, and the frames and times that they hold."""
    scheme, *times, own = PROTOCOLS[protocol]
    times = times[second]
    depth = 1 if scheme == "sasha" else 1.9
    values = np.abs(signal(times, slices, depth, gain=1700 if second else 1500))
    usual = {"StudyDate": "20240305", "StudyTime": "091400"}
    files = dicom_series(values, times, 9 if second else 5, **usual | own | tags)
    for at, file in enumerate(files):
        file.AcquisitionTime = f"09{45 if second else 30}{at:02}"
    return files, values, times


def _new_uid(file, kind):
    return f"{file.SOPInstanceUID}.{kind}"


def no_uids(file, late):
    del file.StudyInstanceUID, file.SeriesInstanceUID


def equal_uids(file, late):
    file.SeriesInstanceUID = "2.25.2"


def series_uid_per_file(file, late):
    file.SeriesInstanceUID = _new_uid(file, 1)


def uids_per_file(file, late):
    file.SeriesInstanceUID, file.StudyInstanceUID = _new_uid(file, 1), _new_uid(file, 2)


def uids_change(file, late):
    file.SeriesInstanceUID += ".1" * late
    file.StudyInstanceUID += ".1" * late


def series_per_frame(file, late):
    file.SeriesNumber = 1000 * file.SeriesNumber + file.InstanceNumber
    file.SeriesInstanceUID, file.InstanceNumber = _new_uid(file, 1), 1


def no_series_numbers(file, late):
    file.SeriesNumber = None


def equal_series_numbers(file, late):
    file.SeriesNumber = 1


def series_numbers_change(file, late):
    file.SeriesNumber += late


def no_numbers(file, late):
    file.SeriesNumber = file.InstanceNumber = None


def no_clocks(file, late):
    del file.AcquisitionTime, file.StudyTime, file.StudyDate


def equal_clocks(file, late):
    file.AcquisitionTime = file.StudyTime = "000000"


def clocks_per_file(file, late):
    seconds = int(file.SOPInstanceUID[-8:]) * 7919 % 86_400
    file.AcquisitionTime = file.StudyTime = f"{seconds // 3600:02}{seconds // 60 % 60:02}00"


def kept(file, late):
    pass


UIDS = (
    kept,
    no_uids,
    equal_uids,
    series_uid_per_file,
    uids_per_file,
    uids_change,
    series_per_frame,
)
NUMBERS = (kept, no_series_numbers, equal_series_numbers, series_numbers_change, no_numbers)
CLOCKS = (kept, no_clocks, equal_clocks, clocks_per_file)


def anonymised(files, *steps):
    for at, file in enumerate(files):
        for step in steps:
            step(file, at >= len(files) // 2)
    return files
