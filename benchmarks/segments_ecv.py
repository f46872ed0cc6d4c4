"""Segment T1 and ECV of simulated pairs with motion, against the same pairs without it.

    python benchmarks/segments_ecv.py [--pairs 8] [--true-motion]

Each pair breathes by 3 to 15 mm within a series and moves by 4 to 10 mm between the two. It is
stored in all eight flips and rotations, the post-contrast series mostly in another than the native.
"""

import argparse
import logging
import sys
import tempfile
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
from pairs import pair_errors

LIMITS = {"native_t1_pct": 1.5, "post_t1_pct": 1.5, "ecv_points": 1.0}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--pairs", type=int, default=8)
    parser.add_argument("--ways", type=int, default=8, help="of storing each pair, up to 8")
    parser.add_argument("--snr", type=float, default=40)
    parser.add_argument("--true-motion", action="store_true", help="in place of registration")
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)

    runs = []
    print(f"{'seed':>4}", *(f"{name:>14}" for name in LIMITS), " lesion found")
    for seed in range(arguments.pairs):
        for way in range(arguments.ways):
            with tempfile.TemporaryDirectory() as folder:
                runs.append(
                    pair_errors(seed, way, Path(folder), arguments.true_motion, snr=arguments.snr)
                )
        mine = runs[-arguments.ways :]
        worst = (f"{max(run[name].max() for run in mine):14.2f}" for name in LIMITS)
        print(f"{seed:4}", *worst, f" {sum(run['lesion_found'] for run in mine)} of {len(mine)}")

    passed = all(run["lesion_found"] for run in runs)
    lesion = np.concatenate([run["lesion"] for run in runs])
    for name, limit in LIMITS.items():
        errors = np.concatenate([run[name] for run in runs])
        passed &= errors.max() <= limit
        print(
            f"{name}: median {np.median(errors):.2f}, worst {errors[~lesion].max():.2f} without "
            f"the lesion and {errors[lesion].max():.2f} with it; "
            f"{np.mean(errors <= limit):.1%} of {errors.size} segments within {limit}"
        )
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
