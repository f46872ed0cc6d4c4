from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import t1reg_classic as t1
from t1reg_classic.analysis.comparison import compare
from t1reg_classic.analysis.measures import Reference, measure, residual_mm
from t1reg_classic.simulate import simulate

GRID = t1.Geometry.from_spacing((40, 30, 1), (1.0, 2.0))


def shifts(*offsets_mm):
    return t1.Motion(np.broadcast_to(offsets_mm, (*GRID.shape, len(offsets_mm), 2)), GRID)


def test_the_true_motion_beats_none_on_every_measure():
    series, truth = simulate(1, shape=(96, 96), breathing_mm=14)
    landmarks = {("rv", 0): truth.frame_insertions[:, 0]}
    reference = Reference(truth.frame_labels, landmarks, truth.forward)
    before = measure(t1.Motion.zero(series), t1.fit(series), reference)
    after = measure(truth.motion, t1.fit(truth.motion.apply(series)), reference)
    assert after["dice"] > 0.94 > 0.8 > before["dice"]
    assert after["r_squared"] > before["r_squared"]
    assert after["t1_sd_ms"] < before["t1_sd_ms"]
    assert after["contour_mm"] < 0.6 < 2 < before["contour_mm"]
    for name in ("residual_mm", "rv_spread_mm"):
        assert after[name] < 0.05 < 2 < before[name]
    assert after["wall_area_pct"] < 1


@given(st.floats(-5, 5), st.floats(-5, 5))
def test_residual_ignores_a_shift_of_all_frames(x, y):
    forward = shifts((3, 4), (-3, -4))
    assert residual_mm(shifts((x, y), (x, y)), forward) == pytest.approx(5, rel=1e-5)
    assert residual_mm(shifts((x - 3, y - 4), (x + 3, y + 4)), forward) < 1e-5


def test_figures_of_two_shifted_bars_and_points():
    labels = np.zeros((*GRID.shape, 3), int)
    labels[:, 10:14, 0, 0] = labels[:, 11:15, 0, 2] = 2  # frame 1 is not marked
    points = np.array([[5, 10], [np.nan, np.nan], [5, 11]])
    reference = Reference(labels, {("tip", 0): points})
    apart = measure(shifts((0, 0), (0, 0), (0, 0)), None, reference)
    assert (apart["dice"], apart["tip_spread_mm"]) == (0.75, 1)
    assert apart["contour_mm"] == pytest.approx(2, abs=0.2)  # less at the ends
    met = measure(shifts((0, 0), (0, 0), (0, 2)), None, reference)
    assert (met["dice"], met["contour_mm"], met["tip_spread_mm"]) == (1, 0, 0)


def test_folding_is_counted():
    field = np.zeros((*GRID.shape, 2, 2))
    field[..., 0, 0] = -2 * np.arange(40)[:, None, None]
    assert measure(t1.Motion(field, GRID)) == {"folded_pct": 50}


def test_failed_pixels_count_against_a_fit():
    series, truth = simulate(1, shape=(96, 96), breathing_mm=0)
    frames = series.frames.copy()
    frames[:48] = np.nan
    reference = Reference(truth.labels[..., None])
    whole, half = (
        measure(truth.motion, t1.fit(part), reference)
        for part in (series, replace(series, frames=frames))
    )
    assert "dice" not in whole
    assert half["fitted_pct"] == pytest.approx(50, abs=10)
    assert half["t1_sd_ms"] > 120 > whole["t1_sd_ms"]


@pytest.mark.parametrize(
    ("reference", "cause"),
    [
        (Reference(np.ones((*GRID.shape, 2))), "wall's label 2"),
        (Reference(np.full((*GRID.shape, 3), 2)), "shape"),
        (Reference(forward=shifts((0, 0))), "true motion has shape"),
        (Reference(landmarks={("a", 0): np.array([[1, 1], [np.nan] * 2])}), "fewer than two"),
    ],
)
def test_refusals_name_the_cause(reference, cause):
    with pytest.raises(t1.InputError, match=cause):
        measure(shifts((0, 0), (0, 0)), None, reference)


def test_wilcoxon_pairs_by_series():
    first = {f"s{k}": {"dice": k / 10, "folded_pct": 0} for k in range(7)}
    second = {f"s{k}": {"dice": 0.01 + 0.11 * k, "folded_pct": 0} for k in reversed(range(6))}
    dice, folded = compare({"a": first, "b": second})
    assert (dice.pairs, dice.p) == (6, 2 / 2**6)
    assert dice.median_difference == pytest.approx(0.035)
    assert folded.p == 1
