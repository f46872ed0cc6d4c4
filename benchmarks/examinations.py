"""Levels, pairs, global T1 and ECV of whole simulated examinations, through `batch`.

    python benchmarks/examinations.py [--count 200] [--first-seed 900000000] [--side 80]

Each examination is DICOM with shuffled series numbers: a long-axis series, and one, three or five
short-axis slices before and after contrast. The same results are then measured again with the true
contours and levels, as a reader's decisions. A slice that spans the border of two levels may have
either. No training uses these seeds.
"""

import argparse
import csv
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np

import t1reg_classic as t1
from t1reg_classic import batch, decisions
from t1reg_classic.contours import Heart, level_at
from t1reg_classic.simulate.examination import Examination, Scan, simulate_examination

SLICES = (3, 3, 3, 1, 3, 3, 5, 3, 3, 1)
HALF_A_SLICE = 4 / 80  # of the ventricle's length
COLUMNS = ("native_t1_global_ms", "post_t1_global_ms", "ecv_global_pct")


def is_arranged(examination: Examination, rows: dict[int, dict[str, str]]) -> bool:
    """Whether every series has its true level, contrast and partner."""
    for scan in examination.scans:
        case, row = scan.truth.case, rows[scan.number]
        wanted = {"used": "no", "paired_with": ""}
        if scan.truth.labels.any():
            (partner,) = [o for o in examination.scans if _are_a_pair(scan, o)]
            wanted = {"contrast": "post" if case.post_contrast else "native"}
            if row["level"] not in {level_at(case.place + side * HALF_A_SLICE) for side in (-1, 1)}:
                return False
            wanted["paired_with"] = rows[partner.number]["result"]
        if any(row[column] != cell for column, cell in wanted.items()):
            return False
    return True


def _are_a_pair(scan: Scan, other: Scan) -> bool:
    first, second = scan.truth.case, other.truth.case
    is_facing = (first.view, first.position) == (second.view, second.position)
    return is_facing and first.post_contrast != second.post_contrast


def with_true_contours(
    examination: Examination, rows: dict[int, dict[str, str]], out: Path
) -> dict[str, float]:
    for scan in examination.scans:
        truth, heart = scan.truth, None
        made: list[decisions.Decision] = []
        if truth.labels.any():
            heart = Heart.from_labels(truth.labels[:, :, 0], truth.insertions)
            made = [decisions.SetLevel(truth.case.level)]
        decisions.decide(out / rows[scan.number]["result"], decisions.Contours(heart), *made)
    return batch.measure(out, batch.queue(out)[0].examination).patient


def score(seed: int, side: int, folder: Path) -> tuple[bool, list[float]]:
    """Whether it is arranged rightly, and its errors: of both T1 in %, and of ECV in points."""
    spacing_mm = round(np.random.default_rng(seed).uniform(1.6, 2.1), 2)
    examination = simulate_examination(
        seed, SLICES[seed % 10], shape=(side, side), spacing_mm=spacing_mm
    )
    examination.write(folder / "scans")
    manifest, out = folder / "manifest.csv", folder / "out"
    manifest.write_text(f"path,haematocrit\nscans,{examination.haematocrit}", encoding="utf-8")
    with ThreadPoolExecutor(1) as here:
        (found,) = t1.run_batch(manifest, out, t1.Options(report=False), scheduler=here).patients
    with (out / "summary.csv").open(encoding="utf-8") as file:
        rows = {int(row["series_number"]): row for row in csv.DictReader(file)}
    true = with_true_contours(examination, rows, out)
    ours, theirs = (np.array([row.get(c, np.nan) for c in COLUMNS]) for row in (found, true))
    errors = (ours - theirs) * [100 / theirs[0], 100 / theirs[1], 1]
    return is_arranged(examination, rows), errors.tolist()


def score_apart(side: int, seed: int) -> tuple[bool, list[float]]:
    with tempfile.TemporaryDirectory() as folder:
        return score(seed, side, Path(folder))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--count", type=int, default=200)
    parser.add_argument("--first-seed", type=int, default=900_000_000)
    parser.add_argument("--side", type=int, default=80)
    args = parser.parse_args()
    arranged, errors = [], []
    seeds = range(args.first_seed, args.first_seed + args.count)
    with ProcessPoolExecutor(None, get_context("spawn"), t1.set_threads, (1,)) as pool:
        scores = pool.map(partial(score_apart, args.side), seeds)
        for seed, (is_right, own) in zip(seeds, scores, strict=True):
            arranged.append(is_right)
            errors.append(own)
            if not (is_right and max(np.abs(np.nan_to_num(own, nan=9))) <= 1):
                print(f"seed {seed}: arranged {is_right}, errors {np.round(own, 2)}", flush=True)
            if len(errors) % 10 == 0:
                print(f"{len(errors)} done", file=sys.stderr)
    within = np.abs(errors) <= 1
    print(f"{args.count} examinations of {args.side} x {args.side}")
    print(f"levels and pairs right        {np.mean(arranged):6.1%}  target 99%")
    for index, name in enumerate(
        ("native T1 within 1%", "post-contrast T1 within 1%", "ECV within 1 point")
    ):
        middle = np.nanmedian(np.abs(errors)[:, index])
        print(f"{name:<29} {within[:, index].mean():6.1%}  target 95%; median error {middle:.2f}")
    return 0 if np.mean(arranged) >= 0.99 and within.mean(axis=0).min() >= 0.95 else 1


if __name__ == "__main__":
    sys.exit(main())
