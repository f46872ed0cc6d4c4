"""How often the quality verdict flags faulty and sound simulated series, after registration.

Half of the series have one faulty frame. `--calibrate` first refits quality_weights.json on other
seeds; do that whenever the registration, the simulator or analysis/evidence.py changes.
"""

import argparse
import json
import sys
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor

import numpy as np
from scipy.optimize import minimize
from tqdm import tqdm

import t1reg_classic as t1
from t1reg_classic.analysis import quality
from t1reg_classic.analysis.quality.evidence import Binned, frame_features
from t1reg_classic.simulate import Fault, random_case, simulate

FIRST_CALIBRATION_SEED, FIRST_CHECK_SEED = 0, 100_000
FALSE_ALARMS = 0.05  # on the calibration seeds, which leaves room below 10% on others


def simulated(seed):
    fault = list(Fault)[seed // 2 % len(Fault)] if seed % 2 else None
    return simulate(seed, random_case(seed, fault=fault))


def features_of(seed):
    series, truth = simulated(seed)
    motions = [t1.register(series)]
    # Some faulty series also count as their true motion leaves them, as a stiffer method would.
    if truth.case.fault and seed % 4 == 1:
        motions.append(truth.motion)
    cases = []
    for motion in motions:
        corrected, kept = motion.apply(series), np.arange(series.n_frames)
        slices = [
            Binned.of_slice(corrected, 0, kept, motion, maps, mask)
            for maps in (t1.fit(corrected), None)
            for mask in (None, truth.labels > 0)
        ]
        cases.append(
            ({quality.model_name(b): frame_features(b) for b in slices}, truth.fault_frame)
        )
    return cases


def verdicts_of(seed):
    series, truth = simulated(seed)
    motion = t1.register(series)
    corrected = motion.apply(series)
    maps = t1.fit(corrected)
    results = [quality.assess(corrected, motion, maps, mask=m).worst for m in (None, truth.labels)]
    return truth.case.fault or "sound", [
        (result.verdict != "pass", truth.fault_frame in result.suspect_frames) for result in results
    ]


def train(cases):
    """Logistic regression of faulty frames against the frames of sound series."""
    names = list(cases[0][0])
    tables = [(np.column_stack([*features.values()]), frame) for features, frame in cases]
    sound = [table for table, frame in tables if frame is None]
    faulty = np.array([table[frame] for table, frame in tables if frame is not None])
    rows = np.vstack([faulty, *sound])
    signs = np.where(np.arange(len(rows)) < len(faulty), 1, -1)

    def loss(w):
        return np.logaddexp(0, -signs * (rows @ w[:-1] + w[-1])).sum() + 0.1 * w[:-1] @ w[:-1]

    weights = minimize(loss, np.zeros(len(names) + 1)).x[:-1].round(3)
    limit = np.quantile([(table @ weights).max() for table in sound], 1 - FALSE_ALARMS)
    return dict(zip(names, weights.tolist(), strict=True)) | {"limit": round(float(limit), 3)}


def over_seeds(function, first, count, jobs):
    with ProcessPoolExecutor(jobs, initializer=t1.set_threads, initargs=(1,)) as pool:
        results = pool.map(function, range(first, first + count))
        return list(tqdm(results, total=count, leave=False, disable=None))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=300, help="series to check")
    parser.add_argument("--calibrate", type=int, nargs="?", const=900, metavar="SERIES")
    parser.add_argument("--jobs", type=int, help="processes; by default one per core")
    args = parser.parse_args()

    if args.calibrate:
        by_seed = over_seeds(features_of, FIRST_CALIBRATION_SEED, args.calibrate, args.jobs)
        cases = [case for cases in by_seed for case in cases]
        weights = {name: train([(f[name], frame) for f, frame in cases]) for name in cases[0][0]}
        quality.WEIGHTS_FILE.write_text(json.dumps(weights, indent=2) + "\n")
    if not args.count:
        return 0
    groups = defaultdict(list)
    for kind, outcome in over_seeds(verdicts_of, FIRST_CHECK_SEED, args.count, args.jobs):
        groups[kind].append(outcome)
    groups["all faulty"] = [outcome for fault in Fault for outcome in groups[fault]]
    print("| Series | Count | Flagged, % | Frame named, % | With a mask: flagged, % | Named, % |")
    print("|---|---|---|---|---|---|")
    rates = {kind: 100 * np.mean(groups[kind], axis=0).ravel() for kind in groups}
    for kind in [*Fault, "all faulty", "sound"]:
        cells = [
            f"{x:.0f}" if kind != "sound" or i % 2 == 0 else "" for i, x in enumerate(rates[kind])
        ]
        print(f"| {kind} | {len(groups[kind])} | {' | '.join(cells)} |")
    return int(rates["all faulty"][0] < 90 or rates["sound"][0] > 10)


if __name__ == "__main__":
    sys.exit(main())
