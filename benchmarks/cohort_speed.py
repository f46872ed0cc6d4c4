"""Time `t1moco batch`, files to tables, against one elastix MI registration.

    python benchmarks/cohort_speed.py [--cases ../shared/yardstick/cases/stone] [--series 300]

The cohort is copies of the real 256 x 256 x 11 series under --cases, or else of ten simulated ones.
Each is a patient of its own, with contours, a report and a bull's-eye. Both sides may use every
core. elastix is timed without its import, reading, resampling and fit. Memory is the peak of the
main process alone, which the system reports on Linux.
"""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import t1reg_classic as t1
from t1reg_classic.io import write_series
from t1reg_classic.simulate import simulate

STONE = Path(__file__).resolve().parents[2] / "shared" / "yardstick" / "cases" / "stone"
COMMAND = """
import atexit, re
from t1reg_classic.cli import main
atexit.register(lambda: print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]))
main()
"""


def simulated(root: Path, side: int) -> list[Path]:
    folders = [root / f"original-{seed}" for seed in range(10)]
    for seed, folder in enumerate(folders):
        folder.mkdir()
        series = simulate(seed, shape=(side, side), pattern="3(3)3(3)5").series
        write_series(series, folder / "frames.nii.gz")
    return folders


def write_cohort(root: Path, count: int, originals: list[Path]) -> None:
    for number in range(count):
        shutil.copytree(
            originals[number % len(originals)],
            root / f"study-{number}",
            copy_function=shutil.copyfile,
        )
        (root / f"study-{number}").chmod(0o755)


def batch(source: Path, out: Path) -> tuple[float, float]:
    """The whole command's seconds, and its main process's peak megabytes."""
    start = time.perf_counter()
    words = [sys.executable, "-c", COMMAND, "batch", source, "-o", out]
    output = subprocess.run(words, check=True, stdout=subprocess.PIPE).stdout
    return time.perf_counter() - start, int(output.split()[-1]) / 1024


def elastix_s(folder: Path) -> float:
    (series,) = t1.read(folder)
    pair = t1.Series.from_array(series.frames[:, :, 0, :2], None, series.geometry.spacing_mm)
    t1.register(pair, "elastix-mi")  # loads ITK
    start = time.perf_counter()
    t1.register(series, "elastix-mi")
    return time.perf_counter() - start


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--cases", type=Path, default=STONE, help="a folder of CASE/series")
    parser.add_argument("--series", type=int, default=300)
    parser.add_argument("--side", type=int, help="simulate series of this size instead")
    parser.add_argument("--elastix", type=int, default=3, help="how many series it registers")
    parser.add_argument("--folder", help="where to work, if not in the temporary folder")
    args = parser.parse_args()
    few = max(args.series // 10, 1)
    with tempfile.TemporaryDirectory(dir=args.folder) as folder:
        root = Path(folder)
        real = [] if args.side else sorted(args.cases.glob("*/series"))
        originals = real or simulated(root, args.side or 256)
        write_cohort(root / "few", few, originals)
        write_cohort(root / "all", args.series, originals)
        few_s, few_mb = batch(root / "few", root / "few-out")
        first_s, all_mb = batch(root / "all", root / "out")
        resume_s, _ = batch(root / "all", root / "out")
        files = [file for file in (root / "out").glob("series-*/**/*") if file.is_file()]
        result_mb = sum(file.stat().st_size for file in files) / args.series / 1e6
        step = max(len(originals) // max(args.elastix, 1), 1)
        baselines_s = [elastix_s(original) for original in originals[::step][: args.elastix]]

    each_s, share = first_s / args.series, resume_s / first_s
    print(f"{args.series} {'real' if real else 'simulated'} series on {os.cpu_count()} cores")
    print(f"first run  {first_s:.1f} s, {each_s:.3f} s a series; {few_s:.1f} s for {few} series")
    print(f"resuming   {resume_s:.2f} s, {share:.1%} of the first; the limit is 10%")
    print(f"memory     {few_mb:.0f} MB for {few} series, {all_mb:.0f} MB for {args.series}")
    print(f"a result   {result_mb:.2f} MB; the limit is 5")
    passed = share < 0.1 and all_mb < few_mb + 0.05 * args.series and result_mb <= 5
    if baselines_s:
        baseline_s = statistics.mean(baselines_s)
        print(f"elastix MI {baseline_s:.1f} s, {baseline_s / each_s:.0f} times as long; target 130")
        passed &= baseline_s >= 130 * each_s
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
