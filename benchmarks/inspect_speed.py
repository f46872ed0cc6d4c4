"""Time `t1moco inspect` on a 5,000-file study, against a plain pydicom loop over its headers.

    python benchmarks/inspect_speed.py [--files 5000] [--repeats 3]

Each side is a whole process, imports included, with the files in the system's cache. The study is
simulated: one series in ten is MOLLI and the rest are cines, with headers of a scanner's size.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

import numpy as np
from scanner_files import dicom_series, save

from t1reg_classic.simulate import simulate

PLAIN_LOOP = """
import pathlib, sys, pydicom
for path in pathlib.Path(sys.argv[1]).glob("*/*"):
    pydicom.dcmread(path, stop_before_pixels=True)
"""


def write_study(folder: Path, count: int) -> int:
    """Write at least `count` files, and return the number of MOLLI series."""
    rng = np.random.default_rng(0)
    molli = simulate(shape=(192, 144)).series
    number = written = 0
    while written < count:
        number += 1
        if number % 10 == 1:
            files = dicom_series(molli.frames, molli.times_ms, number)
        else:
            tags = {"SeriesDescription": "sax retro", "ScanningSequence": "GR"}
            files = dicom_series(rng.integers(0, 4096, (192, 144, 1, 25)), [np.inf], number, **tags)
            for phase, file in enumerate(files):
                file.TriggerTime = 35 * phase
        for file in files:
            block = file.private_block(0x0029, "FILLER", create=True)
            for element in range(100):
                block.add_new(element, "LO", "filler")
            block.add_new(0xF0, "OB", bytes(60_000))
        written += len(save(folder / str(number), files[: max(count - written, 8)]))
    return len(range(1, number + 1, 10))


def timed(command: list[str]) -> tuple[float, float, bytes]:
    cpu_before, start = sum(os.times()[2:4]), time.perf_counter()
    output = subprocess.run(command, check=True, capture_output=True).stdout
    return time.perf_counter() - start, sum(os.times()[2:4]) - cpu_before, output


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--files", type=int, default=5000)
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        expected = write_study(Path(folder), args.files)
        commands = {
            "pydicom loop": [sys.executable, "-c", PLAIN_LOOP, folder],
            "t1moco inspect": [sys.executable, "-m", "t1reg_classic", "inspect", folder, "--json"],
        }
        rounds = [[timed(command) for command in commands.values()] for _ in range(args.repeats)]
    plain, ours = (min(runs) for runs in zip(*rounds, strict=True))
    if len(json.loads(ours[2])["series"]) != expected:
        sys.exit(f"inspect did not find the {expected} MOLLI series")
    for name, (wall_s, cpu_s, _) in zip(commands, (plain, ours), strict=True):
        print(f"{name:16}{wall_s:6.2f} s ({cpu_s:.2f} s of CPU)")
    print(f"inspect is {plain[0] / ours[0]:.2f} times as fast")


if __name__ == "__main__":
    main()
