"""Small cohorts, and ways to run them and to read what they gave."""

import csv
import hashlib
import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from scanner_files import MOLLI, save_image, seconds, signal

import t1reg_classic as t1
from t1reg_classic.contours import Heart
from t1reg_classic.pipeline import making
from t1reg_classic.simulate.examination import simulate_examination

FIT_ONLY = t1.Options(None, report=False)
_TRUE_HEARTS = {}


def examination(seed, n_slices=3, **choices):
    """Small and still, so that it needs no registration. See `with_true_contours`."""
    still = {"shape": (56, 48), "spacing_mm": 2.2, "breathing_mm": 0, "contraction": 0, "snr": 80}
    usual = {"wall_mm": 11, "lesion": None, "off_centre_mm": (0, 0)}
    made = simulate_examination(seed, n_slices, **still | usual | choices)
    for scan in made.scans:
        remember(*scan)
    return made


def remember(series, truth):
    heart = truth.labels.any() and Heart.from_labels(truth.labels[:, :, 0], truth.insertions)
    _TRUE_HEARTS[_mark(series.frames[:, :, 0])] = heart or None


def with_true_contours(monkeypatch):
    """Results get the contours that `remember` knows, with no hint of their level."""

    def find(series, *_, **__):
        slices = np.moveaxis(series.frames, 2, 0)
        return tuple(_TRUE_HEARTS.get(_mark(frames)) for frames in slices)

    monkeypatch.setattr(making, "find_hearts", find)


def _mark(frames):
    return np.rint(frames).astype(int).tobytes()


def write_series(folder, gain=1500):
    values = np.abs(signal(gain=gain)).astype(np.float32)
    sidecar = {"InversionTime": seconds(MOLLI), "SeriesDescription": "MOLLI"}
    return save_image(folder / "frames.nii.gz", values, **sidecar)


def write_tree(root, count):
    name = "Quill, Ada:" if os.name == "posix" else "Quill, Ada"
    return [write_series(root / f"{name} {n}", 1000 + 10 * n) for n in range(count)]


def run_here(source, out, options=None, **choices):
    """In this process, which is quick and which a test can patch."""
    with ThreadPoolExecutor(1) as executor:
        return t1.run_batch(source, out, options, scheduler=executor, **choices)


def table(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def contents(folder, pattern="**/*"):
    return {
        file.relative_to(folder): hashlib.sha256(file.read_bytes()).hexdigest()
        for file in folder.glob(pattern)
        if file.is_file()
    }


def numbers(out):
    return contents(out, "[!.]*/*.nii.gz") | contents(out, "summary.csv")


def whole_results(out):
    """The results in view, each of which must be whole."""
    folders = sorted(out.glob("series-*"))
    assert all(t1.open_result(folder).is_whole() for folder in folders)
    return folders
