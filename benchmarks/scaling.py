"""Time and peak memory of each command and its Python function, on ten times the usual input.

    python benchmarks/scaling.py [--only fit,ecv] [--sizes pixels,files] [--side 144]

The usual input is one simulated slice of 144 x 144 x 8. The others have ten times its pixels,
slices, frames or files. It runs on Linux. A command counts whole, with its imports, and its memory
is that of its largest process. A function counts after a first call on the usual input, and its
memory is what Python and NumPy take during the call. The job is linear, so a ratio over 15 is
marked. elastix, which takes minutes, and `train`, whose cost is its number of steps, are left out;
`demo` has only one size.
"""

import argparse
import itertools
import multiprocessing
import subprocess
import sys
import tempfile
import time
import tracemalloc
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np

import t1reg_classic as t1
from t1reg_classic import io
from t1reg_classic.analysis.measures import Reference, measure
from t1reg_classic.io.formats import nifti
from t1reg_classic.simulate import simulate

SIZES = ("pixels", "slices", "frames", "files")
# The sizes that each job can have, and its command. {0} is the input's folder.
JOBS = {
    "demo": ((), "demo -o {out}"),
    "simulate": (("pixels", "files"), "simulate -o {out} --count {files} {grid}"),
    "inspect": (SIZES, "inspect {0}/in"),
    "register": (SIZES, "register {0}/in -o {out}"),
    "fit": (SIZES, "fit {0}/in -o {out}"),
    "apply": (SIZES[:3], "apply {0}/native {0}/in/0/frames.nii.gz -o {out}.nii.gz"),
    "segments": (SIZES[:3], "segments {0}/native -o {out}.csv"),
    "ecv": (SIZES[:3], "ecv {0}/native {0}/post --hct 0.42 -o {out}"),
    "figure": (SIZES[:3], "figure {0}/native -o {out}.pdf"),
    "evaluate": (SIZES[:3], "evaluate {0}/native --mask {0}/mask.nii.gz"),
    "batch": (SIZES, "batch {0}/in -o {out}"),
}
# A child's peak memory starts from its parent's, so a small process launches each command.
LAUNCH = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""
_LIMIT = 15
_counter = itertools.count()


def grid(size: str, side: int) -> dict:
    """Finer pixels over the same field of view."""
    side = round(side * 10**0.5) if size == "pixels" else side
    return {"shape": (side, side), "spacing_mm": 230 / side}


def prepare(folder: Path, size: str, side: int) -> None:
    slices, repeats = (10 if size == name else 1 for name in ("slices", "frames"))
    for name in ("post", "native"):
        series, truth = simulate(1, post_contrast=name == "post", **grid(size, side))
        geometry = t1.Geometry((*series.geometry.shape[:2], slices), series.geometry.affine)
        frames = np.tile(series.frames, (1, 1, slices, repeats))
        times_ms = np.concatenate([series.times_ms[0] + 0.1 * n for n in range(repeats)])
        series = replace(series, frames=frames, geometry=geometry, times_ms=times_ms, name=name)
        t1.process(series, folder, t1.Options(report=False))
    labels = np.atleast_3d(truth.labels).astype(np.uint8).repeat(slices, axis=2)
    nifti.write(folder / "mask.nii.gz", labels, geometry)
    for number in range(10 if size == "files" else 1):
        (folder / "in" / str(number)).mkdir(parents=True)
        io.write_series(series, folder / "in" / str(number) / "frames.nii.gz")


def call(job: str, folder: Path, side: int) -> object:
    source, native, mask = folder / "in", folder / "native", folder / "mask.nii.gz"
    result, labels = t1.open_result(native), nifti.read(mask)[0]
    seeds = range(len(list(source.iterdir())))
    return {
        "simulate": lambda: [simulate(seed, **grid(folder.name, side)) for seed in seeds],
        "inspect": lambda: io.scan(source),
        "register": lambda: [t1.register(series) for series in t1.read(source)],
        "fit": lambda: [t1.fit(series) for series in t1.read(source)],
        "apply": lambda: result.motion.apply(*t1.read(source)),
        "segments": lambda: t1.segments(native),
        "ecv": lambda: t1.ecv(native, folder / "post", haematocrit=0.42),
        "figure": lambda: t1.save_figure(t1.figure(native), folder / "map.pdf", overwrite=True),
        "evaluate": lambda: measure(result.motion, result.maps, Reference(labels[..., None])),
        "batch": lambda: t1.run_batch(source, tempfile.mkdtemp(dir=folder)),
    }[job]()


def time_function(job: str, folder: Path, side: int) -> tuple[float, float]:
    call(job, folder.with_name("usual"), side)
    tracemalloc.start()
    start = time.perf_counter()
    call(job, folder, side)
    figures = time.perf_counter() - start, tracemalloc.get_traced_memory()[1] / 2**20
    tracemalloc.stop()
    return figures


def time_command(job: str, folder: Path, side: int) -> tuple[float, float]:
    own = grid(folder.name, side)
    fields = {
        "out": folder / f"out-{next(_counter)}",
        "files": len(list((folder / "in").iterdir())),
        "grid": "--shape {} {} --spacing-mm {}".format(*own["shape"], own["spacing_mm"]),
    }
    text = JOBS[job][1].replace("{grid}", fields.pop("grid"))
    words = [word.format(folder, **fields) for word in text.split()]
    start = time.perf_counter()
    command = [sys.executable, "-c", LAUNCH, sys.executable, "-m", "t1reg_classic", *words]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return time.perf_counter() - start, int(done.stdout.split()[-1]) / 1024


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--only", default=",".join(JOBS))
    parser.add_argument("--sizes", default=",".join(SIZES))
    parser.add_argument("--side", type=int, default=144)
    args = parser.parse_args()
    wanted, worst = args.sizes.split(","), 0.0
    spawn = multiprocessing.get_context("spawn")
    print(f"{'job':9}{'as':9}{'input':7}{'s':>8}{'ratio':>7}{'MB':>8}{'ratio':>7}")
    with tempfile.TemporaryDirectory() as name:
        root = Path(name)
        for size in ("usual", *wanted):
            prepare(root / size, size, args.side)
        for job in args.only.split(","):
            sizes = ["usual", *(size for size in wanted if size in JOBS[job][0])]
            figures = {"command": [time_command(job, root / size, args.side) for size in sizes]}
            if job != "demo":
                with ProcessPoolExecutor(1, spawn) as pool:
                    tasks = [pool.submit(time_function, job, root / s, args.side) for s in sizes]
                    figures["function"] = [task.result() for task in tasks]
            for kind, rows in figures.items():
                for size, (seconds, mb) in zip(sizes, rows, strict=True):
                    slower, larger = seconds / rows[0][0], mb / rows[0][1]
                    worst = max(worst, slower, larger)
                    mark = " !" * (max(slower, larger) > _LIMIT)
                    cells = f"{seconds:8.3f}{slower:7.1f}{mb:8.1f}{larger:7.1f}"
                    print(f"{job:9}{kind:9}{size:7}{cells}{mark}", flush=True)
    return int(worst > _LIMIT)


if __name__ == "__main__":
    sys.exit(main())
