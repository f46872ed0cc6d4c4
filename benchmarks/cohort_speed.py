"""Time `t1moco batch`, files in to files out, against one elastix MI registration.

    python benchmarks/cohort_speed.py [--series 500] [--side 256] [--no-elastix] [--folder DIR]

The cohort is copies of up to ten simulated series of 11 frames, a folder each; 500 take about 8 GB
with their results. Both sides may use every core. elastix is timed without its import, reading,
resampling and fit. Memory is the peak of the main process alone, which the system reports on Linux.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import t1reg_classic as t1
from t1reg_classic.io import write_series
from t1reg_classic.simulate import simulate

COMMAND = """
import atexit, re
from t1reg_classic.cli import main
atexit.register(lambda: print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]))
main()
"""


def write_cohort(root: Path, count: int, originals: list[Path]) -> None:
    for number in range(count):
        (folder := root / f"study-{number}").mkdir(parents=True)
        for file in originals[number % len(originals)].iterdir():
            (folder / file.name).write_bytes(file.read_bytes())


def batch(source: Path, out: Path) -> tuple[float, float]:
    """The whole command's seconds, and its main process's peak megabytes."""
    start = time.perf_counter()
    words = [sys.executable, "-c", COMMAND, "batch", source, "-o", out]
    output = subprocess.run(words, check=True, stdout=subprocess.PIPE).stdout
    return time.perf_counter() - start, int(output.split()[-1]) / 1024


def elastix_s(series: t1.Series) -> float:
    pair = t1.Series.from_array(series.frames[:, :, 0, :2], None, series.geometry.spacing_mm)
    t1.register(pair, "elastix-mi")  # loads ITK
    start = time.perf_counter()
    t1.register(series, "elastix-mi")
    return time.perf_counter() - start


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--series", type=int, default=500)
    parser.add_argument("--side", type=int, default=256)
    parser.add_argument("--no-elastix", action="store_true")
    parser.add_argument("--folder", help="where to work, if not in the temporary folder")
    args = parser.parse_args()
    few = max(args.series // 10, 1)
    with tempfile.TemporaryDirectory(dir=args.folder) as folder:
        root = Path(folder)
        originals = [root / f"original-{seed}" for seed in range(min(few, 10))]
        for seed, original in enumerate(originals):
            series = simulate(seed, shape=(args.side,) * 2, pattern="3(3)3(3)5").series
            original.mkdir()
            write_series(series, original / "frames.nii.gz")
        write_cohort(root / "few", few, originals)
        write_cohort(root / "all", args.series, originals)
        _, few_mb = batch(root / "few", root / "few-out")
        first_s, all_mb = batch(root / "all", root / "out")
        resume_s, _ = batch(root / "all", root / "out")

    each_s, share = first_s / args.series, resume_s / first_s
    print(f"{args.series} series of {args.side} x {args.side} x 11 on {os.cpu_count()} cores")
    print(f"first run  {first_s:.1f} s, {each_s:.3f} s a series")
    print(f"resuming   {resume_s:.2f} s, {share:.1%} of the first; the limit is 5%")
    print(f"memory     {few_mb:.0f} MB for {few} series, {all_mb:.0f} MB for {args.series}")
    passed = share < 0.05 and all_mb < 1.1 * few_mb
    if not args.no_elastix:
        baseline_s = elastix_s(series)
        print(f"elastix MI {baseline_s:.1f} s, {baseline_s / each_s:.0f} times as long; target 40")
        passed &= baseline_s >= 40 * each_s
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
