"""How often the verdict is right, through registration, the fit and the contours.

Random simulated series are checked against their true T1, and half have one faulty frame. With
`--real`, each real series is also given faults, and is stored in other ways.
"""

import argparse
import sys
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
from tqdm import tqdm

import t1reg_classic as t1
from t1reg_classic.analysis.quality import assess
from t1reg_classic.contours import Heart
from t1reg_classic.heart.aha import regions_of
from t1reg_classic.heart.finding import find_hearts
from t1reg_classic.simulate import Fault, random_case, simulate

FIRST_SEED = 100_000  # no constant was chosen on these


def judged(series):
    """The first slice's quality, its heart, and each segment's place, T1 and verdict."""
    motion = t1.register(series)
    corrected = motion.apply(series)
    maps, hearts = t1.fit(corrected), find_hearts(corrected)
    quality = assess(corrected, motion, maps, hearts, try_refit=False).slices[0]
    segments = measured(hearts[0], maps.t1_ms, series.geometry) if quality.segments else {}
    rows = [(*segments[part.segment], part) for part in quality.segments if part.uncertainty_ms]
    return quality, hearts[0], rows


def measured(heart, t1_ms, geometry):
    """Each segment's middle and its median T1."""
    return {
        region.segment: (np.argwhere(region.pixels).mean(axis=0), np.nanmedian(values))
        for region in regions_of(heart, geometry)
        if region.segment and np.isfinite(values := t1_ms[:, :, 0][region.pixels]).any()
    }


def outcome(kind, series, frame, true_segments):
    """Whether the frame was named, and for each segment: covered, passed and within 5%."""
    quality, _, rows = judged(series)
    segments = []
    for middle, t1_ms, part in rows:
        true_ms = min(true_segments, key=lambda other: np.linalg.norm(other[0] - middle))[1]
        error_ms = abs(t1_ms - true_ms)
        segments.append(
            (error_ms <= part.uncertainty_ms, part.verdict == "pass", error_ms <= 0.05 * true_ms)
        )
    named = bool(quality.suspect_frames) if frame is None else frame in quality.suspect_frames
    return kind, named, segments


def simulated(seed):
    fault = list(Fault)[seed // 2 % len(Fault)] if seed % 2 else None
    series, truth = simulate(seed, random_case(seed, fault=fault))
    heart = Heart.from_labels(truth.labels[:, :, 0], truth.insertions, truth.case.level)
    true_segments = measured(heart, truth.t1_ms, series.geometry).values()
    return outcome(fault or "sound", series, truth.fault_frame, true_segments)


def real(folder):
    """The outcomes of added faults, against the sound series, and how far its score moves."""
    (series,) = t1.read(folder)
    quality, heart, rows = judged(series)
    rng = np.random.default_rng(list(folder.parent.name.encode()))
    outcomes = []
    for kind, fault in REAL_FAULTS.items() if rows else ():
        frame, frames = int(rng.integers(series.n_frames)), series.frames.copy(order="F")
        frames[..., frame] = fault(series, heart)[..., frame]
        outcomes.append(outcome(kind, replace(series, frames=frames), frame, rows))
    mm = series.geometry.spacing_mm[0]
    stored = [(series.frames[::-1], mm), (np.rot90(series.frames), mm)]
    stored += [(series.frames[3:, :-2], mm), (series.frames, 1.04 * mm)]
    others = (t1.Series.from_array(x, series.times_ms, size, series.scheme) for x, size in stored)
    return outcomes, [abs(judged(other)[0].score - quality.score) for other in others]


def contracted(series, heart):
    """The ventricle at three quarters of its size."""
    spacing_mm = series.geometry.spacing_mm
    offsets = np.moveaxis(np.indices(series.geometry.shape[:2]), 0, -1) - heart.centre
    radius = np.linalg.norm(np.subtract(heart.epicardium, heart.centre), axis=1).mean()
    fading = np.exp(-((np.linalg.norm(offsets, axis=-1, keepdims=True) / (1.5 * radius)) ** 4))
    field = (offsets * spacing_mm * fading / 3)[:, :, None, None]
    field = np.broadcast_to(field, (*series.frames.shape, 2))
    return t1.Motion(field, series.geometry).apply(series).frames


def striped(series, heart):
    """A spike's stripes, of a third of the blood's signal."""
    i, j = np.indices(series.geometry.shape[:2])
    level = series.frames[*heart.centre.round().astype(int)].max()
    return np.abs(series.frames + level / 3 * np.cos(0.5 * i + 0.3 * j)[..., None, None])


REAL_FAULTS = {"real, contracted": contracted, "real, striped": striped}


def print_row(name, outcomes):
    covered, passed, right = np.array([row for _, _, rows in outcomes for row in rows]).T
    shares = [[named for _, named, _ in outcomes], covered, passed, right[passed], right[~passed]]
    cells = [f"{100 * np.mean(share):.0f}" if len(share) else "" for share in shares]
    print(f"| {name} | {len(outcomes)} | {' | '.join(cells)} |")
    return np.mean(shares[0]), covered.mean()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=300, help="simulated series")
    parser.add_argument("--real", type=Path, nargs="*", default=[], help="folders of one series")
    parser.add_argument("--jobs", type=int, help="processes; by default one per core")
    args = parser.parse_args()
    with ProcessPoolExecutor(args.jobs, initializer=t1.set_threads, initargs=(1,)) as pool:
        seeds = range(FIRST_SEED, FIRST_SEED + args.count)
        outcomes = list(tqdm(pool.map(simulated, seeds), total=args.count, disable=None))
        reals = list(pool.map(real, args.real))

    columns = ("Frame named", "Covered", "Passed", "Within 5% if passed", "If not")
    print(f"| Series | Count | {', % | '.join(columns)}, % |\n{'|---' * 7}|")
    added = [one for some, _ in reals for one in some]
    for kind in ("sound", *Fault, *REAL_FAULTS):
        if chosen := [one for one in outcomes + added if one[0] == kind]:
            print_row(kind, chosen)
    if reals:
        moves = np.array([moves for _, moves in reals])
        print("A flip, a quarter turn, a crop and 4% larger pixels move the score by")
        print(f"a median of {np.median(moves, 0).round(1)}, and at most {moves.max(0).round(1)}.")
    if not outcomes:
        return 0
    named = print_row("all faulty", [one for one in outcomes if one[0] != "sound"])[0]
    covered = print_row("all simulated", outcomes)[1]
    return int(named < 0.9 or not 0.9 <= covered <= 0.98)


if __name__ == "__main__":
    sys.exit(main())
