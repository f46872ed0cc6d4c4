"""What each part of the optimiser gives: its accuracy on each SET with that part left out.

comparison.py describes a SET.
"""

import argparse
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
from comparison import figures_of, stored_cases

from t1reg_classic.registration.momind import constants
from t1reg_classic.registration.momind.constants import COARSE, FINE


def coarse(indices, **changes):
    return tuple(replace(c, **changes) if i in indices else c for i, c in enumerate(COARSE))


WITHOUT = {
    "nothing": {"FINE": FINE},
    "mo-MIND": {"COARSE": coarse({0, 1, 2}, descriptor=None), "FINE_WITHOUT_CURVES": FINE},
    "low rank": {"RANK_FLOOR": 1e6},
    "recovery curves": {"CURVE_WEIGHT": 0},
    "adaptive penalties": {
        "COARSE": tuple(replace(c, penalty=replace(c.penalty, adaptivity=0)) for c in COARSE),
        "FINE": replace(FINE, penalty=replace(FINE.penalty, adaptivity=0)),
    },
    "bias filter": {"BIAS_MM": 0},
}
SHOWN = {"residual_mm": 2, "t1_bias_pct": 1, "dice": 3}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="+", type=Path, metavar="SET")
    for folder in parser.parse_args().sets:
        cases = list(stored_cases(folder, None))
        for part, changes in WITHOUT.items():
            with patch.multiple(constants, **changes):
                rows = [figures_of(series, reference, {}) for series, reference in cases]
            means = (
                f"{name} {np.mean([row[name] for row in rows]):.{digits}f}"
                for name, digits in SHOWN.items()
                if name in rows[0]
            )
            print(f"{folder.name}, without {part}:", *means, flush=True)


if __name__ == "__main__":
    main()
