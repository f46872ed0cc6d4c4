"""The default registration against elastix MI, side by side, in Python and as whole commands."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import numpy as np

import t1reg_classic as t1
from t1reg_classic.io import write_series
from t1reg_classic.registration import Settings
from t1reg_classic.simulate import simulate

# Side, pixel size in mm and MOLLI pattern.
SIZES = {
    "128 x 128 x 8": (128, 1.4, "5(3)3"),
    "256 x 256 x 11": (256, 1.2, "3(3)3(3)5"),
    "448 x 448 x 14": (448, 0.8, "5(3)5(3)4"),
}
USUAL = "256 x 256 x 11"
NETWORKS = ["unet", "moconet", "unet paper", "moconet paper"]


def series_of(size, usual=None):
    if usual and size == USUAL:
        return t1.read(usual)[0]
    side, spacing_mm, pattern = SIZES[size]
    return simulate(11, shape=(side, side), spacing_mm=spacing_mm, pattern=pattern).series


def seconds(series, method, thread_counts, rounds):
    """The median for each count. They take turns, so that a busy spell slows them alike."""
    pair = replace(series, frames=series.frames[..., :2], times_ms=None, scheme="none")
    method, _, weights = method.partition(" ")
    settings = Settings(weights=weights or None)
    times = np.zeros((rounds, len(thread_counts)))
    for turn, index in np.ndindex(times.shape):
        t1.set_threads(thread_counts[index])
        t1.register(pair, method, settings=settings)  # loads the libraries and wakes the threads
        start = time.perf_counter()
        t1.register(series, method, settings=settings)
        times[turn, index] = time.perf_counter() - start
    return np.median(times, axis=0)


def command(*words):
    """The seconds and peak megabytes of one `t1moco` command."""
    start = time.perf_counter()
    process = subprocess.Popen(
        [Path(sys.executable).with_name("t1moco"), *words],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise SystemExit(f"t1moco {' '.join(map(str, words))} failed")
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def time_commands(threads, usual):
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "frames.nii.gz")
        write_series(series_of(USUAL, usual), source)
        options = (source, "-o", Path(folder, "out"), "--overwrite", "--threads", str(threads))
        runs = [command("register", *options) for _ in range(8)]
        ours = np.median(runs[1:], axis=0)  # the first may compile the fitter
        theirs = command("baseline", "elastix", *options)
    print(f"| Whole command, {USUAL} | Seconds | Peak MB |\n|---|---|---|")
    for name, (time_s, megabytes) in {"register": ours, "baseline elastix": theirs}.items():
        print(f"| `t1moco {name}` | {time_s:.2f} | {megabytes:.0f} |")
    print(f"| Ratio | {theirs[0] / ours[0]:.0f} | |\n", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--series", help=f"a real series of {USUAL}, in place of a simulated one")
    parser.add_argument("--sizes", nargs="*", choices=SIZES, default=SIZES)
    args = parser.parse_args()
    threads, usual = args.threads, args.series
    # First, since a child's peak memory starts from its parent's.
    time_commands(threads, usual)

    print("| Series | Method | Seconds | elastix MI, seconds | Ratio | Gain over one thread |")
    print("|---" * 6 + "|")
    for size in args.sizes:
        series = series_of(size, usual)
        (theirs,) = seconds(series, "elastix-mi", [threads], 1)
        networks = NETWORKS if size == USUAL and find_spec("torch") else []
        for method in ("momind-opt", *networks):
            alone, ours = seconds(series, method, [1, threads], 3 if method in networks else 41)
            figures = f"{ours:.3f} | {theirs:.1f} | {theirs / ours:.0f} | {alone / ours:.2f}"
            print(f"| {size} | `{method}` | {figures} |", flush=True)


if __name__ == "__main__":
    main()
