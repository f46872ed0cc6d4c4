"""Small cohorts, and ways to run them and to read what they gave."""

import csv
import hashlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from scanner_files import MOLLI, save_image, seconds, signal

import t1reg_classic as t1


def write_series(folder, gain=1500):
    values = np.abs(signal(gain=gain)).astype(np.float32)
    sidecar = {"InversionTime": seconds(MOLLI), "SeriesDescription": "MOLLI"}
    return save_image(folder / "frames.nii.gz", values, **sidecar)


def write_tree(root, count):
    return [write_series(root / f"Quill, Ada: {n}", 1000 + 10 * n) for n in range(count)]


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
    folders = [path for path in out.glob("[!.]*") if path.is_dir()]
    assert all(t1.open_result(folder).is_whole() for folder in folders)
    return folders
